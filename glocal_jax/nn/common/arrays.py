"""How every graph layer checks the arrays that it is given, and projects them."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike
from jaxtyping import Array, ArrayLike, Float

from glocal_jax.graphs.edges import Edges
from glocal_jax.nn.common.parameters import InFeatures

Features = ArrayLike | tuple[ArrayLike, ArrayLike]  # of all nodes, or of senders and of receivers


class Nodes(NamedTuple):
    """The features at each end of the edges. Unless the input was a pair, they are one array."""

    senders: Float[Array, "sender feature"]
    receivers: Float[Array, "receiver feature"]

    @property
    def bipartite(self) -> bool:
        return self.senders is not self.receivers

    @property
    def dtype(self) -> jnp.dtype:
        return jnp.result_type(self.senders, self.receivers)

    @property
    def in_features(self) -> InFeatures:
        widths = self.senders.shape[1], self.receivers.shape[1]
        return widths[0] if widths[0] == widths[1] else widths


def as_floats(x: ArrayLike, dtype: DTypeLike | None = None) -> Array:
    array = jnp.asarray(x, dtype)
    return array if jnp.issubdtype(array.dtype, jnp.floating) else array.astype(jnp.float32)


def sum_type(dtype: DTypeLike) -> jnp.dtype:
    """Give the type to sum in: float32, or float64 for float64."""
    return jnp.promote_types(dtype, jnp.float32)


def as_matrix(x: Features, dtype: DTypeLike | None = None) -> Float[Array, "node feature"]:
    if isinstance(x, tuple):
        raise ValueError("x must be one array, not a pair: this layer is not bipartite")
    if x is None:
        raise ValueError("x must be a [node, feature] array; for nodes with none, pass zeros")
    matrix = as_floats(x, dtype)
    if matrix.ndim != 2:
        raise ValueError(f"x must be a [node, feature] array, not of shape {matrix.shape}")
    return matrix


def check_is_edges(edges: object) -> None:
    if not isinstance(edges, Edges):
        raise TypeError(
            f"edges must be a graphs.Edges, not {type(edges).__name__}: use "
            "graphs.Edges(senders, receivers, n_node) or graphs.Edges.of(graph)"
        )


def as_nodes(x: Features, edges: Edges, dtype: DTypeLike | None) -> Nodes:
    """Check that the features have a row for each sender and for each receiver."""
    check_is_edges(edges)
    if isinstance(x, tuple):
        x_sender, x_receiver = x
        nodes = Nodes(as_matrix(x_sender, dtype), as_matrix(x_receiver, dtype))
    else:
        matrix = as_matrix(x, dtype)
        nodes = Nodes(matrix, matrix)
    rows = nodes.senders.shape[0], nodes.receivers.shape[0]
    if rows != (edges.n_sender, edges.n_receiver):
        found = f"{rows[0]} and {rows[1]}" if nodes.bipartite else rows[0]
        needs_pair = not nodes.bipartite and edges.n_sender != edges.n_receiver
        advice = "; a bipartite layer takes (x_sender, x_receiver)" if needs_pair else ""
        raise ValueError(
            f"the edges have {edges.n_sender} senders and {edges.n_receiver} receivers, "
            f"and x has {found} rows{advice}"
        )
    return nodes


def as_one_kind(x: Features, edges: Edges, dtype: DTypeLike | None) -> Float[Array, "node feature"]:
    """Do the same for a layer whose senders and receivers are the same nodes."""
    return as_nodes(as_matrix(x), edges, dtype).senders


def as_edge_features(
    features: ArrayLike | None, edges: Edges, width: int, dtype: DTypeLike
) -> Float[Array, "edge feature"]:
    """Take a vector as one feature. Absent edges get zeros, so that no NaN there can spread."""
    wanted = edges.n_edge, width
    if edges.n_edge == 0:
        return jnp.zeros(wanted, dtype)
    shape = None if features is None else np.shape(features)
    if shape != wanted and not (width == 1 and shape == wanted[:1]):
        found = "there are none" if shape is None else f"they have shape {shape}"
        raise ValueError(
            'the layer takes edge features, so edge_features or graph.edges["features"] must have '
            f"shape {wanted}, and {found}"
        )
    return jnp.where(edges.present()[:, None], jnp.asarray(features, dtype).reshape(wanted), 0)


def as_beta(beta: ArrayLike | None, n_sender: int, dtype: DTypeLike) -> Float[Array, " sender"]:
    if beta is None:
        raise ValueError(
            'this layer needs β: pass beta=, or set nodes["beta"] = graphs.textrank(graph)'
        )
    beta = jnp.asarray(beta, sum_type(dtype))
    if beta.shape not in ((n_sender,), (n_sender, 1)):
        raise ValueError(f"β needs one number for each of {n_sender} nodes, not shape {beta.shape}")
    return beta.reshape(n_sender)


def check_width(x: Array, width: int) -> None:
    if x.shape[1] != width:
        raise ValueError(f"the layer takes {width} features, not {x.shape[1]}")


def project(x: Array, kernel: Array, bias: Array | None = None) -> Float[Array, "row out"]:
    """Multiply in the features' type, and sum in float32 or wider."""
    check_width(x, kernel.shape[0])
    kernel = jnp.asarray(kernel, x.dtype)
    return add_bias(jnp.matmul(x, kernel, preferred_element_type=sum_type(x.dtype)), bias)


def add_bias(rows: Array, bias: Array | None) -> Array:
    return rows if bias is None else rows + jnp.asarray(bias, rows.dtype)[None]
