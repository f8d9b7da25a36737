"""Digests see all of the data, and loaders see changes to it."""

import itertools
import zlib

import jax
import jax.numpy as jnp
import jraph
import numpy as np
import pytest

from glocal_jax import graphs
from glocal_jax.graphs.data import columns, digests
from glocal_jax.graphs.data.digests import digest_of
from tests.graphs.batching.test_batching import numbers
from tests.graphs.test_odd_input import Indexed, Lazy, tiny


def numbered_graph(n_node, width=2):
    ends = np.arange(n_node)
    nodes = {"x": np.arange(n_node * width, dtype=np.int32).reshape(n_node, width)}
    sizes = np.array([n_node])
    return jraph.GraphsTuple(nodes, np.ones(n_node), ends, ends[::-1].copy(), None, sizes, sizes)


LOADERS = {
    "Batcher": lambda graph: graphs.Batcher([graph]),
    "Sampler": lambda graph: graphs.Sampler(graph, (2,), [1, 3], on_device=False),
}


@pytest.mark.parametrize("layout", [np.asarray, np.asfortranarray, lambda a: a[::-2, 1:], np.sum])
def test_a_checksum_is_zlibs_in_any_layout(layout, monkeypatch):
    monkeypatch.setattr(columns, "_BLOCK", 50)
    array = np.asarray(layout(np.arange(60.0).reshape(10, 6)))
    assert digests.checksum(array) == zlib.crc32(array.tobytes())


def test_values_shapes_types_and_names_all_count():
    x = np.arange(4, dtype=np.int32)
    arrays = [x, x[::-1], x.reshape(2, 2), x.view(np.float32), x.astype(jnp.bfloat16), x[:0]]
    trees = [{"a": x}, {"b": x}, [x, x], 1, 1.5, "1", jax.random.key(0), jax.random.key(1)]
    objects = [np.array(["a", 1], object), np.array(["a", 2], object)]
    datasets = [graphs.Dataset([tiny(0)]), graphs.Dataset([tiny(1)])]
    different = arrays + trees + objects + datasets
    assert len(set(map(digest_of, different))) == len(different)
    assert digest_of(jnp.asarray(x)) == digest_of(x)
    with pytest.raises(TypeError, match="no digest"):
        digest_of([object()])


@pytest.mark.parametrize(
    ("kind", "sampled", "whole"),
    [
        ("Batcher", "5c4f265fd394d6e3", "e7234b0cab94b1f16e518073b25eacf6"),
        ("Sampler", "13da12f3536b6471", "7fa33e936f1aba7c8344027de5c6cf97"),
    ],
)
def test_stored_digests_still_match_and_every_row_of_a_large_array_counts(kind, sampled, whole):
    """Checkpoints hold these digests. Release fe2c322 gave the sampled ones."""
    graph = numbered_graph(5, 2**20)
    loader = LOADERS[kind](graph)
    assert loader.matches(sampled) and loader.matches(whole)
    assert not LOADERS[kind](numbered_graph(5)).matches(sampled)
    for row in range(5):
        graph.nodes["x"][row, -1] += 1
        assert not loader.matches(whole)
        graph.nodes["x"][row, -1] -= 1


def test_a_list_and_its_data_set_have_one_digest_which_a_saved_set_need_not_read(
    tmp_path, monkeypatch
):
    items = [tiny(number) for number in range(5)]
    digest = graphs.Batcher(items).digest()
    assert graphs.Batcher(graphs.Dataset(items), 2, shuffle=True).digest() == digest
    assert graphs.Batcher(items[::-1]).digest() != digest
    graphs.Dataset(items).save(tmp_path)
    monkeypatch.setattr(digests, "byte_blocks", None)
    saved = graphs.Dataset.load(tmp_path, verify=False)
    assert graphs.Batcher(graphs.Dataset(saved)).digest() == digest


def reiterable(make, length):
    return type("Stream", (), {"__iter__": lambda _: map(make, range(length))})()


