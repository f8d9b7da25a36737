"""What the attention layers share: their call, heads, dropout and attention weights."""

from collections.abc import Callable
from dataclasses import KW_ONLY, field
from typing import Any, NamedTuple, cast

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray
from jraph import GraphsTuple

from glocal_jax import ops
from glocal_jax.graphs.edges import Edges
from glocal_jax.nn.attend import with_dropout
from glocal_jax.nn.call_types import AttentionCall, AttentionWeights
from glocal_jax.nn.common.arrays import (
    Features,
    Nodes,
    as_beta,
    as_edge_features,
    as_nodes,
    sum_type,
)
from glocal_jax.nn.common.graph_io import also_on_graphs, read_edge_features, read_field
from glocal_jax.nn.common.parameters import Params, check_sizes
from glocal_jax.nn.layer import INIT, INIT_AND_CALL, Convolution, definition


def _attention_call(method: Callable) -> AttentionCall:
    return cast(AttentionCall, also_on_graphs(method))


class Inputs(NamedTuple):
    """One call's arguments, checked."""

    nodes: Nodes
    edges: Edges
    edge_features: Float[Array, "edge feature"] | None
    beta: Float[Array, " sender"] | None
    key: PRNGKeyArray | None  # None for no dropout


@definition
class Attention(Convolution):
    """A layer that weighs each node's messages by a softmax. It has `_attend` and `_finish`.

    Args:
        out_features: the width of one head.
        heads: the number of attention heads.
        concat: whether the heads are joined, to a width of `heads * out_features`, or averaged.
        edge_features: the width of the edges' features, if the layer is to use them.
        dropout: the rate of dropout on the attention weights.
    """

    heads: int = field(default=1, metadata=INIT)
    _: KW_ONLY
    concat: bool = field(default=True, metadata=INIT_AND_CALL)
    edge_features: int | None = field(default=None, metadata=INIT)
    dropout: float = 0.0

    @_attention_call
    def __call__(
        self,
        x: Features,
        edges: Edges,
        edge_features: ArrayLike | None = None,
        *,
        beta: ArrayLike | None = None,
        key: PRNGKeyArray | None = None,
        deterministic: bool | None = None,
        return_weights: bool = False,
    ) -> Array | tuple[Array, AttentionWeights]:
        """Apply the layer, with no activation.

        Args:
            x: [node, feature], or a pair of the senders' and the receivers', or a GraphsTuple.
            edges: who sends to whom. A graph has its own.
            edge_features: [edge, feature], for a layer that was built for them; any other refuses
                them. A graph has them in `edges["features"]`, which any other layer ignores.
            beta: [sender], a factor on each sender after the softmax, in Glocal and GATv2. A graph
                has it in `nodes["beta"]`.
            key: the key for dropout. Without it an NNX module draws on its own stream, a Linen
                module on the "dropout" stream, and a function drops nothing.
            deterministic: whether dropout is off. By default an NNX module's `eval()` decides.
            return_weights: whether to give the attention weights too.

        Returns:
            [receiver, heads * out_features], or [receiver, out_features] without `concat`; for a
            graph, the graph with those features. With `return_weights`, a pair of that and the
            `AttentionWeights`.
        """
        nodes = as_nodes(x, edges, self.dtype)
        params = self._params(nodes.in_features)
        inputs = Inputs(
            nodes,
            edges,
            self._check_edge_features(edge_features, edges, nodes),
            self._check_beta(beta, edges, nodes),
            self._dropout_key(key, deterministic) if self.dropout else None,
        )
        heads, operands = self._attend(params, inputs)
        n_receiver, n_head, width = heads.shape
        out = heads.reshape(n_receiver, n_head * width) if self.concat else heads.mean(axis=1)
        out = self._finish(params, out, nodes.receivers).astype(nodes.dtype)
        if return_weights:
            return out, AttentionWeights(*ops.attention_weights(operands, self.backend))
        return out

    def _attend(self, params: Params, inputs: Inputs) -> tuple[Array, ops.Attention]:
        """Give each head's result, [receiver, head, width], and the operands of its softmax."""
        raise NotImplementedError

    def _finish(self, params: Params, out: Array, x_receiver: Array) -> Array:
        """Add to the joined heads what does not come along edges."""
        raise NotImplementedError

    def _needs_beta(self) -> bool:
        return False

    def _read_graph(self, graph: GraphsTuple) -> dict[str, Any]:
        arguments = super()._read_graph(graph)
        if self.edge_features:
            arguments["edge_features"] = read_edge_features(graph)
        if self._needs_beta():
            arguments["beta"] = read_field(graph.nodes, "beta")
        return arguments

    def _check_beta(self, beta: ArrayLike | None, edges: Edges, nodes: Nodes) -> Array | None:
        if beta is None and not self._needs_beta():
            return None
        return as_beta(beta, edges.n_sender, nodes.dtype)

    def _check_edge_features(
        self, features: ArrayLike | None, edges: Edges, nodes: Nodes
    ) -> Array | None:
        if self.edge_features:
            return as_edge_features(features, edges, self.edge_features, sum_type(nodes.dtype))
        if features is not None:
            raise ValueError(
                "this layer was built without edge features; give their width as edge_features="
            )
        return None

    def _widths(self) -> tuple[int, int]:
        """Check the sizes, and give the width of all heads together and that of the result."""
        check_sizes(out_features=self.out_features, heads=self.heads)
        if self.edge_features:
            check_sizes(edge_features=self.edge_features)
        all_heads = self.heads * self.out_features
        return all_heads, all_heads if self.concat else self.out_features

    def _operands(self, inputs: Inputs, values: Array, **logits: Any) -> ops.Attention:
        """Gather what `ops.attend` takes. `logits` are its other fields."""
        bfloat16 = inputs.nodes.dtype == jnp.bfloat16
        operands = ops.Attention(values, inputs.edges, bfloat16=bfloat16, **logits)
        return with_dropout(operands, self.dropout, inputs.key)
