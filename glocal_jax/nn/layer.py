"""A layer's definition: its options, the layout of its parameters, and its equation.

A definition is a dataclass that knows no framework. Its three forms differ only in where the
parameters and the dropout keys come from: see `nnx_form`, `linen_form` and `function_form`.
"""

import dataclasses
from dataclasses import KW_ONLY, field
from typing import Any, TypeVar, dataclass_transform

import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import PRNGKeyArray
from jraph import GraphsTuple

from glocal_jax import ops
from glocal_jax.nn.common.graph_io import read_edges
from glocal_jax.nn.common.parameters import InFeatures, Layout, Params

T = TypeVar("T")

# An option is an argument of the layer's pure function, unless its field has one of these.
INIT = {"init": True, "call": False}  # it only shapes the parameters
INIT_AND_CALL = {"init": True, "call": True}


@dataclass_transform(eq_default=False, field_specifiers=(field,))
def definition(cls: type[T]) -> type[T]:
    """Make a class's annotated attributes its options."""
    return dataclasses.dataclass(eq=False, repr=False)(cls)


@definition
class Layer:
    """A definition has `_layout`, and a `__call__` on arrays wrapped by `also_on_graphs`."""

    def _layout(self, in_features: InFeatures) -> Layout:
        """Check the options, and lay out the parameters."""
        raise NotImplementedError

    def _read_graph(self, graph: GraphsTuple) -> dict[str, Any]:
        """Give the arguments of `__call__` that a graph holds, apart from `x`."""
        return {"edges": read_edges(graph)}

    def _params(self, in_features: InFeatures) -> Params:
        """Give the parameters, once a call. Each form has its own way."""
        raise NotImplementedError

    def _dropout_key(
        self, key: PRNGKeyArray | None, deterministic: bool | None
    ) -> PRNGKeyArray | None:
        """Give this call's key, or None for no dropout. A module also has keys of its own."""
        return None if deterministic else key


@definition
class Module(Layer):
    """A form that holds its own parameters.

    Args:
        param_dtype: the parameters' type.
    """

    _: KW_ONLY
    param_dtype: DTypeLike = jnp.float32


@definition
class MessagePassing(Layer):
    """A layer that sums over edges.

    Args:
        backend: what computes the sums over edges: "auto", "native", "cuda", "flat", "gather" or
            "segment".
        dtype: the type that the features are cast to; by default their own, or float32 for
            integers. Sums are in float32 or wider.
    """

    _: KW_ONLY
    backend: ops.Backend = "auto"
    dtype: DTypeLike | None = None


@definition
class Convolution(MessagePassing):
    """A layer that also projects the features.

    Args:
        out_features: the width of the result.
        use_bias: whether to add a learned bias.
    """

    out_features: int = field(metadata=INIT)
    _: KW_ONLY
    use_bias: bool = field(default=True, metadata=INIT)