@pytest.mark.parametrize("source", [Lazy, Indexed, reiterable])
@pytest.mark.parametrize("noise", [0, 1])
def test_a_lazy_source_is_compared_by_all_that_is_not_random(source, noise):
    random = np.random.default_rng(0)

    def batcher(length=5, last_label=4):
        def make(number):
            return tiny(last_label if number == 4 else number, nodes=noise * random.random(3))

        return graphs.Batcher(source(make, length), 2)

    first = batcher()
    digest = first.digest()
    assert numbers(first) == [0, 1, 2, 3, 4]
    assert batcher().matches(digest)
    assert not batcher(length=6).matches(digest)
    assert not batcher(last_label=9).matches(digest)


def test_an_iterator_is_not_used_up_for_a_digest():
    batcher = graphs.Batcher(map(tiny, range(3)))
    assert batcher.digest() is None
    assert numbers(batcher) == [0, 1, 2]


def read_only_view(array):
    return np.broadcast_to(array, array.shape)


@pytest.mark.parametrize("on_device", [True, False])
@pytest.mark.parametrize("view", [np.asarray, read_only_view, lambda array: array[::-1]])
def test_a_batcher_gives_the_new_values_of_a_lists_graphs(view, on_device):
    memory = np.zeros(3)
    items = [tiny(0, nodes={"x": np.zeros(3)}), tiny(1, nodes={"x": view(memory)})]
    batcher = graphs.Batcher(items, on_device=on_device)

    def total():
        return sum(float(batch.nodes["x"].sum()) for batch in batcher)

    assert total() == 0
    memory[1] = 1
    assert total() == 1
    items[0].nodes["x"] = np.ones(3)
    assert total() == 4
    items[0].senders[0] = 3
    for _ in range(2):
        with pytest.raises(ValueError, match=r"graph 0: senders\[0\] is 3"):
            total()


def test_an_unchanged_list_is_packed_once(monkeypatch):
    batcher = graphs.Batcher([tiny(0), tiny(1)])
    assert numbers(batcher) == [0, 1]
    monkeypatch.setattr("glocal_jax.graphs.data.dataset.pack", None)
    assert numbers(batcher) == [0, 1]


@pytest.mark.parametrize("on_device", [True, False])
def test_a_sampler_gives_the_new_values_of_its_graph(on_device):
    graph = numbered_graph(5)
    sampler = graphs.Sampler(graph, (1,), [1], 1, on_device=on_device)

    def neighbours_features():
        (sample,) = itertools.islice(sampler, 1)
        return sample.nodes["x"][sample.blocks[0].senders[0]].tolist()

    assert neighbours_features() == [6, 7]
    graph.nodes["x"][3] = 0
    assert neighbours_features() == [0, 0]
    graph.senders[1] = 4
    assert neighbours_features() == [8, 9]
    graph.nodes["x"] = -graph.nodes["x"]
    assert neighbours_features() == [-8, -9]


@pytest.mark.parametrize("dtype", [np.float32, jnp.bfloat16])
def test_a_sampler_sees_one_changed_number_of_a_large_graph_at_once(dtype):
    graph = numbered_graph(600)._replace(nodes=np.zeros((600, 2**15), dtype))
    sampler = graphs.Sampler(graph, (1,), [599], 1, on_device=True)
    for value in (1, 2):
        graph.nodes[599, -1] = value
        (sample,) = sampler
        assert sample.nodes[0, -1] == value


def test_a_data_set_has_its_checksums_once_it_is_packed(monkeypatch):
    monkeypatch.setattr("glocal_jax.graphs.data.dataset._CHUNK_EXAMPLES", 2)
    types = [np.int8, np.int8, np.int32, np.float32, np.float64]  # so that a column is widened
    dataset = graphs.Dataset(tiny(n, nodes=np.full(3, n, kind)) for n, kind in enumerate(types))
    expected = digest_of(dataset.packed)
    monkeypatch.setattr(digests, "byte_blocks", None)
    assert dataset.digest() == expected


def test_a_tensor_has_the_digest_of_its_array():
    torch = pytest.importorskip("torch")
    assert digest_of(torch.arange(3)) == digest_of(np.arange(3))
