import collections
import json
import shutil
import subprocess
import sys
import tracemalloc
from pathlib import Path

import flax.struct
import jax
import jax.numpy as jnp
import jraph
import numpy as np
import pytest

from glocal_jax import InputError, graphs
from glocal_jax.graphs.data import columns, dataset, dataset_files
from glocal_jax.storage import folders
from tests.oracles import graph_from, random_graph

STORED = Path(__file__).parents[2] / "stored"

Pair = collections.namedtuple("Pair", "left right")


@flax.struct.dataclass
class Atoms:
    position: np.ndarray
    charge: np.ndarray


def rich(number):
    """Every kind of container and of number. Graph 0 has no nodes, and graph 1 no edges."""
    n, e = number, 2 * number * (number > 1)
    random = np.random.default_rng(number)
    graph = graph_from(n, *random.integers(max(n, 1), size=(2, e)))
    return graph._replace(
        nodes={"x": [random.normal(size=(n, 2, 3)), None], "flag": (np.arange(n) > 2,), "no": {}},
        edges={3: np.arange(e).astype(jnp.bfloat16), 1: np.zeros((e, 0), np.int8)},
        globals={"label": np.array([2**40 + number])},
    )


def assert_same(actual, expected):
    jax.tree.map(lambda a, e: np.testing.assert_array_equal(a, e, strict=True), actual, expected)


@pytest.fixture
def folder(tmp_path):
    graphs.Dataset(map(rich, range(6))).save(tmp_path / "set [1]")
    return tmp_path / "set [1]"


@pytest.fixture
def small_buffers(monkeypatch):
    monkeypatch.setattr(columns, "_IN_MEMORY", 100)
    monkeypatch.setattr(columns, "_BLOCK", 1 << 16)
    monkeypatch.setattr(dataset, "_CHUNK_EXAMPLES", 2)


def test_graphs_come_back_whole(folder):
    for data in (graphs.Dataset(map(rich, range(6))), graphs.Dataset.load(folder)):
        assert len(data) == 6
        assert_same(list(data), list(map(rich, range(6))))
        assert_same(data[-2], rich(4))
        assert_same(list(data[4:]), [rich(4), rich(5)])
        assert_same(list(data[np.array([3, 0])]), [rich(3), rich(0)])
        assert_same(list(data[np.arange(6) == 2]), [rich(2)])
        with pytest.raises(IndexError, match="no graph 6 among 6"):
            data[6]
        with pytest.raises(ValueError, match="read-only"):
            data[3].senders[0] = 0


def test_an_item_may_be_a_batch_or_several_graphs():
    both = graphs.batch([random_graph(3, 4), random_graph(5, 2)])
    items = [Pair(random_graph(2, 1), both), Pair(both, random_graph(4, 0))]
    assert_same(list(graphs.Dataset(items)), items)


def test_classes_come_back_as_records_or_as_they_were(tmp_path):
    graph = random_graph(3)._replace(nodes=Atoms(np.ones((3, 2)), np.arange(3)))
    graphs.Dataset([Pair(graph, graph)]).save(tmp_path / "set")
    assert graphs.Dataset.load(tmp_path / "set")[0].right.nodes.charge.tolist() == [0, 1, 2]
    like = Pair(graph, graph)
    assert_same(graphs.Dataset.load(tmp_path / "set", like=like)[0], like)
    with pytest.raises(InputError, match="other fields"):
        graphs.Dataset.load(tmp_path / "set", like=graph)


def test_a_set_is_written_with_little_of_it_in_memory(small_buffers, tmp_path):
    tracemalloc.start()
    graphs.Dataset(random_graph(100, 10, 250, seed) for seed in range(200)).save(tmp_path / "set")
    data = graphs.Dataset.load(tmp_path / "set")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < data.nbytes / 10
    assert_same(data[123], random_graph(100, 10, 250, 123))


def test_a_later_graph_may_widen_a_type(small_buffers):
    values = [np.zeros(0), *[np.arange(40, dtype=np.int16)] * 4, np.full(3, 0.5, np.float32)]
    data = graphs.Dataset(graph_from(len(v), [], [])._replace(nodes=v) for v in values)
    assert_same([graph.nodes for graph in data], [v.astype(np.float32) for v in values])


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (graph_from(3, [0], [3]), r"graph 5: receivers\[0\] is 3"),
        (random_graph(features=4), r"graph 5: nodes\['features'\] has shape \(23, 4\)"),
        (random_graph()._replace(globals=np.ones(1)), "graph 5: its globals hold other fields"),
        (random_graph()._replace(n_node=23), "graph 5: n_node must be a vector"),
        ((random_graph(), random_graph()), "graph 5: it is not made up"),
    ],
)
def test_a_bad_graph_is_named_by_its_place(bad, message, small_buffers):
    with pytest.raises(ValueError, match=message):
        graphs.Dataset([random_graph()] * 5 + [bad])


