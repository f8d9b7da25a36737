"""The graph isomorphism network: a node's own features and its neighbours' sum, through an MLP."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from flax import nnx
from jax.typing import DTypeLike
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray

from glocal_jax import ops
from glocal_jax.graphs.edges import Edges
from glocal_jax.graphs.sharding import on_any_mesh
from glocal_jax.nn.common.arrays import Features, Nodes, sum_type
from glocal_jax.nn.common.batch_norm import apply_mlp, mask_finder
from glocal_jax.nn.common.graph_io import ArrayOrGraph, read_inputs, write_result
from glocal_jax.nn.common.modules import ConstructorSignature, get_params, set_params
from glocal_jax.nn.common.parameters import (
    InFeatures,
    Layout,
    Params,
    Reduction,
    check_reduction,
    initialise,
    is_pair,
)


def gin_layout(*, eps: float, train_eps: bool) -> Layout:
    """Give ε's initialiser and shape."""
    return {"epsilon": (jax.nn.initializers.constant(eps), ())} if train_eps else {}


def init_gin(
    key: PRNGKeyArray,
    in_features: InFeatures,
    *,
    eps: float = 0.0,
    train_eps: bool = False,
    param_dtype: DTypeLike = jnp.float32,
) -> dict[str, Array]:
    """Make the parameters of `gin_conv`, under the names that its modules use.

    Args:
        key: not used, since nothing of the layer's own is random.
        in_features: the width of the input, on which ε does not depend.
        eps: ε, or its initial value if it is learned.
        train_eps: whether ε is learned, as the parameter `epsilon`.
        param_dtype: the parameters' type.

    Example:
        >>> import jax
        >>> from glocal_jax.nn import functional as F
        >>> params = F.init_gin(jax.random.key(0), 5, train_eps=True)
        >>> params["epsilon"].shape
        ()
    """
    layout = gin_layout(eps=eps, train_eps=train_eps)
    return initialise(layout, key, param_dtype)


def gin_conv(
    params: Params,
    x: Features | ArrayOrGraph,
    edges: Edges | None = None,
    *,
    mask: ArrayLike | None = None,
    mlp: Callable[..., Array],
    backend: ops.Backend = "auto",
    dtype: DTypeLike | None = None,
    eps: float = 0.0,
    aggregate: Reduction = "sum",
) -> ArrayOrGraph:
    """The graph isomorphism network: a sum over neighbours, through an MLP (Xu et al. 2019).

    Over the edges from j to i:

        out_i = mlp((1 + ε) x_i + Σ_j x_j)

    No self loops are added.

    Args:
        params: the parameters by name, as `init_gin` gives them.
        x: [node, feature], or a pair of the senders' and the receivers', or a GraphsTuple.
        edges: who sends to whom. A graph has its own.
        mask: [receiver], which nodes are real and not padding, or True for all. It goes to each
            BatchNorm in the MLP, and to an MLP that has an argument `mask`. A BatchNorm in training
            needs it, unless `x` is a GraphsTuple or the edges are `Edges.of` one graph.
        mlp: any function or module from [node, feature] to [node, out].
        eps: ε, or its initial value if it is learned.
        aggregate: how the messages are combined: "sum", "mean" or "max".
        backend: what sums over edges: "auto", "native", "cuda", "flat", "gather" or "segment".
        dtype: the type that the features are cast to; by default their own.

    Returns:
        The MLP's result, with a row for each receiver; for a graph, the graph with it.

    Example:
        >>> import jax, jax.numpy as jnp
        >>> from glocal_jax import graphs
        >>> from glocal_jax.nn import functional as F
        >>> x, edges = jnp.ones((3, 5)), graphs.Edges([0, 1, 2], [1, 2, 0], 3)
        >>> params = F.init_gin(jax.random.key(0), 5, train_eps=True)
        >>> F.gin_conv(params, x, edges, mlp=jnp.tanh).shape
        (3, 5)
    """
    nodes, edges = read_inputs(x, edges, dtype)
    check_reduction("aggregate", aggregate)
    with jax.named_scope("GINConv"):
        values = nodes.senders.astype(sum_type(nodes.dtype))
        messages = ops.aggregate(edges, values, aggregate, backend=backend)
        rows = add_own_features(params.get("epsilon", eps), nodes, messages)
        return write_result(x, apply_mlp(mlp, rows, mask_finder(x, edges, mask)))


