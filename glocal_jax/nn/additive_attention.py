"""What Glocal, GAT and GATv2 share: self loops, a LeakyReLU, a residual and a bias."""

from dataclasses import KW_ONLY, field

import jax.numpy as jnp
from jaxtyping import Array, Float

from glocal_jax import ops
from glocal_jax.graphs.edges import Edges
from glocal_jax.nn.common.arrays import add_bias, project
from glocal_jax.nn.common.attention import Attention
from glocal_jax.nn.common.parameters import Layout, Params, glorot
from glocal_jax.nn.layer import INIT, definition


@definition
class AdditiveAttention(Attention):
    """Attention whose logits come from a sum of the sender's term and the receiver's.

    Args:
        self_loops: whether each node attends to itself, exactly once whatever loops the input
            has. An added loop has the mean features of its node's other edges. With a pair of
            inputs, sender i counts as receiver i, as in a sampled block; turn it off where they
            are two kinds of node.
        negative_slope: that of the LeakyReLU in the logits.
        residual: whether to add the receiver's own features, through `residual_kernel`.
    """

    _: KW_ONLY
    self_loops: bool = True
    negative_slope: float = 0.2
    residual: bool = field(default=False, metadata=INIT)

    def _residual_layout(self, inputs: int, outputs: int) -> Layout:
        return {"residual_kernel": (glorot, (inputs, outputs))} if self.residual else {}

    def _finish(self, params: Params, out: Array, x_receiver: Array) -> Array:
        if "residual_kernel" in params:
            out += project(x_receiver, params["residual_kernel"])
        return add_bias(out, params.get("bias"))

    def _message_features(self, features: Array, edges: Edges) -> Float[Array, "message feature"]:
        """Give the edges' features, and then those of the added loops."""
        if not self.self_loops:
            return features
        means = ops.collect(edges.without_self_loops(), features, "mean", self.backend)
        return jnp.concatenate([features, means[: edges.n_loop]])
