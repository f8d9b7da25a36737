"""Stem English words by Porter's algorithm (1980), with the changes of his own later programs.

SemEval-2010's gold has these stems, and saved models are indexed by them. Snowball's "porter" lacks
the changes. NLTK and gensim have them, but each takes about as long to import as Flax. A test
compares the stems with NLTK's.
"""

import functools
import re

from glocal_jax.text.compiled import compiled

_STEP_2 = {
    **{"ational": "ate", "tional": "tion", "enci": "ence", "anci": "ance", "izer": "ize"},
    **{"bli": "ble", "alli": "al", "entli": "ent", "eli": "e", "ousli": "ous", "logi": "log"},
    **{"ization": "ize", "ation": "ate", "ator": "ate", "alism": "al", "iveness": "ive"},
    **{"fulness": "ful", "ousness": "ous", "aliti": "al", "iviti": "ive", "biliti": "ble"},
}
_STEP_3 = {
    **{"icate": "ic", "ative": "", "alize": "al", "iciti": "ic", "ical": "ic"},
    **{"ful": "", "ness": ""},
}
_STEP_4 = dict.fromkeys(
    "al ance ence er ic able ible ant ement ment ent ion ou ism ate iti ous ive ize".split(),  # noqa: SIM905
    "",
)
# Each step's endings, their replacements, and the measure that the rest must exceed.
_STEPS = [
    (re.compile(f"({'|'.join(step)})$"), step, measure)
    for step, measure in ((_STEP_2, 0), (_STEP_3, 0), (_STEP_4, 1))
]


def _classes(word: str) -> str:
    """Spell a word in "c" and "v". A "y" after a consonant is a vowel."""
    classes = ["v"]
    for letter in word:
        classes.append("v" if letter in "aeiou" or (letter == "y" and classes[-1] == "c") else "c")
    return "".join(classes[1:])


def _measure(word: str) -> int:
    return _classes(word).count("vc")


def _is_short(word: str) -> bool:
    """Say whether a stem is like "hop", which "hope" and "hoping" need their "e" to differ from."""
    classes = _classes(word)
    return classes.count("vc") == 1 and classes.endswith("cvc") and word[-1] not in "wxy"


def _uninflected(word: str) -> str:
    """Step 1: plurals, "-ed", "-ing" and a last "y"."""
    if word.endswith(("sses", "ies")):
        word = word[:-2]
    elif word.endswith("s") and not word.endswith("ss"):
        word = word[:-1]
    rest = word[:-2] if word.endswith("ed") else word.removesuffix("ing")
    if word.endswith("eed"):
        word = word[:-1] if _measure(word[:-3]) else word
    elif rest != word and "v" in (classes := _classes(rest)):
        if rest[-2:] == rest[-1] * 2 and classes[-1] == "c":
            word = rest if rest[-1] in "lsz" else rest[:-1]
        else:
            word = rest + "e" * (rest.endswith(("at", "bl", "iz")) or _is_short(rest))
    return word[:-1] + "i" if word.endswith("y") and "v" in _classes(word[:-1]) else word


def porter(word: str) -> str:
    """Stem one lower-case word."""
    if len(word) <= 2:
        return word
    word = _uninflected(word)
    for endings, replacements, measure in _STEPS:
        if found := endings.search(word, len(word) - 7):  # the longest ending starts first
            rest = word[: found.start()]
            if _measure(rest) > measure and (found[0] != "ion" or rest[-1] in "st"):
                word = rest + replacements[found[0]]
    if word.endswith("e") and _measure(word[:-1]) and not _is_short(word[:-1]):
        word = word[:-1]
    return word[:-1] if word.endswith("ll") and _measure(word) > 1 else word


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
