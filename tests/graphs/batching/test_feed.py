import collections

import jax
import jraph
import numpy as np
import pytest

from glocal_jax import graphs
from glocal_jax.graphs.batching import feed
from glocal_jax.training import data_mesh
from tests.graphs.batching.test_batching import numbered, numbers
from tests.graphs.data.test_dataset import assert_same, rich
from tests.oracles import random_graph


@pytest.mark.parametrize("parallel", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_the_device_the_host_and_a_stream_give_the_same_batches(parallel):
    def example(i):
        return rich(i % 5)._replace(globals=np.array([i])), random_graph(2, 0)

    items = list(map(example, range(15)))
    options = {"batch_size": 5, "mesh": data_mesh() if parallel else None}
    data = graphs.Dataset(items)
    on_host = list(graphs.Batcher(data, on_device=False, **options))
    assert_same(list(graphs.Batcher(data, on_device=True, **options)), on_host)
    assert_same(list(graphs.Batcher(iter(items), **options)), on_host)


def test_a_batch_is_its_graphs_as_jraph_joins_them():
    items = numbered(30)
    for batch in jax.device_get(list(graphs.Batcher(graphs.Dataset(items), 7, shuffle=True))):
        expected = jraph.batch_np([items[i] for i in numbers([batch])])
        jax.tree.map(np.testing.assert_array_equal, jraph.unpad_with_graphs(batch), expected)


@pytest.mark.parametrize("kind", [list, graphs.Dataset, collections.deque])
def test_the_length_is_that_of_the_pass_under_way_or_the_next(kind):
    batcher, lengths = graphs.Batcher(kind(numbered(40, spread=0.8)), 2, shuffle=True), set()
    for _ in range(4):
        before = len(batcher)
        assert [len(batcher) for _ in batcher] == [before] * before
        lengths.add(before)
    assert len(lengths) > 1


def test_a_stream_has_no_length_and_no_place_on_the_device():
    assert len(graphs.Batcher([])) == len(list(graphs.Batcher([]))) == 0
    with pytest.raises(TypeError, match="no length"):
        len(graphs.Batcher(iter(numbered(3))))
    with pytest.raises(ValueError, match=r"Dataset\(graphs\)"):
        graphs.Batcher(iter(numbered(3)), on_device=True)


def test_a_list_that_changes_is_read_again():
    items = numbered(6)
    batcher = graphs.Batcher(items, 2)
    assert numbers(batcher) == [0, 1, 2, 3, 4, 5]
    items.reverse()
    assert numbers(batcher) == [5, 4, 3, 2, 1, 0]


@pytest.mark.parametrize("on_device", [False, True])
def test_integers_that_do_not_fit_are_refused(on_device):
    with pytest.raises(ValueError, match=r"graph 0: globals\['label'\] overflows int32"):
        list(graphs.Batcher(graphs.Dataset(map(rich, range(3))), on_device=on_device))


def test_a_set_goes_to_the_device_only_if_there_is_ample_room(monkeypatch):
    data = graphs.Dataset(numbered(5))
    for free, expected in [(10 * data.nbytes, True), (2 * data.nbytes, False)]:
        stats = {"bytes_limit": 2**30 + free, "bytes_in_use": 2**30}
        device = type("Device", (), {"memory_stats": stats.copy})
        monkeypatch.setattr(jax, "local_devices", [device].copy)
        assert feed.fits_on_device(data, None) == expected
