"""What the NNX and Linen modules share: they hold a layout's parameters for a pure function."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from flax import linen, nnx
from jaxtyping import PRNGKeyArray
from jraph import GraphsTuple

from glocal_jax import ops
from glocal_jax.nn.parameters import Layout, Params, initialise
from glocal_jax.ops.randomness import check_rate


class Layer(nnx.Module):
    def __init__(self, layout: Layout, param_dtype: Any, rngs: nnx.Rngs) -> None:
        self._names = tuple(layout)
        for name, value in initialise(layout, rngs.params(), param_dtype).items():
            setattr(self, name, nnx.Param(value))

    def _params(self) -> Params:
        return {name: getattr(self, name)[...] for name in self._names}


class Convolution(Layer):
    """A layer that sums over edges, and so has a back end."""

    kernel: nnx.Param
    bias: nnx.Param

    def __init__(
        self, layout: Layout, backend: ops.Backend, dtype: Any, param_dtype: Any, rngs: nnx.Rngs
    ) -> None:
        ops.check_backend(backend)
        self.backend, self.dtype = backend, dtype
        super().__init__(layout, param_dtype, rngs)

    def _apply(self, function: Callable, graph: GraphsTuple, **options: Any) -> Any:
        return function(self._params(), graph, backend=self.backend, dtype=self.dtype, **options)


class AttentionLayer(Convolution):
    """A convolution with dropout on its attention weights."""

    def _set_attention(
        self, concat: bool, self_loops: bool, negative_slope: float, dropout: float, rngs: nnx.Rngs
    ) -> None:
        check_rate(dropout)
        self.concat, self.self_loops, self.negative_slope = concat, self_loops, negative_slope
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
        options = _attention_options(self)
        return self._attend(graph, beta, key=key, return_weights=return_weights, **options)

    def _attend(self, graph: GraphsTuple, beta: Any, **options: Any) -> Any:
        raise NotImplementedError

    def set_view(self, deterministic: bool | None = None) -> None:
        """Take the setting of `nnx.view`."""
        if deterministic is not None:
            self.deterministic = deterministic


def _attention_options(module: Any) -> dict[str, Any]:
    return {n: getattr(module, n) for n in ("concat", "self_loops", "negative_slope", "dropout")}


def option(default: Any) -> Any:
    """Declare a Linen module's keyword argument."""
    return dataclasses.field(default=default, kw_only=True)


class LinenLayer(linen.Module):
    def __init_subclass__(cls, **options: Any) -> None:
        # Linen stores a submodule's parameters under its class's name, as in "GATConv_0".
        cls.__name__ = cls.__name__.removeprefix("Linen")
        super().__init_subclass__(**options)

    @linen.nowrap
    def _params(self, layout: Layout, dtype: Any) -> Params:
        return {name: self.param(name, *entry, dtype) for name, entry in layout.items()}


class LinenConvolution(LinenLayer):
    out_features: int
    use_bias: bool = option(True)
    backend: ops.Backend = option("auto")
    dtype: Any = option(None)
    param_dtype: Any = option(jnp.float32)

    @linen.nowrap
    def _run(self, function: Callable, layout: Layout, graph: GraphsTuple, **options: Any) -> Any:
        params = self._params(layout, self.param_dtype)
        return function(params, graph, backend=self.backend, dtype=self.dtype, **options)


class LinenAttentionLayer(LinenConvolution):
    heads: int = 1
    concat: bool = option(True)
    self_loops: bool = option(True)
    edge_features: int | None = option(None)
    negative_slope: float = option(0.2)
    dropout: float = option(0.0)

    @linen.nowrap
    def _options(self, deterministic: bool) -> dict[str, Any]:
        key = self.make_rng("dropout") if self.dropout and not deterministic else None
        return _attention_options(self) | {"key": key}