def test_slips_are_explained():
    for given, message in [
        ([], "at least one graph"),
        (random_graph(), r"write Dataset\(\[graph\]\)"),
        ("folder", "Dataset.load"),
        ([random_graph()._replace(globals=np.array(["a"]))], "must hold numbers"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            graphs.Dataset(given)


def test_any_damage_to_any_file_is_found(folder):
    for path in sorted(folder.iterdir()):
        whole = path.read_bytes()
        for damaged in (whole[:-2], bytes([whole[0] ^ 1]) + whole[1:]) if whole else ():
            path.write_bytes(damaged)
            with pytest.raises(InputError, match=f"damaged.*{path.name}|{path.name}: damaged"):
                graphs.Dataset.load(folder)
        path.unlink()
        with pytest.raises(InputError, match=path.name):
            graphs.Dataset.load(folder, verify=False)
        path.write_bytes(whole)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda h: h.update(format=dataset_files.FORMAT + 1), "upgrade glocal_jax"),
        (lambda h: h.update(kind="papers"), "holds a 'papers'"),
        (lambda h: h["arrays"][-1].update(type="object"), "damaged.*not numbers"),
        (lambda h: h["arrays"][-2].update(shape=[3, 2]), "damaged: its offsets"),
        (lambda h: h["arrays"].pop(), "damaged"),
        (lambda h: h["metadata"].update(tree=["set", [], []]), "damaged.*unknown kind"),
    ],
)
def test_a_wrong_header_is_explained(folder, change, message):
    header = json.loads((folder / "glocal.json").read_text())
    change(header)
    header["crc32"] = folders.header_checksum(header)
    (folder / "glocal.json").write_text(json.dumps(header))
    with pytest.raises(InputError, match=message):
        graphs.Dataset.load(folder)


def test_a_failed_save_leaves_nothing_and_a_folder_is_never_replaced(folder, monkeypatch):
    data = graphs.Dataset.load(folder)
    with pytest.raises(InputError, match="already exists"):
        data.save(folder)
    monkeypatch.setattr(dataset_files, "byte_blocks", lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        data.save(folder.with_name("other"))
    assert list(folder.parent.iterdir()) == [folder]


def test_every_flipped_bit_of_the_header_is_found(tmp_path):
    graphs.Dataset([graph_from(2, [0], [1])._replace(nodes={"x": np.ones(2)})]).save(tmp_path)
    path = tmp_path / "glocal.json"
    whole = json.dumps(json.loads(path.read_bytes()), separators=(",", ":")).encode()
    with path.open("wb", buffering=0) as file:
        for bit in range(8 * len(whole)):
            damaged = bytearray(whole)
            damaged[bit // 8] ^= 1 << bit % 8
            file.seek(0)
            file.write(damaged)
            with pytest.raises(InputError):
                graphs.Dataset.load(tmp_path, verify=False)
    path.write_bytes(whole.replace(b",", b",\r\n"))
    assert graphs.Dataset.load(tmp_path)[0].receivers.tolist() == [1]


def test_sets_of_formats_1_and_2_open_alike_and_saving_still_writes_format_2(tmp_path):
    old = graphs.Dataset.load(STORED / "dataset1")
    assert_same(list(graphs.Dataset.load(STORED / "dataset2")), list(old))
    old.save(tmp_path)
    header = json.loads((tmp_path / "glocal.json").read_text())
    assert header == json.loads((STORED / "dataset2" / "glocal.json").read_text())
    assert header["format"] == 2
    assert graphs.Batcher(old).digest() == graphs.Batcher(list(old)).digest()
    assert graphs.Batcher(old).matches("8fef2c18eb621d55")  # as release fe2c322 gave it


def test_a_header_of_format_1_may_not_make_every_edge_a_loop(tmp_path):
    folder = shutil.copytree(STORED / "dataset1", tmp_path / "set")
    header = json.loads((folder / "glocal.json").read_text())
    _, fields, children = header["metadata"]["tree"]
    children[fields.index("receivers")] ^= 1
    (folder / "glocal.json").write_text(json.dumps(header))
    with pytest.raises(InputError, match="damaged: its tree does not name each array once"):
        graphs.Dataset.load(folder)


@pytest.mark.slow
def test_the_next_save_removes_the_draft_of_a_killed_one(tmp_path):
    program = """
import os, sys
from glocal_jax import graphs
from glocal_jax.storage import folders
folders.write_header = lambda *_: os._exit(9)
graphs.Dataset.load(sys.argv[1]).save(sys.argv[2])
"""
    command = [sys.executable, "-c", program, STORED / "dataset2", tmp_path / "set"]
    assert subprocess.run(command, check=False).returncode == 9
    (draft,) = tmp_path.iterdir()
    assert draft.name.startswith(".set.")
    graphs.Dataset.load(STORED / "dataset2").save(tmp_path / "set")
    assert list(tmp_path.iterdir()) == [tmp_path / "set"]


def test_any_vector_chooses_a_set_of_graphs():
    torch = pytest.importorskip("torch")
    one = np.array([1])
    data = graphs.Dataset(
        jraph.GraphsTuple(None, None, None, None, one * number, one, None) for number in range(6)
    )
    for make in (torch.tensor, jax.numpy.array, list, tuple):
        assert [graph.globals.item() for graph in data[make([3])]] == [3]
        assert [graph.globals.item() for graph in data[make([False] * 5 + [True])]] == [5]
        with pytest.raises(IndexError, match="seems to be a mask"):
            data[make([0, 1] * 3)]
    assert data[torch.tensor(3)].globals.item() == 3
