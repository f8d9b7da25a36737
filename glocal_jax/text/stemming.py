"""Porter stems, in the dialect that SemEval-2010's gold uses."""

import functools
import re

from glocal_jax.text.porter import porter

RUN = re.compile(r"[^\W_]+")  # of letters and digits: what is stemmed as one word
_porter = functools.lru_cache(1 << 17)(porter)


def stem(phrase: str) -> str:
    """Lower-case a word or phrase and stem each run of letters: "QoS-based" is "qo-base"."""
    phrase = " ".join(phrase.lower().replace("\u2019", "'").split())
    return RUN.sub(lambda run: _porter(run[0]), phrase)
