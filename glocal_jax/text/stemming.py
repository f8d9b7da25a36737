"""Porter stems, in the dialect that SemEval-2010's gold uses."""

import functools
import re
from collections.abc import Callable

_RUN = re.compile(r"[^\W_]+")


@functools.cache
def _porter() -> Callable[[str], str]:
    from nltk.stem.porter import PorterStemmer  # NLTK is slow to import

    return functools.lru_cache(1 << 17)(PorterStemmer(PorterStemmer.MARTIN_EXTENSIONS).stem)


def stem(phrase: str) -> str:
    """Lower-case a word or phrase and stem each run of letters: "QoS-based" is "qo-base"."""
    porter = _porter()
    phrase = " ".join(phrase.lower().replace("\u2019", "'").split())
    return _RUN.sub(lambda run: porter(run[0]), phrase)
