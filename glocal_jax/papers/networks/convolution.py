"""A graph layer of the kind that the settings name."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, PRNGKeyArray
from jraph import GraphsTuple

from glocal_jax.graphs import Edges
from glocal_jax.graphs.fields import edge_weights
from glocal_jax.nn import GATConv, GATv2Conv, GCNConv, GlocalConv
from glocal_jax.papers.config import NetworkConfig
from glocal_jax.papers.word_graph import EDGE_FEATURES

Key = PRNGKeyArray | None  # None turns dropout off


def fold(key: Key, number: int) -> Key:
    return None if key is None else jax.random.fold_in(key, number)


# Each kind's attention layer. "gcn", "gcn_beta" and "none" have no heads.
_ATTENTION: dict[str, Callable[..., Any]] = {
    "glocal": GlocalConv,
    "additive": functools.partial(GlocalConv, additive=True),
    "normalised": functools.partial(GlocalConv, normalise_beta=True),
    "gat": GATConv,
    "gatv2": functools.partial(GATv2Conv, use_beta=True),
}


class Convolution(nnx.Module):
    """One layer of the configured kind, from features to features."""

    def __init__(
        self,
        config: NetworkConfig,
        inputs: int,
        width: int,
        heads: int,
        rngs: nnx.Rngs,
        self_loops: bool = True,
        edge_features: bool = False,
    ) -> None:
        self.kind = config.layer
        self.layer: Any
        if self.kind == "none":
            self.layer = nnx.Linear(inputs, heads * width, rngs=rngs)
        elif self.kind in _ATTENTION:
            self.layer = _ATTENTION[self.kind](
                inputs,
                width,
                heads,
                self_loops=self_loops,
                edge_features=EDGE_FEATURES if edge_features else None,
                dropout=config.attention_dropout,
                rngs=rngs,
            )
        else:
            use_beta = self.kind == "gcn_beta"
            self.layer = GCNConv(
                inputs, heads * width, use_beta=use_beta, self_loops=self_loops, rngs=rngs
            )

    def __call__(self, graph: GraphsTuple, x: Array, beta: Array, key: Key) -> Array:
        if self.kind == "none":
            return self.layer(x)
        return self._apply(graph, x, beta, key)

    def attention(self, graph: GraphsTuple, x: Array, beta: Array) -> Float[Array, " edge"]:
        """Give α on each edge, averaged over heads, or 0 if the layer does not attend."""
        if self.kind not in _ATTENTION:
            return jnp.zeros(len(graph.senders))
        _, weights = self._apply(graph, x, beta, None, return_weights=True)
        return weights.edges.mean(axis=1)

    def _apply(self, graph: GraphsTuple, x: Array, beta: Array, key: Key, **options: Any) -> Any:
        edges = Edges(graph.senders, graph.receivers, len(x))
        if self.kind not in ("gat", "gcn"):
            options["beta"] = beta
        if self.kind not in _ATTENTION:
            return self.layer(x, edges, edge_weights(graph), **options)
        features = graph.edges["features"] if self.layer.edge_features else None
        return self.layer(x, edges, features, key=key, deterministic=key is None, **options)
