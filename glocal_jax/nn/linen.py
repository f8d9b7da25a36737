"""The graph layers as Flax Linen modules, with the NNX modules' options and parameter names.

The input width is inferred. Attention dropout draws on the "dropout" stream.
"""

import dataclasses
from typing import Any

import jax.numpy as jnp
from flax import linen
from jraph import GraphsTuple

from glocal_jax import ops
from glocal_jax.nn import functional, parameters
from glocal_jax.nn.graph_io import read_features

__all__ = ["ChebConv", "GATConv", "GCNConv", "GlocalConv"]


def _option(default: Any) -> Any:
    return dataclasses.field(default=default, kw_only=True)


class _GraphLayer(linen.Module):
    out_features: int
    use_bias: bool = _option(True)
    backend: ops.Backend = _option("auto")
    dtype: Any = _option(None)
    param_dtype: Any = _option(jnp.float32)

    @linen.nowrap
    def _sizes(self, graph: GraphsTuple) -> tuple[int, int]:
        return read_features(graph).shape[1], self.out_features

    @linen.nowrap
    def _run(
        self, function: Any, layout: parameters.Layout, graph: GraphsTuple, **options: Any
    ) -> Any:
        params = {
            name: self.param(name, *entry, self.param_dtype) for name, entry in layout.items()
        }
        return function(params, graph, backend=self.backend, dtype=self.dtype, **options)


class GlocalConv(_GraphLayer):
    """See `glocal_jax.nn.GlocalConv`."""

    heads: int = 1
    concat: bool = _option(True)
    self_loops: bool = _option(True)
    additive: bool = _option(False)
    normalise_beta: bool = _option(False)
    dropout: float = _option(0.0)

    _function = staticmethod(functional.glocal_conv)

    @linen.compact
    def __call__(self, graph: GraphsTuple, *, deterministic: bool = False, **options: Any) -> Any:
        """`options` are `return_weights` and, but for GAT, `beta`."""
        layout = parameters.attention_layout(
            *self._sizes(graph), self.heads, self.concat, self.use_bias, self.additive
        )
        return self._run(
            self._function,
            layout,
            graph,
            concat=self.concat,
            self_loops=self.self_loops,
            normalise_beta=self.normalise_beta,
            dropout=self.dropout,
            key=self.make_rng("dropout") if self.dropout and not deterministic else None,
            **options,
        )


class GATConv(GlocalConv):
    """See `glocal_jax.nn.GATConv`."""

    _function = staticmethod(functional.gat_conv)


class GCNConv(_GraphLayer):
    """See `glocal_jax.nn.GCNConv`."""

    use_beta: bool = _option(False)
    self_loops: bool = _option(True)

    @linen.compact
    def __call__(self, graph: GraphsTuple, *, beta: Any = None) -> GraphsTuple:
        layout = parameters.gcn_layout(*self._sizes(graph), self.use_bias)
        options = {"use_beta": self.use_beta, "self_loops": self.self_loops}
        return self._run(functional.gcn_conv, layout, graph, beta=beta, **options)


class ChebConv(_GraphLayer):
    """See `glocal_jax.nn.ChebConv`."""

    order: int = 2
    lambda_max: float = _option(2.0)

    @linen.compact
    def __call__(self, graph: GraphsTuple) -> GraphsTuple:
        layout = parameters.chebyshev_layout(*self._sizes(graph), self.order, self.use_bias)
        return self._run(functional.cheb_conv, layout, graph, lambda_max=self.lambda_max)
