"""The graph isomorphism network: a node's own features and its neighbours' sum, through an MLP."""

from collections.abc import Callable
from dataclasses import KW_ONLY, InitVar, field

import jax
from flax import nnx
from jaxtyping import Array

from glocal_jax import ops
from glocal_jax.graphs.edges import Edges
from glocal_jax.nn.common.arrays import Features, Nodes, as_nodes, sum_type
from glocal_jax.nn.common.graph_io import also_on_graphs
from glocal_jax.nn.common.modules import NnxLayer, nnx_form
from glocal_jax.nn.common.parameters import InFeatures, Layout, Params, Reduction, check_reduction
from glocal_jax.nn.function_form import init_function, layer_function
from glocal_jax.nn.layer import INIT, INIT_AND_CALL, MessagePassing, definition
from glocal_jax.nn.linen_form import LinenLayer, linen_form


@definition
class Isomorphism(MessagePassing):
    """What GIN and GINE share: all but the messages.

    Args:
        mlp: any function or module from [node, feature] to [node, out].
        eps: ε, or its initial value if it is learned.
        train_eps: whether ε is learned, as the parameter `epsilon`.
        aggregate: how the messages are combined: "sum", "mean" or "max".
    """

    mlp: Callable[[Array], Array]
    _: KW_ONLY
    eps: float = field(default=0.0, metadata=INIT_AND_CALL)
    train_eps: bool = field(default=False, metadata=INIT)
    aggregate: Reduction = "sum"

    def _layout(self, in_features: InFeatures) -> Layout:
        check_reduction("aggregate", self.aggregate)
        return {"epsilon": (jax.nn.initializers.constant(self.eps), ())} if self.train_eps else {}

    def _update(self, params: Params, nodes: Nodes, messages: Array) -> Array:
        """Add each receiver's own features to its combined messages, and apply the MLP."""
        if isinstance(nodes.in_features, tuple):
            raise ValueError(
                "GIN adds the senders' features to the receivers', so they need one width, "
                f"not {nodes.in_features}"
            )
        epsilon = params.get("epsilon", self.eps)
        own = (1 + epsilon) * nodes.receivers.astype(messages.dtype)
        return self.mlp((own + messages).astype(nodes.dtype))


@definition
class GIN(Isomorphism):
    """The graph isomorphism network (Xu et al. 2019).

    Over the edges from j to i:

        out_i = mlp((1 + ε) x_i + Σ_j x_j)

    No self loops are added.
    """

    @also_on_graphs
    def __call__(self, x: Features, edges: Edges) -> Array:
        """Apply the layer.

        Args:
            x: [node, feature], or a pair of the senders' and the receivers', or a GraphsTuple.
            edges: who sends to whom. A graph has its own.

        Returns:
            The MLP's result, with a row for each receiver; for a graph, the graph with it.
        """
        nodes = as_nodes(x, edges, self.dtype)
        values = nodes.senders.astype(sum_type(nodes.dtype))
        messages = ops.aggregate(edges, values, self.aggregate, backend=self.backend)
        return self._update(self._params(nodes.in_features), nodes, messages)


@nnx_form
class GINConv(GIN, NnxLayer):
    """The graph isomorphism network: a sum over neighbours, through an MLP (Xu et al. 2019).

    Args:
        rngs: not needed, since nothing of the layer's own is random.

    Example:
        >>> layer = nn.GINConv(nnx.Linear(5, 8, rngs=nnx.Rngs(0)))
        >>> layer(x, edges).shape
        (3, 8)
    """

    _: KW_ONLY
    rngs: InitVar[nnx.Rngs | None] = None

    def __post_init__(self, rngs: nnx.Rngs | None) -> None:
        self._make_params(in_features=0, rngs=nnx.Rngs(0))  # ε depends on neither


@linen_form
class LinenGINConv(GIN, LinenLayer):
    """The graph isomorphism network: a sum over neighbours, through an MLP (Xu et al. 2019).

    Example:
        >>> from flax.linen import Dense
        >>> layer = linen.GINConv(Dense(8))
        >>> variables = layer.init(jax.random.key(0), x, edges)
        >>> layer.apply(variables, x, edges).shape
        (3, 8)
    """


_EXAMPLE = """
    >>> params = F.init_gin(jax.random.key(0), 5, train_eps=True)
    >>> F.gin_conv(params, x, edges, mlp=jnp.tanh).shape
    (3, 5)
"""
init_gin = init_function(GIN, "init_gin", _EXAMPLE)
gin_conv = layer_function(GIN, "gin_conv", _EXAMPLE)
