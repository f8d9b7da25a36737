import networkx as nx
import numpy as np
import pytest

from glocal_jax.papers.analysis import analyse
from glocal_jax.papers.cache import CachedCorpus
from glocal_jax.papers.candidates import phrase_key
from glocal_jax.papers.config import PRESETS, Config, GraphConfig, RankingConfig, preset
from glocal_jax.papers.ranking import equation_14
from glocal_jax.papers.tables import Tables
from glocal_jax.readers.documents import Document
from glocal_jax.text.documents import stem_gold
from glocal_jax.text.stemming import stem
from glocal_jax.text.tokens import tokenise
from tests.oracles import assert_close

TEXT = "A large sensor network is a network of sensors. The sensor network has a battery."


def analysed(text=TEXT, **options):
    return analyse(tokenise(text), GraphConfig(**options))[0]


def index(keys, phrase):
    return keys.tolist().index(phrase_key(stem(phrase)))


@pytest.mark.parametrize(
    ("options", "edges"),
    [
        ({}, [("large", "sensor", 1), ("sensor", "network", 2)]),
        (
            {"filtered": True},
            [("large", "sensor", 1), ("sensor", "network", 3), ("network", "battery", 1)],
        ),
    ],
)
def test_the_word_graph_and_its_textrank(options, edges):
    graph = analysed(log_beta=False, **options).graph
    expected = nx.empty_graph(4)
    keys = graph.nodes["key"]
    expected.add_weighted_edges_from((index(keys, a), index(keys, b), w) for a, b, w in edges)
    dense = np.zeros((4, 4))
    dense[graph.senders, graph.receivers] = graph.edges["weight"]
    np.testing.assert_array_equal(dense, nx.to_numpy_array(expected))
    ranks = nx.pagerank(expected, tol=1e-12, max_iter=1000)
    assert_close(graph.nodes["beta"], 4 * np.array(list(ranks.values())))


def test_the_lowest_scored_words_are_dropped():
    text = " ".join(f"word{n}" for n in np.random.default_rng(0).zipf(1.1, 9000) % 3000)
    whole, cut = analysed(text, max_nodes=10**6).graph, analysed(text).graph
    assert whole.n_node[0] > cut.n_node[0] == 1200 > cut.senders.max()
    np.testing.assert_array_equal(np.sort(cut.nodes["beta"]), np.sort(whole.nodes["beta"])[-1200:])


def test_a_candidate_is_linked_to_those_within_it():
    a, _ = analyse(tokenise(TEXT), GraphConfig(), Config().scored)
    inner = a.pairs[1, a.pairs[0] == index(a.keys, "large sensor network")]
    assert {index(a.keys, p) for p in ("sensor network", "sensor", "network")} <= set(inner)
    assert (a.length[a.pairs[0]] > a.length[a.pairs[1]]).all()
    assert a.count[index(a.keys, "sensor networks")] == 2


def test_equation_14_is_length_times_the_sum():
    a, probabilities = analysed(), np.array([0.1, 0.2, 0.4, 0.8])
    scores = equation_14(
        a, probabilities, RankingConfig(max_words=2, min_count=2, whole_only=False)
    )
    words = [index(a.graph.nodes["key"], word) for word in ("sensor", "network")]
    assert scores[index(a.keys, "sensor network")] == pytest.approx(2 * probabilities[words].sum())
    assert (
        scores[index(a.keys, "battery")] == scores[index(a.keys, "network of sensors")] == -np.inf
    )


def test_a_training_document_sees_tables_counted_without_it():
    others = [(analysed(TEXT + " Routing." * n), stem_gold(["sensor network"])) for n in range(4)]
    own = analysed(TEXT + " Routing. Solar cells."), stem_gold(["solar cell", "sensor network"])
    left_out = Tables.count([own, *others]).look_up(*own)
    for ours, expected in zip(left_out, Tables.count(others).look_up(own[0]), strict=True):
        np.testing.assert_array_equal(ours, expected)
    assert left_out[1][index(own[0].keys, "sensor network")].tolist() == [4, 4, 0, 0]


def test_the_cache_is_keyed_by_text_and_settings_and_mends_itself(tmp_path):
    def cache(text, config):
        return CachedCorpus([Document("any", text)], config, tmp_path)[0].analysis

    cache(TEXT, Config())
    [path] = tmp_path.iterdir()
    path.write_bytes(path.read_bytes()[:500])
    expected, _ = analyse(tokenise(TEXT), GraphConfig(), Config().scored)
    np.testing.assert_equal(vars(cache(TEXT, Config())), vars(expected))
    cache(TEXT + "!", Config())
    cache(TEXT, Config().updated(graph={"window": 3}))
    cache(TEXT, Config().updated(training={"seed": 3}))
    assert len(list(tmp_path.iterdir())) == 3


def test_the_presets_load():
    assert [preset(name).network.scorer for name in PRESETS] == [True, False]
