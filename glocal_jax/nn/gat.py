"""Graph attention (Veličković et al. 2018; the Glocal paper's Eq. 8 to 10):

    out_i = Σ_j α_ij W x_j

It is Glocal attention with β = 1, and has its α, parameters and options.
"""

from typing import Any

import jax.numpy as jnp
from jraph import GraphsTuple

from glocal_jax.nn.glocal import GlocalConv, LinenGlocalConv, glocal_conv
from glocal_jax.nn.graph_io import read_features
from glocal_jax.nn.parameters import Params


def gat_conv(params: Params, graph: GraphsTuple, **options: Any) -> Any:
    """Apply GAT, with no activation. It takes the options of `glocal_conv`, but for `beta`."""
    return glocal_conv(params, graph, beta=jnp.ones(len(read_features(graph))), **options)


class GATConv(GlocalConv):
    """Multi-head graph attention (Eq. 8 to 10): `GlocalConv` with β = 1, and its arguments."""

    def _attend(self, graph: GraphsTuple, beta: Any, **options: Any) -> Any:
        if beta is not None:
            raise TypeError("GATConv takes no beta; use GlocalConv")
        return self._apply(gat_conv, graph, normalise_beta=self.normalise_beta, **options)


class LinenGATConv(LinenGlocalConv):
    """See `glocal_jax.nn.GATConv`."""

    _function = staticmethod(gat_conv)
