import jax
import jax.numpy as jnp
import numpy as np
import pytest

from glocal_jax.graphs import Edges
from tests.oracles import random_graph


@pytest.mark.parametrize("dtype", [np.int64, np.uint64])
def test_an_index_that_does_not_fit_32_bits_stays_absent(dtype):
    senders = np.array([1, 2**32 + 1, 2**31, 2**40], dtype)
    assert Edges(senders, [0] * 4, 3).present().tolist() == [True, False, False, False]
    with jax.enable_x64():
        assert Edges(jnp.asarray(senders), [0] * 4, 3).in_degrees().tolist() == [1, 0, 0]


def test_a_negative_index_is_absent_and_wraps_round_to_no_node():
    edges = Edges([0, -1, 1 - 2**32, 0], [-1, 1, 1, 1], n_sender=2)
    assert edges.in_degrees().tolist() == [0, 1]


def test_empty_lists_are_no_edges():
    edges = Edges([], [], 2)
    assert (edges.senders.dtype, edges.n_edge) == (jnp.int32, 0)
    assert edges.in_degrees().tolist() == [0, 0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([0, 1], [0], 2), r"one length, not of shapes \(2,\) and \(1,\)"),
        (([[0, 1], [1, 0]], [0, 1], 2), r"senders must be a vector, not of shape \(2, 2\)"),
        (([0], [0.5], 2), "receivers must be integers, not float64"),
        (([True], [0], 2), "senders must be integers, not bool"),
        (([0], [0], -1), "n_sender must be at least 0"),
        (([0], [0], 2, 2**31), "n_receiver must be at least 0 and below"),
        (([0], [0], 2.0), "n_sender must be an integer"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        Edges(*arguments)


def test_a_traced_count_is_explained():
    with pytest.raises(ValueError, match=r"known under jit, such as x.shape\[0\]"):
        jax.jit(lambda n: Edges([0], [0], n))(2)
    with pytest.raises(ValueError, match="no node arrays"):
        jax.jit(Edges.of)(random_graph()._replace(nodes=None))


def test_a_graph_gives_its_edges_with_or_without_node_arrays():
    graph = random_graph()
    for edges in (jax.jit(Edges.of)(graph), Edges.of(graph._replace(nodes=None))):
        assert (edges.n_sender, edges.n_receiver, edges.n_node.tolist()) == (23, 23, [23])
        np.testing.assert_array_equal(edges.senders, graph.senders)
    assert Edges.of(graph._replace(senders=None, receivers=None)).n_edge == 0


def test_loops_are_added_for_the_nodes_that_are_on_both_sides():
    edges = Edges([0, 2, 1], [0, 1, 0], n_sender=3, n_receiver=2).with_self_loops()
    pairs = np.stack([edges.senders, edges.receivers], axis=1)[np.asarray(edges.present())]
    assert pairs.tolist() == [[2, 1], [1, 0], [0, 0], [1, 1]]
