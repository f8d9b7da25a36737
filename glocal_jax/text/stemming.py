"""Porter stems, in the dialect that SemEval-2010's gold uses."""

import functools
import re
from collections.abc import Callable

from glocal_jax.text.standalone import run_file

RUN = re.compile(r"[^\W_]+")  # of letters and digits: what is stemmed as one word


@functools.cache
def _porter() -> Callable[[str], str]:
    """Give gensim's stemmer, whose stems are those of NLTK's with Martin's extensions."""
    stemmer = run_file("gensim", "parsing/porter.py").PorterStemmer
    return functools.lru_cache(1 << 17)(lambda word: stemmer().stem(word))  # one is not thread-safe


def stem(phrase: str) -> str:
    """Lower-case a word or phrase and stem each run of letters: "QoS-based" is "qo-base"."""
    porter = _porter()
    phrase = " ".join(phrase.lower().replace("\u2019", "'").split())
    return RUN.sub(lambda run: porter(run[0]), phrase)
