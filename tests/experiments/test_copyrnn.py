import itertools

import numpy as np
import pytest
from flax import nnx

from experiments.systems.copyrnn.config import GeneratorConfig
from experiments.systems.copyrnn.examples import Text, Vocabulary, title_and_abstract
from experiments.systems.copyrnn.network import END, NEVER, PAD, UNKNOWN, Batch, CopyRNN
from experiments.systems.copyrnn.runs import Choice
from experiments.systems.copyrnn.search import beam_search

# The vocabulary has the words 3 and 4. Word 6 is outside it, and first occurs at place 1.
SOURCE, WORDS = np.array([[3, 6, 3, 6, PAD, PAD]], np.int32), (3, 4, 6)
log_likelihood = nnx.jit(CopyRNN.__call__)


@nnx.jit
def first_step(model):
    memory = model.encode(SOURCE)
    return model.decode(memory, memory.start[:, None], np.array([[END]]))


@pytest.fixture(scope="module")
def model():
    start = np.random.default_rng(0).normal(size=(5, 4)).astype(np.float32)
    return nnx.jit(lambda: CopyRNN(GeneratorConfig(hidden=4), start, nnx.Rngs(0)))()


def scores_of(model, phrases, source=SOURCE):
    targets = np.array([[*phrase, *[PAD] * (3 - len(phrase))] for phrase in phrases], np.int32)
    return np.asarray(log_likelihood(model, Batch(source, targets[None]))[0])


PHRASES = [(*p, END) for n in (1, 2) for p in itertools.product(WORDS, repeat=n)]


def test_a_wide_beam_ranks_every_phrase_by_its_likelihood(model):
    words, scores = (np.asarray(x[0]) for x in beam_search(model, SOURCE, beam=9, depth=3))
    found = {(*w[w != PAD], END): s for w, s in zip(words, scores, strict=True) if s > NEVER / 2}
    expected = dict(zip(PHRASES, scores_of(model, PHRASES), strict=True))
    assert found == pytest.approx(expected, abs=1e-4)
    assert list(found) == sorted(expected, key=expected.get, reverse=True)


def test_writing_and_copying_share_one_distribution(model):
    firsts = [(word,) for word in (END, UNKNOWN, *WORDS)]
    _, logits = first_step(model)
    padding = np.exp(logits.write[0, 0, PAD] - logits.normaliser[0, 0])
    total = np.exp(scores_of(model, (firsts * 3)[: len(PHRASES)])[: len(firsts)]).sum()
    assert total + padding == pytest.approx(1, abs=1e-5)


def test_padding_changes_nothing(model):
    short = scores_of(model, PHRASES, SOURCE[:, :4])
    np.testing.assert_allclose(short, scores_of(model, PHRASES), atol=1e-5)


def test_words_outside_the_vocabulary_are_numbered_by_their_place():
    text = Text(np.array([10, 99, 10, 99], np.uint64), [(10, 99), (55,), (10, 10, 10)])
    vocabulary = Vocabulary([Text(np.array([10, 20], np.uint64), [])], size=2)
    example = vocabulary.number(text, depth=3)
    assert example.source.tolist() == [3, 6, 3, 6]
    assert example.targets.tolist() == [[3, 6, END], [UNKNOWN, END, PAD]]
    assert vocabulary.phrases(np.array([[4, 6, PAD]]), text) == [(20, 99)]


def test_the_filters():
    text, phrases = Text(np.array([1, 2, 3], np.uint64), []), [(9,), (2,), (1, 3), (1,), (2, 3)]
    assert Choice(True, False)(phrases, text) == [(2,), (1,), (2, 3)]
    assert Choice(True, True)(phrases, text) == [(2,), (2, 3)]
    assert Choice(False, True)(phrases, text) == [(9,), (1, 3), (2, 3)]


@pytest.mark.parametrize(
    "text",
    [
        "On tides of\nthe sea\nA. Name\nABSTRACT\nThey turn.\n1. INTRODUCTION\nBody.",
        "On tides of the sea\n\nThey turn.\n\nIntroduction\nBody.",
        "Sea\n10.1007/s1\nPaper\n\nOn tides of the sea\nName\n© 2007\nThey turn.\nIntroduction",
    ],
)
def test_the_title_and_abstract_are_found(text):
    assert " ".join(title_and_abstract(text).split()) == "On tides of the sea. They turn."
