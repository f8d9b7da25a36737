"""The graph layers as pure functions `layer(params, graph)`, and their initialisers.

`params` is a dict under the names that the modules use. With `functools.partial` a layer is a
graph-to-graph function like jraph's own models.
"""

from jaxtyping import PRNGKeyArray

from glocal_jax.nn import parameters
from glocal_jax.nn.attention import AttentionWeights, gat_conv, glocal_conv
from glocal_jax.nn.parameters import Params
from glocal_jax.nn.spectral import cheb_conv, gcn_conv

__all__ = [
    "AttentionWeights",
    "cheb_conv",
    "gat_conv",
    "gcn_conv",
    "glocal_conv",
    "init_attention",
    "init_cheb",
    "init_gcn",
]


def init_attention(
    key: PRNGKeyArray,
    in_features: int,
    out_features: int,
    heads: int = 1,
    *,
    concat: bool = True,
    use_bias: bool = True,
    additive: bool = False,
) -> Params:
    """Make parameters for `glocal_conv` or `gat_conv`, with `out_features` for each head."""
    layout = parameters.attention_layout(
        in_features, out_features, heads, concat, use_bias, additive
    )
    return parameters.initialise(layout, key)


def init_gcn(
    key: PRNGKeyArray, in_features: int, out_features: int, *, use_bias: bool = True
) -> Params:
    """Make parameters for `gcn_conv`."""
    return parameters.initialise(parameters.gcn_layout(in_features, out_features, use_bias), key)


def init_cheb(
    key: PRNGKeyArray, in_features: int, out_features: int, order: int = 2, *, use_bias: bool = True
) -> Params:
    """Make parameters for `cheb_conv`, with `order` terms: the K of Eq. 2."""
    layout = parameters.chebyshev_layout(in_features, out_features, order, use_bias)
    return parameters.initialise(layout, key)
