import jax
import jraph
import numpy as np
import pytest

from glocal_jax import graphs
from tests.pyg import pyg, torch

Batch = pyg.data.Batch.from_data_list
Data, equal = pyg.data.Data, np.testing.assert_array_equal


def chain(n, **more):
    index = torch.stack([torch.arange(n - 1), torch.arange(1, n)])
    return Data(torch.rand(n, 2), index, torch.arange(n - 1.0)[:, None] + 10 * n, **more)


def test_every_numeric_attribute_is_kept():
    mask, pos = torch.tensor([True, False, True, True]), torch.rand(4, 3)
    more = {"edge_type": torch.tensor([2, 0, 1]), "edge_weight": torch.ones(3), "weight": 7.5}
    data = chain(4, y=torch.tensor([3, 1, 0, 2]), train_mask=mask, pos=pos, **more)
    graph = graphs.from_pyg(data)
    assert set(graph.nodes) == {"features", "beta", "label", "train_mask", "pos"}
    assert set(graph.edges) == {"features", "weight", "edge_type"}
    equal(graph.nodes["label"], [3, 1, 0, 2])
    equal(graph.nodes["train_mask"], mask.numpy(), strict=True)
    equal(graph.edges["features"], data.edge_attr.numpy())
    equal(graph.globals["pyg_weight"], [7.5])


@pytest.mark.parametrize(
    ("y", "expected"),
    [(torch.tensor(2), [2]), (2, [2]), (torch.ones(1, 3), [[1] * 3]), (torch.ones(7), [[1] * 7])],
)
def test_a_graph_s_label_goes_to_the_globals(y, expected):
    equal(graphs.from_pyg(chain(4, y=y)).globals["label"], expected)


@pytest.mark.filterwarnings("ignore:Sparse")
@pytest.mark.parametrize("layout", [torch.sparse_coo, torch.sparse_csr])
def test_a_sparse_adjacency_gives_its_edges(layout):
    data = chain(4, edge_weight=torch.tensor([1.0, 2, 3]))
    sparse = pyg.transforms.ToSparseTensor(layout=layout)(data.clone())
    assert sparse.edge_index is None
    found, expected = graphs.from_pyg(sparse), graphs.from_pyg(data)
    equal([found.senders, found.receivers], [[0, 1, 2], [1, 2, 3]])
    for name in ("weight", "features"):
        equal(found.edges[name], expected.edges[name])


def test_a_batch_s_edges_are_grouped_by_graph_with_their_features():
    parts = [chain(n, y=torch.tensor([n])) for n in (3, 1, 4)]
    batch = pyg.data.Batch.from_data_list(parts)
    order = [2, 0, 3, 1, 4]
    batch.edge_index, batch.edge_attr = batch.edge_index[:, order], batch.edge_attr[order]
    found = graphs.from_pyg(batch)
    equal([found.n_node, found.n_edge, found.globals["label"]], [[3, 1, 4], [2, 0, 3], [3, 1, 4]])
    for own, alone in zip(jraph.unbatch_np(found), map(graphs.from_pyg, parts), strict=True):
        equal(own.senders, alone.senders)
        equal(own.edges["features"], alone.edges["features"])
        np.testing.assert_allclose(own.nodes["beta"], alone.nodes["beta"], rtol=1e-6)


@pytest.mark.parametrize(
    ("label", "field"),
    [
        (lambda n: torch.ones(1), "globals"),
        (torch.ones, "nodes"),
        (lambda n: torch.ones(3), "globals"),
    ],
)
def test_a_data_set_s_labels_all_go_to_one_place(label, field):
    source = pyg.data.InMemoryDataset()
    source.data, source.slices = source.collate([chain(n, y=label(n)) for n in (1, 3, 5)])
    dataset = graphs.from_pyg(source)
    assert isinstance(dataset, graphs.Dataset)
    assert [getattr(g, field)["label"].size for g in dataset] == [len(d.y) for d in source]
    alone = graphs.from_pyg(source[2])
    np.testing.assert_allclose(dataset[2].nodes["beta"], alone.nodes["beta"], rtol=1e-6)


