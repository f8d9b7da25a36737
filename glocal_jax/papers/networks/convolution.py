"""A graph layer of the kind that the settings name."""

from typing import Any

import jax
from flax import nnx
from jaxtyping import Array, PRNGKeyArray
from jraph import GraphsTuple

from glocal_jax.nn import GATConv, GCNConv, GlocalConv
from glocal_jax.papers.config import NetworkConfig

Key = PRNGKeyArray | None  # None turns dropout off


def fold(key: Key, number: int) -> Key:
    return None if key is None else jax.random.fold_in(key, number)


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
    ) -> None:
        self.kind = config.layer
        self.layer: Any
        if self.kind == "none":
            self.layer = nnx.Linear(inputs, heads * width, rngs=rngs)
        elif self.kind in ("gcn", "gcn_beta"):
            self.layer = GCNConv(inputs, heads * width, use_beta=self.kind == "gcn_beta", rngs=rngs)
        else:
            self.layer = (GATConv if self.kind == "gat" else GlocalConv)(
                inputs,
                width,
                heads,
                self_loops=self_loops,
                additive=self.kind == "additive",
                normalise_beta=self.kind == "normalised",
                dropout=config.attention_dropout,
                rngs=rngs,
            )

    def __call__(self, graph: GraphsTuple, x: Array, beta: Array, key: Key) -> Array:
        if self.kind == "none":
            return self.layer(x)
        options = {"key": key, "deterministic": key is None}
        options = options if isinstance(self.layer, GlocalConv) else {}
        return self.layer(graph._replace(nodes={"features": x, "beta": beta}), **options).nodes[
            "features"
        ]
