import networkx
import pytest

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