def test_what_cannot_be_kept_is_named():
    with pytest.warns(UserWarning, match="face is left out"):
        graphs.batch([graphs.from_pyg(chain(n, face=torch.zeros(3, n))) for n in (3, 6)])
    for value in ("CCC", ["a", "b", "c"], [[1], [2, 3], []], {"a": 1}):
        with pytest.warns(UserWarning, match="other is left out"):
            graphs.from_pyg(chain(3, other=value))
    with pytest.warns(UserWarning, match="edge_type is left out: it has shape"):
        graphs.from_pyg(chain(3, edge_type=torch.zeros(3)))
    with pytest.raises(ValueError, match="edge_weight cannot be kept: it needs one number"):
        graphs.from_pyg(chain(3, edge_weight=torch.zeros(2, 2)))
    with pytest.raises(ValueError, match="x cannot be kept: some graphs lack it"):
        graphs.from_pyg([Data(torch.zeros(2, 1)), Data(num_nodes=2)])
    with pytest.raises(ValueError, match="y cannot be kept"):
        graphs.from_pyg([chain(n, y=torch.zeros(n + 1)) for n in (5, 6)])
    with pytest.raises(TypeError, match="to_homogeneous"):
        graphs.from_pyg(pyg.data.HeteroData())
    with pytest.raises(ValueError, match="4294967297, out of range"):
        graphs.from_pyg(Data(torch.ones(2, 1), torch.tensor([[0], [2**32 + 1]])))


def test_integer_features_stay_integers_through_a_data_set_and_a_batch():
    data = chain(3)
    data.x, data.edge_attr = torch.tensor([[16777217], [0], [5]]), torch.tensor([2, 0])
    for graph in (graphs.from_pyg(data), graphs.batch(list(graphs.from_pyg([data, data])))):
        assert graph.nodes["features"].dtype.kind == graph.edges["features"].dtype.kind == "i"
        equal(graph.nodes["features"][:3, 0], [16777217, 0, 5])
        assert "weight" not in graph.edges


@pytest.mark.parametrize("shape", [(3,), (3, 1)])
def test_one_float_attribute_is_also_the_weights_and_leaves_beta_alone(shape):
    plain, data = chain(4), chain(4)
    data.edge_attr = torch.tensor([0.5, 2, 3]).reshape(shape)
    for graph in (graphs.from_pyg(data), graphs.from_pyg([data, data])[1]):
        equal(graph.edges["weight"], [0.5, 2, 3])
        np.testing.assert_allclose(graph.nodes["beta"], graphs.from_pyg(plain).nodes["beta"], 1e-6)
    data.edge_weight = torch.ones(shape)
    equal(graphs.from_pyg(data).edges["weight"], [1, 1, 1])


@pytest.mark.parametrize("n", [1, 2, 5])
def test_lambda_max_belongs_to_the_graph_whatever_its_size(n):
    equal(graphs.from_pyg(chain(n, lambda_max=1.5)).globals["lambda_max"], [1.5])


def assert_alike(found, expected):
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, 1e-6), found, expected)


@pytest.mark.filterwarnings("ignore:Unable to accurately infer")
@pytest.mark.parametrize("form", [torch.Tensor.numpy, torch.Tensor.tolist])
@pytest.mark.parametrize("names", [["x"], ["edge_index"], ["y", "edge_weight", "pos"], None])
def test_arrays_and_lists_are_converted_as_tensors_are(form, names):
    def part(n):  # its last node has no edges, so the edges do not tell its size
        data = chain(n, y=torch.tensor([n]), edge_weight=torch.rand(n - 1))
        data.x, data.pos = torch.rand(n + 1, 2), torch.rand(n + 1, 3)
        return data

    parts = [part(n) for n in (3, 1, 4)]
    others = [Data(**{k: form(v) if k in (names or [k]) else v for k, v in data}) for data in parts]
    assert_alike(graphs.from_pyg(others[0]), graphs.from_pyg(parts[0]))
    assert_alike(graphs.from_pyg(Batch(others)), graphs.from_pyg(Batch(parts)))
    assert_alike(list(graphs.from_pyg(others)), list(graphs.from_pyg(parts)))


