"""Sources, counts and types that could give a wrong result without a word."""

import collections.abc
import subprocess
import sys

import jax
import jraph
import numpy as np
import pytest

from glocal_jax import graphs
from glocal_jax.graphs.data import dataset
from tests.graphs.batching.test_batching import numbers
from tests.graphs.data.test_dataset import assert_same
from tests.oracles import graph_from


def tiny(number, **fields):
    graph = graph_from(3, [0], [1])._replace(nodes=np.zeros(3), globals=np.array([number]))
    return graph._replace(**fields)


class Indexed:
    """As PyTorch's map-style data sets are: no `__iter__`, and no `Sequence`."""

    def __init__(self, make, length):
        self.make, self.length = make, length

    def __len__(self):
        return self.length

    def __getitem__(self, number):
        return self.make(number)


class Lazy(Indexed, collections.abc.Sequence):
    pass


def generated(make, length):
    return (make(number) for number in range(length))


def unbatched(batches):
    unpadded = (jraph.unpad_with_graphs(jax.tree.map(np.array, batch)) for batch in batches)
    return [graph for batch in unpadded for graph in jraph.unbatch_np(batch)]


READERS = {
    "Dataset": lambda source: list(graphs.Dataset(source)),
    "batch": lambda source: unbatched([graphs.batch(source)]),
    "Batcher": lambda source: unbatched(graphs.Batcher(source, 4)),
}


@pytest.fixture(params=READERS)
def read(request):
    return READERS[request.param]


@pytest.mark.parametrize("source", [generated, Indexed, Lazy])
def test_a_source_may_refill_one_buffer(source, read):
    graph = tiny(0, nodes={"x": np.zeros(3), "new": None})

    def refilled(number):
        graph.nodes["x"][:] = number
        graph.nodes["new"] = np.full(3, number)
        graph.senders[0] = number % 3
        return graph

    seen = [(g.nodes["x"][0], g.nodes["new"][0], g.senders[0]) for g in read(source(refilled, 9))]
    assert seen == [(number, number, number % 3) for number in range(9)]


@pytest.mark.parametrize("source", [Indexed, Lazy])
@pytest.mark.parametrize("error", [StopIteration, IndexError])
def test_a_failure_inside_a_sequence_is_not_its_end(source, error, read):
    def failing(number):
        if number == 5:
            raise error
        return tiny(number)

    with pytest.raises(RuntimeError if error is StopIteration else IndexError):
        read(source(failing, 9))


@pytest.mark.parametrize("prefetch", [0, 2])
def test_stop_iteration_in_a_later_epoch_is_an_error(prefetch):
    supply = map(tiny, range(23))
    batcher = graphs.Batcher(Lazy(lambda _: next(supply), 9), 2, prefetch=prefetch)
    assert len(numbers(batcher)) == 9
    with pytest.raises(RuntimeError, match="graph 5: reading it raised StopIteration"):
        list(batcher)


def test_a_wrapped_iterator_does_not_give_empty_epochs():
    once = generated(tiny, 5)
    batcher = graphs.Batcher(type("Progress", (), {"__iter__": lambda _: once})(), 2)
    assert numbers(batcher) == [0, 1, 2, 3, 4]
    with pytest.raises(ValueError, match="one epoch only"):
        list(batcher)


def test_a_sequence_that_grows_is_measured_again():
    source = Lazy(tiny, 4)
    batcher = graphs.Batcher(source, 2)
    assert numbers(batcher) == list(range(4))
    source.length = 40
    assert len(batcher) == len(list(batcher.epoch(1)))
    assert numbers(batcher) == list(range(40))


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"n_node": np.array([2, 1]), "n_edge": np.array([2, -1])}, "n_edge must be a vector"),
        ({"n_node": np.array([4, -1]), "n_edge": np.array([1, 0])}, "n_node must be a vector"),
        ({"n_node": np.array([3.5])}, "n_node must be a vector"),
        ({"n_node": np.array([np.nan])}, "n_node must be a vector"),
        ({"n_node": np.array([np.inf])}, "n_node must be a vector"),
        ({"n_node": None}, "n_node must be a vector"),
        ({"n_edge": np.array([1.5])}, "n_edge must be a vector"),
        ({"n_node": np.array([2**32 + 3])}, ".* too large"),
        ({"n_node": np.array([2**63 + 3], np.uint64)}, ".* too large"),
        ({"n_node": np.array([2**30] * 2, np.int32), "n_edge": None}, ".* too large"),
        ({"senders": None, "n_edge": None}, "senders and receivers must be vectors"),
        ({"receivers": None}, "senders and receivers must be vectors"),
        ({"senders": np.array([3])}, r"senders\[0\] is 3"),
        ({"nodes": np.ma.masked_equal([1.0, 2.0, 3.0], 2)}, "nodes has masked values"),
        ({"edges": np.ones(1)}, "its edges hold other fields"),
    ],
)
def test_a_malformed_graph_is_refused_and_named_by_its_place(fields, message, read):
    source = generated(lambda number: tiny(number, **(fields if number == 20 else {})), 23)
    with pytest.raises(ValueError, match=f"graph 20: {message}"):
        read(source)


def test_a_batch_too_large_for_its_indices_is_refused():
    huge = tiny(0, nodes=None, n_node=np.array([2**30]))
    with pytest.raises(ValueError, match="too large for 32-bit"):
        graphs.batch([huge, huge])


