"""Each C++ twin against the plain version that defines it."""

import random
from pathlib import Path

import numpy as np
import pytest

import glocal_jax
from experiments.corpora.keyphrases import read_corpus
from glocal_jax.graphs import walks
from glocal_jax.papers.candidates import find_candidates, plain_candidates
from glocal_jax.text import compiled as twins
from glocal_jax.text.keys import find, plain_find
from glocal_jax.text.layout import in_references
from glocal_jax.text.scanning import plain_scan, scan
from glocal_jax.text.stemming import porter
from glocal_jax.text.tagging import penn_tags
from glocal_jax.text.tokens import tokenise

PAPER = (Path(__file__).parents[2] / "examples" / "tidal-power.txt").read_text()
PIECES = [
    *"aAsS1_.,/&+#-'  \n\r\t\v\0\x1c\x85",
    *"\u00ad\u200b\u200c\u200d\u2010\u2019\u2028\u0301\u0627\u0663\u00b2\u00e9\u017f\u56fe",
    *("\r\n", "a.b.", "c." * 31, "word", "\U0001f600", "\U0001d400", "\ud800", "\U0010ffff"),
]
WORDS = [
    *("the", "of", "and", "in", "sensor", "Sensor", "networks", "Parkinson 's", "search", "solves"),
    *("is", "large", "12", "learning", "used", "quickly", *",.()", "\n\n", "\nReferences\n"),
]


@pytest.fixture(autouse=True)
def _built(extension):
    assert all(map(twins.compiled, ["scan", "porter", "candidates", "find", "walk"]))


def assert_same_scan(text):
    for ours, expected in zip(scan(text), plain_scan(text), strict=True):
        assert list(ours) == list(expected), repr(text[:200])


def assert_same_candidates(text):
    tokens = tokenise(text)
    in_body = ~in_references(tokens)
    ours, expected = find_candidates(tokens, in_body), plain_candidates(tokens, in_body)
    for name in ("keys", "length", "bounds", "start", "whole"):
        assert getattr(ours, name).tolist() == getattr(expected, name).tolist(), repr(text[:200])


def test_the_scanner_on_random_strings():
    choose = random.Random(0).choices
    for number in range(20_000):
        assert_same_scan("".join(choose(choose(PIECES, k=6), k=number % 14)))
    assert_same_scan(" ".join(f"word{n % 5000}" for n in range(9000)))


def test_the_stemmer_on_a_lexicon_and_on_random_endings():
    choose = random.Random(0).choices
    parts = [*"aeyslbtzw1", "ed", "ing", "ion", "at", "ational", "iti", "ll", "ies", "ement"]
    words = [word for word in penn_tags() if word.isascii() and word.islower()][::3]
    words += ["".join(choose(parts, k=number % 6)) for number in range(20_000)]
    assert list(map(twins.compiled("porter"), words)) == list(map(porter, words))


def test_the_candidates_of_random_sentences():
    choose = random.Random(0).choices
    for number in range(300):
        assert_same_candidates(" ".join(choose(choose(WORDS, k=12), k=number * 3)))


def test_real_papers(data):
    for document in read_corpus("semeval", data / "semeval2010").validation:
        assert_same_scan(document.text)
        assert_same_candidates(document.text)


@pytest.mark.parametrize("size", [0, 1, 2, 5000])
@pytest.mark.parametrize("span", [(0, 2**64 - 1), (0, 9000), (2**64 - 9000, 2**64 - 1)])
def test_finding_keys_however_they_are_spread(size, span):
    drawn = np.random.default_rng(0).integers(*span, size=(2, size), dtype=np.uint64)
    keys, ends = np.unique(drawn[0]), np.array([[0], [2**64 - 1]], np.uint64)
    wanted = np.hstack([drawn, ends]).T
    np.testing.assert_array_equal(find(keys, wanted), plain_find(keys, wanted))


def test_the_walk():
    generator = np.random.default_rng(0)
    senders, receivers = generator.integers(30, size=(2, 90), dtype=np.int32)
    arguments = senders, receivers, generator.random(90) / 8, generator.random(30), 20
    ours = np.frombuffer(twins.compiled("walk")(*arguments))
    np.testing.assert_allclose(ours, walks.iterate(*arguments), rtol=1e-12)
    with pytest.raises(ValueError, match="do not fit"):
        twins.compiled("walk")(senders - 1, *arguments[1:])


def test_extraction_is_the_same_with_no_extension(monkeypatch):
    model = glocal_jax.load("papers")
    expected = model.extract(PAPER, top=30)
    monkeypatch.setattr(twins, "_extension", dict)
    found = model.extract(PAPER, top=30)
    assert [(p.text, p.spans) for p in found] == [(p.text, p.spans) for p in expected]
    assert [p.score for p in found] == pytest.approx([p.score for p in expected], rel=1e-4)
