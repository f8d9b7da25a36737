import jraph
import numpy as np
import pytest

from glocal_jax import graphs
from tests.pyg import pyg, torch

Data, equal = pyg.data.Data, np.testing.assert_array_equal


def chain(n, **more):
    index = torch.stack([torch.arange(n - 1), torch.arange(1, n)])
    return Data(torch.rand(n, 2), index, torch.arange(n - 1.0)[:, None] + 10 * n, **more)


def test_every_numeric_attribute_is_kept():
    mask, pos = torch.tensor([True, False, True, True]), torch.rand(4, 3)
    more = {"edge_type": torch.tensor([2, 0, 1]), "edge_weight": torch.ones(3), "weight": 7.5}
    data = chain(4, y=torch.tensor([3, 1, 0, 2]), train_mask=mask, pos=pos, smiles="CCCC", **more)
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


def test_a_vector_of_float_attributes_is_also_the_weights_and_leaves_beta_alone():
    plain, data = chain(4), chain(4)
    data.edge_attr = torch.tensor([0.5, 2, 3])
    for graph in (graphs.from_pyg(data), graphs.from_pyg([data, data])[1]):
        equal(graph.edges["weight"], [0.5, 2, 3])
        np.testing.assert_allclose(graph.nodes["beta"], graphs.from_pyg(plain).nodes["beta"], 1e-6)
    data.edge_weight = torch.ones(3)
    equal(graphs.from_pyg(data).edges["weight"], [1, 1, 1])


@pytest.mark.parametrize("n", [1, 2, 5])
def test_lambda_max_belongs_to_the_graph_whatever_its_size(n):
    equal(graphs.from_pyg(chain(n, lambda_max=1.5)).globals["lambda_max"], [1.5])