def test_a_batch_s_own_record_of_its_graphs_decides_where_totals_coincide():
    found = graphs.from_pyg(Batch([chain(n, y=torch.ones(3)) for n in (2, 4)]))
    assert found.globals["label"].shape == (2, 3) and "label" not in found.nodes
    uneven = Batch([chain(n, rings=torch.ones(6 - n)) for n in (2, 4)])
    with pytest.warns(UserWarning, match="rings is left out"):
        graphs.from_pyg(uneven)


def test_what_pyg_declares_goes_before_a_length():
    class Declaring(Data):
        def __cat_dim__(self, key, *others):
            return {"y": None, "series": 1}.get(key, super().__cat_dim__(key, *others))

    data = Declaring(**chain(3).to_dict(), y=torch.rand(3), series=torch.rand(2, 3))
    for graph, count in ((graphs.from_pyg(data), 1), (graphs.from_pyg(Batch([data] * 2)), 2)):
        equal(graph.globals["label"], [data.y.numpy()] * count)
        equal(graph.nodes["series"][:3], data.series.T.numpy())
    equal(graphs.from_pyg(chain(2, energy=1.5)).globals["energy"], [1.5])
    ring = torch.arange(3)
    events = graphs.from_pyg(pyg.data.TemporalData(ring, ring.roll(1), t=ring * 10))
    equal(events.edges["t"], [0, 10, 20])


@pytest.mark.parametrize("split_labels", [False, True])
def test_the_labels_of_links_stay_with_their_pairs(split_labels):
    split = pyg.transforms.RandomLinkSplit(
        add_negative_train_samples=False, split_labels=split_labels
    )
    parts = split(chain(21))
    for data in parts:
        graph = graphs.from_pyg(data)
        labels = {name: value for name, value in data if "label" in name}
        assert set(graph.globals) == set(labels) and set(graph.edges) == {"features", "weight"}
        for name, value in labels.items():
            equal(graph.globals[name][0], value.numpy())
    for several in (parts, Batch([parts[0]] * 2)):
        with pytest.raises(ValueError, match=r"edge_label_index .* one Data at a time"):
            graphs.from_pyg(several)


def test_float64_is_kept_on_the_host():
    times = torch.tensor([1.7e9 + 1, 1.7e9 + 2], dtype=torch.float64)
    data = chain(3, edge_time=times, y=times[:1])
    data.edge_attr = times
    for graph in (graphs.from_pyg(data), graphs.from_pyg([data, data])[1]):
        assert graph.edges["edge_time"].tolist() == times.tolist()
        assert graph.edges["features"][:, 0].tolist() == times.tolist()
        assert graph.globals["label"].tolist() == [1.7e9 + 1]


@pytest.mark.parametrize("nothing", [torch.tensor([]), torch.empty(0, 2), torch.empty(2, 0).long()])
def test_a_molecule_may_have_no_bonds(nothing):
    ion, other = Data(torch.rand(1, 2), nothing, torch.tensor([])), chain(3)
    other.edge_attr = torch.rand(2, 4)
    assert graphs.from_pyg(ion).n_edge.tolist() == [0]
    dataset = graphs.from_pyg([ion, other, Data(ion.x)])
    assert [graph.edges["features"].shape for graph in dataset] == [(0, 4), (2, 4), (0, 4)]
    if nothing.shape != (0, 2):  # which PyG itself cannot batch
        batch = graphs.from_pyg(Batch([ion, other]))
        equal([batch.n_edge, batch.senders, batch.receivers], [[0, 2], [1, 2], [2, 3]])


def test_a_batch_that_was_cut_or_nested_has_the_graphs_of_its_batch_vector():
    parts = [chain(n, num_nodes=n) for n in (3, 4)]
    cut = graphs.from_pyg(Batch(parts).subgraph(torch.arange(1, 6)))
    equal([cut.n_node, cut.n_edge], [[2, 3], [1, 2]])
    assert cut.globals is None
    equal(graphs.from_pyg(Batch([Batch([chain(3), chain(4)])] * 2)).n_node, [3, 4, 3, 4])


def test_a_dense_adjacency_gives_its_edges_and_their_features():
    data = chain(3)
    data.edge_attr = torch.tensor([[1.0, 2], [3, 4]])
    found = graphs.from_pyg(pyg.transforms.ToDense()(data))
    equal([found.senders, found.receivers], [[0, 1], [1, 2]])
    equal(found.edges["features"], [[1, 2], [3, 4]])
