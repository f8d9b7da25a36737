"""The graph layers as Flax NNX modules. Each takes a GraphsTuple and returns one, not activated."""

from typing import Any

import jax.numpy as jnp
from flax import nnx
from jaxtyping import PRNGKeyArray
from jraph import GraphsTuple

from glocal_jax import ops
from glocal_jax.nn import functional, parameters
from glocal_jax.ops.randomness import check_rate


class _GraphLayer(nnx.Module):
    kernel: nnx.Param
    bias: nnx.Param

    def __init__(
        self,
        layout: parameters.Layout,
        backend: ops.Backend,
        dtype: Any,
        param_dtype: Any,
        rngs: nnx.Rngs,
    ) -> None:
        ops.check_backend(backend)
        self.backend, self.dtype, self._names = backend, dtype, tuple(layout)
        for name, value in parameters.initialise(layout, rngs.params(), param_dtype).items():
            setattr(self, name, nnx.Param(value))

    def _apply(self, function: Any, graph: GraphsTuple, **options: Any) -> Any:
        params = {name: getattr(self, name)[...] for name in self._names}
        return function(params, graph, backend=self.backend, dtype=self.dtype, **options)


class GlocalConv(_GraphLayer):
    """Multi-head graph attention, with each sender scaled by its β (Glocal, Eq. 13).

    Args:
        out_features: the width of one head.
        concat: whether heads are joined (Eq. 9) or averaged (Eq. 10).
        self_loops: whether each node attends to itself, exactly once whatever loops it has.
        additive: use Eq. 12, which adds a β-weighted sum, through `beta_kernel`, to plain GAT.
        normalise_beta: rescale the weights that β enters to sum to one at each node.
        dropout: the rate on attention weights. `eval()` turns it off.
        dtype: the type of the projection and the result; by default the features' type.
    """

    sender_attention: nnx.Param
    receiver_attention: nnx.Param

    def __init__(
        self,
        in_features: int,
        out_features: int,
        heads: int = 1,
        *,
        concat: bool = True,
        self_loops: bool = True,
        additive: bool = False,
        normalise_beta: bool = False,
        dropout: float = 0.0,
        use_bias: bool = True,
        backend: ops.Backend = "auto",
        dtype: Any = None,
        param_dtype: Any = jnp.float32,
        rngs: nnx.Rngs,
    ) -> None:
        check_rate(dropout)
        sizes = in_features, out_features, heads
        layout = parameters.attention_layout(*sizes, concat, use_bias, additive)
        super().__init__(layout, backend, dtype, param_dtype, rngs)
        self.concat, self.self_loops, self.normalise_beta = concat, self_loops, normalise_beta
        self.dropout, self.deterministic = dropout, False
        self.rngs = rngs["dropout"].fork() if dropout else None

    def __call__(
        self,
        graph: GraphsTuple,
        *,
        beta: Any = None,
        key: PRNGKeyArray | None = None,
        deterministic: bool | None = None,
        return_weights: bool = False,
    ) -> Any:
        """Give the new graph, or with `return_weights` the graph and its `AttentionWeights`.

        `beta` overrides `nodes["beta"]`, and `key` the layer's own stream of dropout keys.
        """
        if self.rngs is None or (self.deterministic if deterministic is None else deterministic):
            key = None
        elif key is None:
            key = self.rngs()
        return self._attend(
            graph,
            beta,
            concat=self.concat,
            self_loops=self.self_loops,
            normalise_beta=self.normalise_beta,
            dropout=self.dropout,
            key=key,
            return_weights=return_weights,
        )

    def _attend(self, graph: GraphsTuple, beta: Any, **options: Any) -> Any:
        return self._apply(functional.glocal_conv, graph, beta=beta, **options)

    def set_view(self, deterministic: bool | None = None) -> None:
        """Take the setting of `nnx.view`."""
        if deterministic is not None:
            self.deterministic = deterministic


class GATConv(GlocalConv):
    """Multi-head graph attention (Eq. 8 to 10): `GlocalConv` with β = 1, and its arguments."""

    def _attend(self, graph: GraphsTuple, beta: Any, **options: Any) -> Any:
        if beta is not None:
            raise TypeError("GATConv takes no beta; use GlocalConv")
        return self._apply(functional.gat_conv, graph, **options)


class GCNConv(_GraphLayer):
    """Graph convolution (Eq. 5) over `edges["weight"]`, if any. `use_beta` scales senders by β."""

    def __init__(
        self,
        in_features: int,
        out_features: int,
        *,
        use_beta: bool = False,
        self_loops: bool = True,
        use_bias: bool = True,
        backend: ops.Backend = "auto",
        dtype: Any = None,
        param_dtype: Any = jnp.float32,
        rngs: nnx.Rngs,
    ) -> None:
        layout = parameters.gcn_layout(in_features, out_features, use_bias)
        super().__init__(layout, backend, dtype, param_dtype, rngs)
        self.use_beta, self.self_loops = use_beta, self_loops

    def __call__(self, graph: GraphsTuple, *, beta: Any = None) -> GraphsTuple:
        options = {"use_beta": self.use_beta, "self_loops": self.self_loops}
        return self._apply(functional.gcn_conv, graph, beta=beta, **options)


class ChebConv(_GraphLayer):
    """A Chebyshev filter (Eq. 2) of `order` terms, which reaches `order - 1` hops."""

    def __init__(
        self,
        in_features: int,
        out_features: int,
        order: int = 2,
        *,
        lambda_max: float = 2.0,
        use_bias: bool = True,
        backend: ops.Backend = "auto",
        dtype: Any = None,
        param_dtype: Any = jnp.float32,
        rngs: nnx.Rngs,
    ) -> None:
        layout = parameters.chebyshev_layout(in_features, out_features, order, use_bias)
        super().__init__(layout, backend, dtype, param_dtype, rngs)
        self.lambda_max = lambda_max

    def __call__(self, graph: GraphsTuple) -> GraphsTuple:
        return self._apply(functional.cheb_conv, graph, lambda_max=self.lambda_max)
