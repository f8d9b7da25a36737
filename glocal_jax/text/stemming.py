"""Porter stems, in the dialect that SemEval-2010's gold uses."""

import functools
import re

from glocal_jax.text.compiled import compiled
from glocal_jax.text.porter import porter

RUN = re.compile(r"[^\W_]+")  # of letters and digits: what is stemmed as one word
_porter = functools.lru_cache(1 << 16)(porter)


def stem(phrase: str) -> str:
    """Lower-case a word or phrase and stem each run of letters: "QoS-based" is "qo-base"."""
    if phrase.isascii() and phrase.isalnum():
        return (compiled("porter") or _porter)(phrase.lower())
    if phrase.isascii() and phrase.replace("-", "").isalnum():
        return "-".join(map(compiled("porter") or _porter, phrase.lower().split("-")))
    phrase = " ".join(phrase.lower().replace("\u2019", "'").split())
    return RUN.sub(lambda run: stem(run[0]) if run[0].isascii() else _porter(run[0]), phrase)