@on_any_mesh
def add_own_features(
    epsilon: ArrayLike, nodes: Nodes, messages: Array
) -> Float[Array, "receiver feature"]:
    """Give (1 + ε) x_i plus the combined messages, in the features' type."""
    if is_pair(nodes.in_features):
        raise ValueError(
            "GIN adds the senders' features to the receivers', so they need one width, "
            f"not {nodes.in_features}"
        )
    own = (1 + epsilon) * nodes.receivers.astype(messages.dtype)
    return (own + messages).astype(nodes.dtype)


class GINConv(nnx.Module):
    """The graph isomorphism network: a sum over neighbours, through an MLP (Xu et al. 2019).

    Over the edges from j to i:

        out_i = mlp((1 + ε) x_i + Σ_j x_j)

    No self loops are added.

    Args:
        mlp: any function or module from [node, feature] to [node, out].
        eps: ε, or its initial value if it is learned.
        train_eps: whether ε is learned, as the parameter `epsilon`.
        aggregate: how the messages are combined: "sum", "mean" or "max".
        rngs: not needed, since nothing of the layer's own is random.
        backend: what sums over edges: "auto", "native", "cuda", "flat", "gather" or "segment".
        dtype: the type that the features are cast to; by default their own.
        param_dtype: the parameters' type.

    Example:
        >>> import jax.numpy as jnp
        >>> from flax import nnx
        >>> from glocal_jax import graphs, nn
        >>> x, edges = jnp.ones((3, 5)), graphs.Edges([0, 1, 2], [1, 2, 0], 3)
        >>> layer = nn.GINConv(nnx.Linear(5, 5, rngs=nnx.Rngs(0)))
        >>> layer(x, edges).shape
        (3, 5)
    """

    __signature__ = ConstructorSignature()

    epsilon: nnx.Param[Array]

    def __init__(
        self,
        mlp: Callable[..., Array],
        *,
        param_dtype: DTypeLike = jnp.float32,
        backend: ops.Backend = "auto",
        dtype: DTypeLike | None = None,
        eps: float = 0.0,
        train_eps: bool = False,
        aggregate: Reduction = "sum",
        rngs: nnx.Rngs | None = None,
    ) -> None:
        ops.check_backend(backend)
        check_reduction("aggregate", aggregate)
        self.mlp = mlp
        self.param_dtype = param_dtype
        self.backend = backend
        self.dtype = dtype
        self.eps = eps
        self.train_eps = train_eps
        self.aggregate = aggregate
        set_params(
            self,
            initialise(gin_layout(eps=eps, train_eps=train_eps), jax.random.key(0), param_dtype),
        )

    def __call__(
        self,
        x: Features | ArrayOrGraph,
        edges: Edges | None = None,
        *,
        mask: ArrayLike | None = None,
    ) -> ArrayOrGraph:
        """Apply the layer.

        Args:
            x: [node, feature], or a pair of the senders' and the receivers', or a GraphsTuple.
            edges: who sends to whom. A graph has its own.
            mask: [receiver], which nodes are real and not padding, or True for all. It goes to each
                BatchNorm in the MLP, and to an MLP that has an argument `mask`. A BatchNorm in
                training needs it, unless `x` is a GraphsTuple or the edges are `Edges.of` one
                graph.

        Returns:
            The MLP's result, with a row for each receiver; for a graph, the graph with it.
        """
        return gin_conv(
            get_params(self),
            x,
            edges,
            mask=mask,
            mlp=self.mlp,
            backend=self.backend,
            dtype=self.dtype,
            eps=self.eps,
            aggregate=self.aggregate,
        )
