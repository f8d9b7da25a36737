import pytest

import glocal_jax
from glocal_jax import Keyphrase
from glocal_jax.extraction.selection import Selection

TEXTS = [
    "sensor networks",
    "Related Work",
    "wireless sensor network",
    "network of sensors",
    "real-time",
    "work",
]
RANKING = [Keyphrase(text, 1 - n / 10, []) for n, text in enumerate(TEXTS)]


@pytest.mark.parametrize(
    ("options", "kept"),
    [
        ({"top": 2}, [0, 1]),
        ({"min_score": 0.8}, [0, 1, 2]),
        ({"min_words": 2, "max_words": 2}, [0, 1]),
        ({"exclude": ["related  works", "Real time"], "top": 4}, [0, 2, 3, 5]),
        ({"nested": False}, [0, 1, 3, 4]),
        ({"max_overlap": 0.6}, [0, 1, 4, 5]),
    ],
)
def test_each_option(options, kept):
    assert Selection(**options)(RANKING) == [RANKING[n] for n in kept]


def test_an_excluded_phrase_spares_other_words_of_its_stem():
    ranking = [Keyphrase(text, 0.5, []) for text in ("Universities", "universe", "AIDS")]
    assert Selection(exclude=["university", "aids"])(ranking) == [ranking[1]]


def test_wrong_options_are_refused():
    with pytest.raises(TypeError, match="not one string"):
        Selection(exclude="related work")
    with pytest.raises(ValueError, match="at least min_words"):
        Selection(min_words=3, max_words=2)


@pytest.mark.parametrize("method", ["papers", "tfidf", "textrank", "positionrank"])
def test_every_method_takes_the_same_call(method):
    model = glocal_jax.load(method)
    text = "Tidal turbines are here. The related work is on tidal turbines. It is related work."
    found = model.extract_many([text, ""], top=1, min_words=2, exclude=["related work"])
    assert [[p.spans for p in phrases] for phrases in found] == [[[(0, 14), (48, 62)]], []]
