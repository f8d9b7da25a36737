"""GraphNorm (Cai et al. 2021), for each feature and over each graph's own nodes:

c_i = x_i - mean_scale · mean(x),    out_i = scale · c_i / sqrt(mean(c²) + ε) + bias
"""

from typing import Any

import jax
import jax.numpy as jnp
from flax import linen, nnx
from jaxtyping import PRNGKeyArray
from jraph import GraphsTuple

from glocal_jax.nn.graph_io import read_features, write_features
from glocal_jax.nn.modules import Layer, LinenLayer, option
from glocal_jax.nn.parameters import Layout, Params, bias_layout, check_sizes, initialise
from glocal_jax.nn.pooling import membership


def _layout(features: int) -> Layout:
    check_sizes(features=features)
    ones = jax.nn.initializers.ones, (features,)
    return {"scale": ones, "mean_scale": ones, **bias_layout(features, True)}


def init_graph_norm(key: PRNGKeyArray, features: int) -> Params:
    """Make parameters for `graph_norm`."""
    return initialise(_layout(features), key)


@jax.named_scope("graph_norm")
def graph_norm(params: Params, graph: GraphsTuple, *, epsilon: float = 1e-5) -> GraphsTuple:
    """Normalise each graph by its own statistics, so that padding and neighbours change nothing."""
    features = read_features(graph)
    if features.shape[1] != (size := len(params["scale"])):
        raise ValueError(f"the layer takes {size} features, not {features.shape[1]}")
    x = features.astype(jnp.promote_types(features.dtype, jnp.float32))
    owners, sizes = membership(graph, len(x))
    centred = x - owners.take(owners.sum(x) / sizes.clip(1) * params["mean_scale"][None])
    variance = owners.sum(centred**2) / sizes.clip(1)
    out = centred * owners.take(jax.lax.rsqrt(variance + epsilon) * params["scale"][None])
    return write_features(graph, out, params, features.dtype)


class GraphNorm(Layer):
    """Normalise each feature over each graph's nodes. It keeps no running statistics."""

    def __init__(
        self,
        features: int,
        *,
        epsilon: float = 1e-5,
        param_dtype: Any = jnp.float32,
        rngs: nnx.Rngs,
    ) -> None:
        super().__init__(_layout(features), param_dtype, rngs)
        self.epsilon = epsilon

    def __call__(self, graph: GraphsTuple) -> GraphsTuple:
        return graph_norm(self._params(), graph, epsilon=self.epsilon)


class LinenGraphNorm(LinenLayer):
    """See `glocal_jax.nn.GraphNorm`."""

    epsilon: float = option(1e-5)
    param_dtype: Any = option(jnp.float32)

    @linen.compact
    def __call__(self, graph: GraphsTuple) -> GraphsTuple:
        params = self._params(_layout(read_features(graph).shape[1]), self.param_dtype)
        return graph_norm(params, graph, epsilon=self.epsilon)
