import numpy as np
import pytest

from glocal_jax.models.loading import shipped_models
from glocal_jax.papers.candidates import phrase_key
from glocal_jax.papers.kpminer import KPMiner, MinerConfig, kpminer_scores
from glocal_jax.text.stemming import stem
from glocal_jax.text.tokens import tokenise

TEXT = "Solar cells and the grid. " * 3 + "A cell, a battery. " + "The inverter. " * 3


def scores(text, **settings):
    """Each word is in one of the collection's 7 documents, so its idf is 2 and a phrase's is 3."""
    found, values = kpminer_scores(tokenise(text), MinerConfig(**settings), np.ones_like, 7)
    return {key: v for key, v in zip(found.keys.tolist(), values, strict=True) if v > -np.inf}


def keyed(**expected):
    return {phrase_key(stem(name.replace("_", " "))): value for name, value in expected.items()}


def test_weights_by_hand():
    boost = (3 + 4 + 3 + 3 + 3) / (3 * 2.3)
    expected = keyed(solar_cell=3 * 3 * boost, cell=8, solar=6, grid=6, inverter=6)
    assert scores(TEXT, refined=1) == pytest.approx(expected)
    assert max(scores(TEXT, refined=1, sigma=1.5).values()) == 3 * 3 * 1.5


def test_a_part_loses_the_occurrences_of_a_better_whole():
    found = scores(TEXT, refined=5)
    assert keyed(cell=2, solar=0, grid=6).items() < found.items()


def test_a_late_phrase_is_no_candidate_and_a_short_text_needs_no_repeats():
    assert (
        scores(TEXT, refined=1, cutoff=5).keys()
        == keyed(solar_cell=0, cell=0, solar=0, grid=0).keys()
    )
    assert scores("Photosynthesis.") == keyed(photosynthesis=2)


def test_it_extracts_phrases_as_they_are_written():
    model = KPMiner(shipped_models()["papers"])
    best = model.extract(TEXT)[0]
    assert (best.text, best.spans) == ("Solar cells", [(0, 11), (26, 37), (52, 63)])
    assert model.extract("") == model.extract("It is so.") == []
    assert not any(" " in p.text for p in model.extract("The cost of living.\n\nRent\n\nFood"))
