"""GraphNorm: each feature, normalised over each graph's own nodes."""

import jax
import jax.numpy as jnp
from flax import nnx
from jax.typing import DTypeLike
from jaxtyping import Array, ArrayLike, PRNGKeyArray
from jraph import GraphsTuple

from glocal_jax.graphs.edges import Edges
from glocal_jax.graphs.sharding import on_any_mesh
from glocal_jax.nn.common.arrays import add_bias, as_matrix, check_width, sum_type
from glocal_jax.nn.common.graph_io import ArrayOrGraph, read_features, read_one_kind, write_result
from glocal_jax.nn.common.modules import ConstructorSignature, get_params, set_params
from glocal_jax.nn.common.parameters import Layout, Params, bias_layout, check_sizes, initialise
from glocal_jax.nn.pooling import membership


def graph_norm_layout(features: int) -> Layout:
    """Check the sizes, and give each parameter's initialiser and shape."""
    check_sizes(features=features)
    ones = jax.nn.initializers.ones, (features,)
    return {"scale": ones, "mean_scale": ones, **bias_layout(features, use_bias=True)}


def init_graph_norm(
    key: PRNGKeyArray, features: int, *, param_dtype: DTypeLike = jnp.float32
) -> dict[str, Array]:
    """Make the parameters of `graph_norm`, under the names that its modules use.

    Args:
        key: the source of the initial weights.
        features: the width of the input and of the result.
        param_dtype: the parameters' type.

    Example:
        >>> import jax
        >>> from glocal_jax.nn import functional as F
        >>> params = F.init_graph_norm(jax.random.key(0), 5)
        >>> params["scale"].shape
        (5,)
    """
    layout = graph_norm_layout(features)
    return initialise(layout, key, param_dtype)


@on_any_mesh
@jax.named_scope("GraphNorm")
def graph_norm(
    params: Params,
    x: ArrayLike | ArrayOrGraph,
    edges: Edges | None = None,
    *,
    n_node: ArrayLike | None = None,
    epsilon: float = 1e-5,
) -> ArrayOrGraph:
    """Normalise each feature over each graph's own nodes (Cai et al. 2021).

    For each feature, with means over the nodes of i's own graph:

        c_i = x_i - mean_scale · mean(x)
        out_i = scale · c_i / sqrt(mean(c²) + ε) + bias

    It keeps no running statistics, and padding and the batch's other graphs change nothing.

    Args:
        params: the parameters by name, as `init_graph_norm` gives them.
        x: [node, feature], or a GraphsTuple.
        edges: only the sizes of its graphs are read, which `Edges.of(batch)` keeps.
        n_node: [graph], those sizes themselves. With neither, all nodes are one graph.
        epsilon: the ε that keeps the divisor above 0.

    Returns:
        An array like `x`; for a graph, the graph with those features.

    Example:
        >>> import jax, jax.numpy as jnp
        >>> from glocal_jax import graphs
        >>> from glocal_jax.nn import functional as F
        >>> x, edges = jnp.ones((3, 5)), graphs.Edges([0, 1, 2], [1, 2, 0], 3)
        >>> params = F.init_graph_norm(jax.random.key(0), 5)
        >>> F.graph_norm(params, x, edges).shape
        (3, 5)
    """
    if edges is None:
        features = as_matrix(read_features(x))
        own_sizes = x.n_node if isinstance(x, GraphsTuple) else None
    else:
        features, edges = read_one_kind(x, edges, None)
        own_sizes = edges.n_node
    check_width(features, params["scale"].shape[0])
    graphs, sizes = membership(own_sizes if n_node is None else n_node, features.shape[0])

    rows = features.astype(sum_type(features.dtype))
    scale, mean_scale = (jnp.asarray(params[n], rows.dtype) for n in ("scale", "mean_scale"))
    mean = graphs.sum(rows) / sizes.clip(1)
    centred = rows - graphs.take(mean * mean_scale[None])
    variance = graphs.sum(centred**2) / sizes.clip(1)
    out = centred * graphs.take(jax.lax.rsqrt(variance + epsilon) * scale[None])
    return write_result(x, add_bias(out, params.get("bias")).astype(features.dtype))


class GraphNorm(nnx.Module):
    """Normalise each feature over each graph's own nodes (Cai et al. 2021).

    For each feature, with means over the nodes of i's own graph:

        c_i = x_i - mean_scale · mean(x)
        out_i = scale · c_i / sqrt(mean(c²) + ε) + bias

    It keeps no running statistics, and padding and the batch's other graphs change nothing.

    Args:
        features: the width of the input and of the result.
        epsilon: the ε that keeps the divisor above 0.
        rngs: the source of the initial weights.
        param_dtype: the parameters' type.

    Example:
        >>> import jax.numpy as jnp
        >>> from flax import nnx
        >>> from glocal_jax import graphs, nn
        >>> x, edges = jnp.ones((3, 5)), graphs.Edges([0, 1, 2], [1, 2, 0], 3)
        >>> layer = nn.GraphNorm(5, rngs=nnx.Rngs(0))
        >>> layer(x, edges).shape
        (3, 5)
    """

    __signature__ = ConstructorSignature()

    scale: nnx.Param[Array]
    mean_scale: nnx.Param[Array]
    bias: nnx.Param[Array]

    def __init__(
        self,
        features: int,
        *,
        param_dtype: DTypeLike = jnp.float32,
        epsilon: float = 1e-5,
        rngs: nnx.Rngs,
    ) -> None:
        self.features = features
        self.param_dtype = param_dtype
        self.epsilon = epsilon
        params = init_graph_norm(rngs.params(), features, param_dtype=param_dtype)
        set_params(self, params)

    def __call__(
        self,
        x: ArrayLike | ArrayOrGraph,
        edges: Edges | None = None,
        *,
        n_node: ArrayLike | None = None,
    ) -> ArrayOrGraph:
        """Normalise each graph by its own statistics.

        Args:
            x: [node, feature], or a GraphsTuple.
            edges: only the sizes of its graphs are read, which `Edges.of(batch)` keeps.
            n_node: [graph], those sizes themselves. With neither, all nodes are one graph.

        Returns:
            An array like `x`; for a graph, the graph with those features.
        """
        return graph_norm(get_params(self), x, edges, n_node=n_node, epsilon=self.epsilon)
