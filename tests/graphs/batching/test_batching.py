import itertools

import jax
import jraph
import numpy as np
import pytest

from glocal_jax import graphs
from tests.oracles import graph_from, random_graph


def numbered(count, seed=0, spread=0.4):
    """Graphs of varied size and density, each with its number in `globals`."""
    random = np.random.default_rng(seed)
    sizes = np.ceil(random.lognormal(4.5, spread, count)).astype(int)
    return [
        random_graph(n, int(n * random.uniform(6, 10)), 1)._replace(globals=np.array([i]))
        for i, n in enumerate(sizes)
    ]


def n_real_graph(batch):
    """The last graph that has nodes is padding. jraph's masks would compile for every shape."""
    return np.flatnonzero(np.asarray(batch.n_node))[-1]


def numbers(batches):
    return [int(i) for b in batches for i in np.asarray(b.globals)[: n_real_graph(b)]]


def share_of_real_nodes(batches):
    real = sum(np.asarray(batch.n_node)[: n_real_graph(batch)].sum() for batch in batches)
    return real / sum(len(batch.nodes["features"]) for batch in batches)


def test_jraph_unpads_and_unbatches_a_batch():
    inputs = [random_graph(n, e)._replace(edges=np.arange(e)) for n, e in [(5, 9), (1, 0), (30, 3)]]
    batch = graphs.batch(inputs)
    assert jraph.get_node_padding_mask(batch).sum() == 36
    assert jraph.get_edge_padding_mask(batch).sum() == 12
    jax.tree.map(
        np.testing.assert_array_equal, jraph.unbatch(jraph.unpad_with_graphs(batch)), inputs
    )


@pytest.mark.parametrize(("n", "edges"), [(1023, 8193), (7, 0), (63, 2049), (255, 2**16 + 1)])
def test_padding_edges_are_spread_over_padding_nodes(n, edges):
    batch = graphs.batch([random_graph(n, edges)])
    padding = batch.receivers[edges:]
    assert ((n <= padding) & (padding < batch.n_node.sum())).all()
    assert np.bincount(padding).max(initial=0) <= max(32, 4 * edges / n + 1)


@pytest.mark.parametrize(
    ("second", "message"),
    [
        (graph_from(3, [0, 3], [1, 1]), r"graph 1: senders\[1\] is 3, out of range for 3 nodes"),
        (graph_from(3, [0], [-1]), r"graph 1: receivers\[0\] is -1"),
        (graph_from(3, [], [], features=4), r"graph 1: nodes\['features'\] has shape \(3, 4\)"),
        (graph_from(3, [], [])._replace(nodes=np.ones(3)), "graph 1: its nodes hold other fields"),
        (graph_from(3, [0], [1])._replace(n_edge=np.array([2])), "graph 1: n_edge"),
    ],
)
def test_a_bad_graph_is_named(second, message):
    with pytest.raises(ValueError, match=message):
        graphs.batch([random_graph(), second])


@pytest.mark.parametrize("seed", range(4))
def test_an_epoch_has_every_graph_once_in_few_shapes_with_little_padding(seed):
    batches = list(graphs.Batcher(numbered(150, seed), 16, shuffle=True, seed=seed))
    assert sorted(numbers(batches)) == list(range(150))
    assert len({str(jax.tree.map(np.shape, batch)) for batch in batches}) <= 4
    assert share_of_real_nodes(batches) >= 0.9


@pytest.mark.parametrize("batch_size", [1, 4, 16])
def test_an_outlier_does_not_inflate_the_other_batches(batch_size):
    data = [random_graph(200, 800, 1)] * 100 + [random_graph(20000, 80000, 1)]
    batches = list(graphs.Batcher(data, batch_size, shuffle=True))
    assert len({batch.nodes["beta"].shape for batch in batches}) <= 4
    assert share_of_real_nodes(batches) >= 0.9


def test_integers_that_do_not_fit_are_refused():
    with pytest.raises(ValueError, match="graph 0: globals overflows int32"):
        graphs.batch([random_graph()._replace(globals=np.array([2**40]))])


def test_order_depends_on_the_seed_and_the_epoch_alone():
    data = numbered(40)
    assert numbers(graphs.Batcher(data, 8)) == list(range(40))
    batcher = graphs.Batcher(data, 8, shuffle=True)
    first, second = numbers(batcher), numbers(batcher)
    assert first != second
    assert numbers(graphs.Batcher(data, 8, shuffle=True, prefetch=0).epoch(1)) == second


def test_a_stream_is_read_lazily_and_an_oversized_graph_gets_a_larger_bucket():
    small = graph_from(3, [0], [1], 1)._replace(globals=np.array([0]))
    large = random_graph(5000, 100, 1)._replace(globals=np.array([1]))
    endless = itertools.chain([small] * 1100, [large], itertools.repeat(small))
    found = next(b for b in graphs.Batcher(endless, 64) if np.asarray(b.globals).any())
    assert found.n_node[0] == 5000


def test_a_shuffled_stream_loses_nothing_and_cannot_be_read_twice():
    stream = (graph_from(2, [0], [1], 1)._replace(globals=np.array([i])) for i in range(1200))
    batcher = graphs.Batcher(stream, 100, shuffle=True)
    order = numbers(batcher)
    assert order != sorted(order) == list(range(1200))
    with pytest.raises(ValueError, match="one epoch only"):
        iter(batcher)


def test_an_error_on_the_prefetch_thread_reaches_the_caller():
    with pytest.raises(ValueError, match="out of range"):
        list(graphs.Batcher([random_graph(), graph_from(2, [5], [0])]))