@pytest.mark.parametrize("chunk", [1, 128])
@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([np.int64(2**53 + 1), np.uint64(1)], "mixes int64 and uint64"),
        ([np.uint64(1), np.int8(1)], "mixes int8 and uint64"),
        ([np.int64(2**53 + 1), np.float64(1)], "as large as 9007199254740993"),
        ([np.float32(1), np.int32(-(2**24) - 1)], "as large as -16777217"),
    ],
)
def test_types_that_cannot_be_joined_exactly_are_refused(values, message, chunk, monkeypatch):
    monkeypatch.setattr(dataset, "_CHUNK_EXAMPLES", chunk)
    with pytest.raises(ValueError, match=f"graph.* 1: globals .*{message}"):
        graphs.Dataset(tiny(value) for value in values)


@pytest.mark.parametrize("seed", range(40))
def test_mixed_types_keep_every_value_or_are_refused(seed, monkeypatch):
    random = np.random.default_rng(seed)
    monkeypatch.setattr(dataset, "_CHUNK_EXAMPLES", random.integers(1, 4))
    values = []
    for dtype in random.choice(["i1", "u2", ">i4", "u4", "i8", "u8", "f4", ">f8", "?"], 3):
        top = np.iinfo(dtype).max if np.dtype(dtype).kind in "iu" else 1
        values.append(np.array([top if random.random() < 0.5 else 1], dtype))
    try:
        data = graphs.Dataset(tiny(0, globals=value) for value in values)
    except ValueError as error:
        assert "one type in every graph" in str(error)
    else:
        assert [graph.globals.item() for graph in data] == [value.item() for value in values]


@pytest.mark.parametrize("seed", range(6))
def test_any_graphs_come_back_from_disk_and_through_any_batcher(seed, tmp_path):
    random = np.random.default_rng(seed)

    def graph(number):
        n_node = random.choice([0, 1, 5, 60])
        n_edge = random.choice([0, 1, 300]) if n_node else 0
        ends = random.integers(max(n_node, 1), size=(2, n_edge))
        nodes = np.asfortranarray(random.normal(size=(n_node, 2)), ">f4")
        edges = random.integers(9, size=2 * n_edge, dtype=np.int16)[::2]
        fields = {"nodes": nodes, "edges": edges, "globals": np.array([number])}
        return graph_from(n_node, *ends)._replace(**fields)

    items = [graph(number) for number in range(random.integers(1, 30))]
    graphs.Dataset(iter(items)).save(tmp_path)
    options = {"batch_size": random.integers(1, 9), "shuffle": seed % 2, "seed": seed}
    batches = list(graphs.Batcher(graphs.Dataset.load(tmp_path), **options))
    assert_same(list(graphs.Batcher(Lazy(items.__getitem__, len(items)), **options)), batches)
    back = sorted(unbatched(batches), key=lambda graph: graph.globals[0])
    jax.tree.map(np.testing.assert_array_equal, back, items)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"graphs": "data/mine"}, "Dataset.load"),
        ({"graphs": None}, "an iterable of graphs, not NoneType"),
        ({"batch_size": 2.5}, "batch_size must be a whole number"),
        ({"batch_size": 0}, "batch_size must be a whole number from 1"),
        ({"shuffle": True, "seed": -1}, "seed must be a whole number from 0"),
        ({"shuffle": True, "seed": None}, "seed must be a whole number"),
        ({"prefetch": 1.5}, "prefetch must be a whole number"),
        ({"mesh": "data"}, "mesh must be a Mesh"),
    ],
)
def test_a_batchers_arguments_are_checked_when_it_is_made(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        graphs.Batcher(**{"graphs": [tiny(0)]} | options)


@pytest.mark.slow
def test_an_unfinished_pass_is_silent_at_exit():
    program = """
import itertools, sys, jraph, numpy as np
from glocal_jax import graphs
one = np.array([1])
graph = jraph.GraphsTuple(np.ones((1, 2)), None, one - 1, one - 1, None, one, one)
def endless():
    yield from itertools.repeat(graph)
sources = [
    graphs.Batcher([graph] * 200, 2),
    graphs.Batcher(endless(), 2),
    graphs.Sampler(graph, (1,), [0] * 200, 2, on_device=False),
]
passes = [iter(source) for source in sources]
firsts = [next(batches) for batches in passes]
print("last words", file=sys.stderr)
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, check=True)
    assert result.stderr.rstrip().endswith(b"last words")


@pytest.mark.parametrize("field", ["senders", "receivers"])
@pytest.mark.parametrize("ends", [[0, 2], [-1, 0], [0, 2**32], [0.0, 1.0], [True, False], [[0, 1]]])
def test_each_graph_s_ends_are_checked_against_its_own_nodes(field, ends):
    def graph(n_node, ends):
        return jraph.GraphsTuple(None, None, ends, ends, None, np.array([n_node]), None)

    odd = graph(2, np.array([0, 1]))._replace(**{field: np.array(ends)})
    items = [graph(9, np.uint64([8])), graph(1, np.array([])), odd, graph(9, np.int8([8]))]
    with pytest.raises(ValueError, match=f"^graph 2: .*{field}"):
        graphs.Dataset(items)
    assert graphs.Dataset([*items[:2], items[3]]).packed.joined.senders.tolist() == [8, 8]
