import jax
import jraph
import numpy as np
import pytest

from glocal_jax import graphs
from glocal_jax.graphs.fields import check_graphs, edge_weights
from tests.graphs.test_odd_input import tiny


def stacked(graph):
    return jax.tree.map(lambda array: np.stack([array] * 4), graph)


@pytest.mark.parametrize("nodes", [None, np.ones(3), {"features": np.ones((3, 8))}])
@pytest.mark.parametrize(
    "form", [lambda g: g, lambda g: (1, {"g": g}), jax.device_put, stacked], ids=range(4)
)
def test_a_graph_numbered_from_one_is_found_in_any_batch(nodes, form):
    good = tiny(0, nodes=nodes, senders=np.array([2]))
    check_graphs(form(good))
    check_graphs(form(graphs.batch([good])))
    check_graphs(form(jraph.pad_with_graphs(good, 4, 3)))
    with pytest.raises(ValueError, match=r"batch 7: senders\[0\] is 3, .* numbered from 0"):
        check_graphs(form(good._replace(senders=good.senders + 1)), "batch 7")


@pytest.mark.parametrize("edges", [np.full((1, 1), 2.0), {"weight": np.full((1, 1), 2.0)}])
def test_weights_may_be_a_column(edges):
    assert edge_weights(tiny(0, edges=edges)).tolist() == [2]
