import numpy as np
import pytest
from flax import nnx

import glocal_jax
from glocal_jax.graphs import Batcher
from glocal_jax.papers.cache import CachedCorpus
from glocal_jax.papers.config import preset
from glocal_jax.papers.model import PaperModel
from glocal_jax.papers.tables import Tables
from glocal_jax.papers.training import Collection, train
from glocal_jax.readers.documents import Document
from glocal_jax.text.documents import stem_gold
from glocal_jax.text.vectors import WordVectors
from glocal_jax.training.steps import initial_state, make_train_step
from tests.oracles import assert_close

VECTORS = WordVectors.from_stems(["kernel", "graph"], np.eye(2, 4))


def document(number, gold=None):
    """Its keyphrase is the one it opens with."""
    phrases = [f"alpha{number}x{i} beta{number}x{i}" for i in range(8)]
    text = ". ".join(f"The {phrase} is here" for phrase in phrases * 2)
    return Document(number, text, stem_gold([gold or phrases[0]]))


RICH = {
    "graph": {"passages": True, "edge_features": True},
    "network": {"layer": "gatv2", "members": 1},
}


def untrained(name, folder, documents):
    config = preset("default").updated(**RICH) if name == "rich" else preset(name)
    config = config.updated(training={"epochs": 12, "batch_size": 4, "learning_rate": 0.01})
    corpus = CachedCorpus(documents, config, folder)
    return PaperModel(config, Tables.count(corpus), VECTORS), Collection(corpus[4:], corpus[:4])


@pytest.mark.parametrize("name", ["paper", pytest.param("rich", marks=pytest.mark.slow)])
def test_a_model_learns_and_is_the_same_once_saved(name, tmp_path):
    documents = [*map(document, range(40)), Document("empty", "", stem_gold(["absent"]))]
    model, collection = untrained(name, tmp_path / "cache", documents)
    train(model, [collection])
    phrases = model.extract(document(99).text)
    assert phrases[0].text == "alpha99x0 beta99x0"
    assert "alpha99x0" in model.word_graph(document(99).text).words
    model.save(tmp_path / "model")
    assert glocal_jax.load(tmp_path / "model").extract(document(99).text) == phrases


def test_gold_that_matches_no_candidate_is_an_error(tmp_path):
    model, collection = untrained("default", tmp_path, [document(n, "absent") for n in range(6)])
    with pytest.raises(glocal_jax.InputError, match="no gold phrase matches a candidate"):
        train(model, [collection])


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
@pytest.mark.parametrize("name", [pytest.param("default", marks=pytest.mark.slow), "paper"])
def test_the_full_training_step_lowers_for_accelerators(name, platform, tmp_path):
    model, collection = untrained(name, tmp_path, map(document, range(6)))
    [batch] = Batcher([model.encoder(*labelled) for labelled in collection.train])
    graphdef, params, constants = nnx.split(model.network, nnx.Param, ...)
    step = make_train_step(graphdef, type(model.network).loss, model.config.training)
    state = initial_state(nnx.to_pure_dict(params), model.config.training)
    text = step.trace(state, constants, batch, 0.1).lower(lowering_platforms=(platform,)).as_text()
    assert "stablehlo.sort" not in text and "stablehlo.while" not in text
    assert "@glocal_" not in text


def test_the_scorer_s_loss_is_cross_entropy_and_a_softmax_in_each_document(tmp_path):
    documents = [document(n, gold) for n, gold in enumerate([None] * 5 + ["absent", None])]
    model, collection = untrained("default", tmp_path, documents)
    examples = [model.encoder(*labelled) for labelled in collection.train]
    [batch] = Batcher(examples)
    logits, loss = nnx.jit(lambda n: (n(batch), n.loss(batch, None)))(model.network.members[0])
    ends, expected = np.cumsum([e.phrases.n_node[0] for e in examples]), 0
    for both, example in zip(np.split(np.asarray(logits, float), ends), examples, strict=False):
        (own, within), nodes = both.T, example.phrases.nodes
        gold, word_odds = nodes["label"], np.where(nodes["word_label"], -within, within)
        expected += 0.2 * np.logaddexp(0, word_odds[nodes["single"]]).sum()
        expected += np.logaddexp(0, np.where(gold, -own, own)).sum()
        expected += model.config.network.listwise * (np.logaddexp.reduce(own) - own[gold]).sum()
    assert_close(loss, (expected, 3))
