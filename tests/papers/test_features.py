import dataclasses
import json
from pathlib import Path

import numpy as np
import pytest

import glocal_jax
from glocal_jax.papers.analysis import analyse
from glocal_jax.papers.candidates import phrase_key
from glocal_jax.papers.config import Config, FeatureConfig, GraphConfig
from glocal_jax.papers.cuts import cuts
from glocal_jax.papers.examples import Encoder
from glocal_jax.papers.features import PHRASE_FEATURES, WORD_FEATURES, Source
from glocal_jax.papers.model import PaperModel
from glocal_jax.papers.tables import Tables
from glocal_jax.readers.documents import Document
from glocal_jax.text.documents import stem_gold
from glocal_jax.text.stemming import stem
from glocal_jax.text.tagging import Tag
from glocal_jax.text.tokens import tokenise
from glocal_jax.text.vectors import WordVectors

PAPER = (Path(__file__).parents[2] / "examples" / "tidal-power.txt").read_text()
VECTORS = WordVectors.from_stems(["tidal", "graph"], np.eye(2, 4))
TABLES = Tables.count([])


def encoded(text, config, tables=TABLES, **options):
    a, _ = analyse(tokenise(text), config.graph, config.scored)
    return a, Encoder(config, tables, VECTORS)(a, **options)


def at(keys, phrase):
    return keys.tolist().index(phrase_key(stem(phrase)))


@pytest.mark.parametrize("text", [PAPER, "Tides"], ids=["a paper", "a word"])
def test_every_feature_is_finite_and_as_wide_as_it_says(text):
    names = {"phrases": tuple(PHRASE_FEATURES), "words": tuple(WORD_FEATURES)}
    config = Config().updated(features=names)
    widths = WORD_FEATURES.width(config.word_features), PHRASE_FEATURES.width(PHRASE_FEATURES)
    for graph, width in zip(encoded(text, config)[1], widths, strict=True):
        columns = np.hstack([graph.nodes["features"], graph.nodes["history"]])
        assert columns.shape[1] == width
        assert np.isfinite(columns).all()


def test_features_come_in_the_order_named():
    text = "A support vector machine (SVM) is fast. The SVM is small. The SVM is old."
    a, _ = analyse(tokenise(text), GraphConfig(), FeatureConfig(("acronym", "count")))
    expected = np.log([[4, 1, 1], [1, 2, 3]])
    rows = [at(a.keys, "support vector machine"), at(a.keys, "SVM")]
    np.testing.assert_allclose(a.features[rows], expected, rtol=1e-3)


def test_an_acronym_s_initials_do_not_depend_on_a_pipeline_s_tags():
    tokens = tokenise("Gesellschaft für Informatik (GFI)")
    tags = np.array([Tag.NOUN, Tag.OF, *tokens.tags[2:]], np.int8)
    a, _ = analyse(
        dataclasses.replace(tokens, tags=tags), GraphConfig(), FeatureConfig(("acronym",))
    )
    assert a.features[at(a.keys, "Gesellschaft für Informatik"), 0] > 0


def test_a_new_feature_is_one_function_and_a_saved_model_names_it(monkeypatch, tmp_path):
    def even(o):
        return o.count % 2 == 0

    monkeypatch.setitem(PHRASE_FEATURES, "even", None)  # so that it is taken out again
    del PHRASE_FEATURES["even"]
    PHRASE_FEATURES.add(Source.TEXT)(even)
    model = PaperModel(Config().updated(features={"phrases": ["idf", "even"]}), TABLES, VECTORS)
    model.save(tmp_path / "model")
    header = json.loads((tmp_path / "model" / "glocal.json").read_text())
    assert header["metadata"]["config"]["features"]["phrases"] == ["idf", "even"]
    assert glocal_jax.load(tmp_path / "model").extract(PAPER) == model.extract(PAPER)
    monkeypatch.undo()
    with pytest.raises(glocal_jax.InputError, match=r"model: .*there is no feature 'even'"):
        glocal_jax.load(tmp_path / "model")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"network": {"layer": "gin"}}, "network.layer must be one of glocal, .*, not 'gin'"),
        ({"graph": {"walk": "hits"}}, "graph.walk must be one of"),
        ({"graph": {"edge_features": True}, "network": {"layer": "gcn"}}, "a layer that attends"),
        ({"network": {"attention_dropout": 0.5, "layer": "none"}}, "attention_dropout needs"),
        ({"graph": {"passages": True}, "network": {"scorer": False}}, "needs network.scorer"),
        ({"network": {"word_head": False}}, "fallback.words needs"),
    ],
)
def test_unknown_and_unused_settings_are_refused(changes, message):
    with pytest.raises(glocal_jax.InputError, match=message):
        Config().updated(**changes)


