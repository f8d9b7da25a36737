import networkx
import numpy as np
import pytest
import scipy.sparse

from glocal_jax import graphs


def test_networkx_features_are_read_by_node():
    graph = networkx.Graph([("b", "a"), ("a", 0)])
    found = graphs.from_networkx(graph, {0: [3, 3], "a": [2, 2], "b": [1, 1]})
    assert found.nodes["features"][:, 0].tolist() == [1, 2, 3]
    with pytest.raises(ValueError, match="no entry for node 0"):
        graphs.from_networkx(graph, {"a": 1, "b": 2})


def test_integer_features_stay_integers():
    found = graphs.from_networkx(networkx.Graph([(0, 1)]), {0: 16777217, 1: 2})
    assert found.nodes["features"].tolist() == [[16777217], [2]]


@pytest.mark.parametrize("nodes", [[2, 0, 1], ["c", "a", "b"], [(1, 1), (0, 0), (0, 1)]])
def test_a_table_is_aligned_by_its_index(nodes):
    pandas = pytest.importorskip("pandas")
    graph = networkx.path_graph(nodes)
    table = pandas.DataFrame({"a": [0.0, 1, 2], "b": [True, False, True]}, index=sorted(nodes))

    def features(table, graph=graph):
        return graphs.from_networkx(graph, table).nodes["features"].tolist()

    assert features(table) == [[2, 1], [0, 1], [1, 0]]
    assert features(table["a"]) == features(table["a"].astype("Int64")) == [[2], [0], [1]]
    assert features(table["a"].map(lambda a: np.array([a, -a]))) == [[2, -2], [0, 0], [1, -1]]
    assert features(table["a"], networkx.path_graph(nodes[:2])) == [[2], [0]]
    with pytest.raises(ValueError, match="no rows for node"):
        features(table[1:])
    with pytest.raises(ValueError, match="2 rows for node"):
        features(pandas.concat([table, table]))
    for column in (["x", "y", "z"], pandas.array([1, None, 2], "Int64")):
        with pytest.raises(ValueError, match="a row of numbers for each node"):
            features(table.assign(c=column))


def test_a_table_that_only_numbers_its_rows_is_taken_in_order_unless_the_nodes_are_numbers():
    table = pytest.importorskip("pandas").Series([5, 6, 7])
    found = graphs.from_networkx(networkx.path_graph("cab"), table)
    assert found.nodes["features"].tolist() == [[5], [6], [7]]
    for nodes in ([3, 1, 2], "201"):
        with pytest.raises(ValueError, match="no rows for node"):
            graphs.from_networkx(networkx.path_graph(nodes), table)


def test_a_matrix_takes_a_table_unless_its_index_gives_another_order():
    pandas = pytest.importorskip("pandas")
    matrix = scipy.sparse.eye(3)
    for index in ([0, 1, 2], ["c", "a", "b"]):
        found = graphs.from_scipy(matrix, pandas.Series([5, 6, 7], index))
        assert found.nodes["features"].tolist() == [[5], [6], [7]]
    with pytest.raises(ValueError, match="sort_index"):
        graphs.from_scipy(matrix, pandas.Series([5, 6, 7], [2, 0, 1]))
