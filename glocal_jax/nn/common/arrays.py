"""Check the arrays that a graph layer is given, and project them."""

from typing import NamedTuple, TypeAlias

import jax.numpy as jnp
import numpy as np
from flax.typing import PrecisionLike
from jax.typing import DTypeLike
from jaxtyping import Array, ArrayLike, Float

from glocal_jax.graphs.edges import Edges
from glocal_jax.nn.common.parameters import InFeatures

# The features of all nodes, or a pair: those of the senders and those of the receivers.
Features: TypeAlias = ArrayLike | tuple[ArrayLike, ArrayLike]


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


def as_nodes(x: Features, dtype: DTypeLike | None = None) -> Nodes:
    x_sender, x_receiver = x if isinstance(x, tuple) else (x, x)
    senders = as_matrix(x_sender, dtype)
    return Nodes(senders, senders if x_receiver is x_sender else as_matrix(x_receiver, dtype))


def checked_edges(edges: object) -> Edges:
    if not isinstance(edges, Edges):
        raise TypeError(
            f"edges must be a graphs.Edges, not {type(edges).__name__}: use "
            "graphs.Edges(senders, receivers, n_node) or graphs.Edges.of(graph)"
        )
    return edges


def check_rows(nodes: Nodes, edges: Edges) -> None:
    """Check that the features have a row for each sender and for each receiver."""
    rows = nodes.senders.shape[0], nodes.receivers.shape[0]
    if rows != (edges.n_sender, edges.n_receiver):
        found = f"{rows[0]} and {rows[1]}" if nodes.bipartite else rows[0]
        needs_pair = not nodes.bipartite and edges.n_sender != edges.n_receiver
        advice = "; a bipartite layer takes (x_sender, x_receiver)" if needs_pair else ""
        raise ValueError(
            f"the edges have {edges.n_sender} senders and {edges.n_receiver} receivers, "
            f"and x has {found} rows{advice}"
        )


def as_edge_features(
    features: ArrayLike | None, edges: Edges, width: int, dtype: DTypeLike
) -> Float[Array, "edge feature"]:
    """Check that each edge has `width` features. A vector counts as one feature."""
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
    return jnp.asarray(features, dtype).reshape(wanted)


def zero_absent(edges: Edges, rows: Float[Array, "edge feature"]) -> Float[Array, "edge feature"]:
    """Clear the rows of absent edges, so that a NaN there cannot reach a kernel's gradient."""
    return jnp.where(edges.present()[:, None], rows, 0)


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


def project(
    x: Array, kernel: Array, bias: Array | None = None, *, precision: PrecisionLike
) -> Float[Array, "row out"]:
    """Give `x @ kernel + bias`, multiplied in the features' type and summed in float32 or wider."""
    check_width(x, kernel.shape[0])
    kernel = jnp.asarray(kernel, x.dtype)
    product = jnp.matmul(x, kernel, precision=precision, preferred_element_type=sum_type(x.dtype))
    return add_bias(product, bias)


def add_bias(rows: Array, bias: Array | None) -> Array:
    return rows if bias is None else rows + jnp.asarray(bias, rows.dtype)[None]