@pytest.mark.parametrize("loops", [False, True])
def test_gcn_phrase_rounds_obey_their_loops(loops):
    config = Config().updated(network={"layer": "gcn", "phrase_loops": loops, "members": 1})
    assert PaperModel(config, TABLES, VECTORS).network.rounds[0].parts.layer.self_loops is loops


def test_edges_know_how_often_how_near_and_in_what_order_words_meet():
    text = "The sensor network. The sensor of networks. The network sensor."
    graph = analyse(tokenise(text), GraphConfig(window=3, edge_features=True))[0].graph
    edge = graph.senders.tolist().index(at(graph.nodes["key"], "sensor"))
    np.testing.assert_allclose(graph.edges["features"][edge], [np.log(3), 5 / 6, 1 / 3, 0], 1e-6)


def test_each_early_sentence_is_a_node_joined_to_its_words():
    config = Config().updated(graph={"passages": True, "edge_features": True})
    a, example = encoded("Tides lift boats. Tides turn turbines.", config)
    words, n_word = example.words, a.graph.n_node[0]
    assert words.n_node[0] == n_word + 2
    for passage, held in enumerate([("tide", "lift", "boat"), ("tide", "turn", "turbine")], n_word):
        expected = {at(a.graph.nodes["key"], word) for word in held}
        assert set(words.receivers[words.senders == passage]) == expected
        assert set(words.senders[words.receivers == passage]) == expected


def test_candidates_off_the_shortlist_rank_below_those_on_it():
    model = PaperModel(Config().updated(features={"shortlist": 20}), TABLES, VECTORS)
    a, example = encoded(PAPER, model.config)
    [scores] = model.score([a])
    assert example.phrases.n_node[0] == 20 < len(scores) == len(a.keys)
    assert set(np.argsort(-scores)[:20]) == set(a.listed) >= {at(a.keys, "tidal farm")}
    assert scores.min() > 0
    assert example.words.n_node[0] == len(set(a.words[a.listed].ravel()) - {-1})


def test_cuts_are_starts_of_many_lengths_with_the_same_gold():
    words = [f"Word{n}" for n in range(3000)]
    documents = [Document(n, " ".join(words[n:]), stem_gold(["topic"])) for n in range(40)]
    made = [(d, cut) for d in documents for cut in cuts(d, 3)]
    lengths = [len(cut.text.split()) for _, cut in made]
    assert len(made) == 120 and min(lengths) < 80 and max(lengths) > 1000
    assert all(d.text.lower().startswith(c.text.lower()) and c.gold == d.gold for d, c in made)
    assert made[0][1] == next(cuts(documents[0], 3))
    assert not list(cuts(Document(0, " ".join(words[:100])), 3))


def test_a_foreign_example_forgets_rare_words_and_their_phrases():
    config = Config()
    a, _ = encoded(PAPER, config)
    other = encoded("Common words.", config)[0], ()
    tables = Tables.count([(a, stem_gold(["tidal farm"]))] * 3 + [other] * 60)
    row, kept = at(a.keys[a.listed], "tidal farm"), []
    for seed in range(12):
        _, example = encoded(PAPER, config, tables, forget=np.random.default_rng(seed))
        has_vector = example.words.nodes["row"][example.phrases.nodes["words"][row, 0]] > 0
        kept.append(example.phrases.nodes["history"][row].any())
        assert has_vector or not kept[-1]
    assert any(kept) and not all(kept)
