"""Derivatives for a back end that has its own forward and backward passes for attention."""

import abc
import dataclasses

import jax.numpy as jnp
from jaxtyping import Array, Float

from glocal_jax.ops.backends import segment
from glocal_jax.ops.backends.heads import flatten
from glocal_jax.ops.backends.protocol import Primitives
from glocal_jax.ops.backends.sum_passes import KernelSegments
from glocal_jax.ops.gradients import Saved, Wanted, differentiable
from glocal_jax.ops.operands import Attention, GATv2


def weights_by_sums(primitives: Primitives, a: Attention) -> Float[Array, "message head"]:
    """Take the softmax with a back end's own sums, so that it is as deterministic as they are."""
    messages = a.messages()
    senders = KernelSegments(primitives, messages.reversed())
    return segment.attention_weights(a, senders, KernelSegments(primitives, messages))


class AttentionPasses(Primitives):
    """`attend`, from two passes. Further derivatives go through the back end's weighted sum."""

    @abc.abstractmethod
    def attention_forward(self, a: Attention, keep: bool) -> tuple[Array, Saved]: ...

    @abc.abstractmethod
    def attention_backward(
        self, a: Attention, out: Array, saved: Saved, d_out: Array, wanted: Wanted
    ) -> Attention: ...

    def attend(self, a: Attention) -> Float[Array, "receiver head width"]:
        return differentiable(self.attention_forward, self.attention_backward, self._by_sums)(a)

    def _by_sums(self, a: Attention) -> Float[Array, "receiver head width"]:
        weights = a.drop(self.attention_weights(a))
        values = a.times_beta(flatten(a.values))
        if a.edge_logits is not None:
            # Only derivatives are taken of this. A sender that is not finite must not spoil them
            # where it is masked, and elsewhere it has spoilt the result already.
            values = jnp.where(jnp.isfinite(values), values, 0)
        out = self.weighted_sum(a.messages(), values, weights)
        return out.reshape(a.edges.n_receiver, *a.values.shape[1:]).astype(a.values.dtype)


class GATv2Passes(Primitives):
    """`gatv2_logits`, from a pass that keeps a mask: each sum's side of the LeakyReLU.

    A message's *masked row* is its logits' gradients times the slope on each sum's side. Every
    gradient is a sum of masked rows.
    """

    @abc.abstractmethod
    def gatv2_forward(self, p: GATv2, keep: bool) -> tuple[Float[Array, "message head"], Array]:
        """Give the logits and the mask."""

    @abc.abstractmethod
    def masked_sums(self, p: GATv2, mask: Array, d_logits: Array) -> Float[Array, "receiver row"]:
        """Sum the masked rows at each receiver."""

    @abc.abstractmethod
    def masked_features(
        self, p: GATv2, mask: Array, d_logits: Array
    ) -> Float[Array, "feature row"]:
        """Give features.T @ masked rows."""

    @abc.abstractmethod
    def masked_products(
        self, p: GATv2, mask: Array, d_logits: Array
    ) -> Float[Array, "message feature"]:
        """Give masked rows @ kernel.T."""

    def gatv2_logits(self, p: GATv2) -> Float[Array, "message head"]:
        return differentiable(self.gatv2_forward, self._gatv2_backward, self._gatv2_by_sums)(p)

    def _gatv2_by_sums(self, p: GATv2) -> Float[Array, "message head"]:
        messages = p.messages()
        senders = KernelSegments(self, messages.reversed())
        sums = segment.gatv2_sums(p, senders, KernelSegments(self, messages))
        return segment.gatv2_logits(p, sums)

    def _gatv2_backward(
        self, p: GATv2, out: Array, mask: Array, d_logits: Array, wanted: Wanted
    ) -> GATv2:
        attention = p.attention.reshape(1, -1)
        by_sender = self.masked_sums(p.reversed(), mask, d_logits)
        by_receiver = self.masked_sums(p, mask, d_logits)
        by_feature, d_features = p.kernel, p.features  # both empty, unless there are features
        if len(p.kernel):
            by_feature = self.masked_features(p, mask, d_logits)
            scaled = dataclasses.replace(p, kernel=p.kernel * attention)
            d_features = self.masked_products(scaled, mask, d_logits)
        # LeakyReLU(x) is x times its slope, so the attention's gradient needs no pass over edges.
        d_attention = jnp.sum(by_sender * p.at_sender, axis=0)
        d_attention += jnp.sum(by_receiver * p.at_receiver, axis=0)
        d_attention += jnp.sum(by_feature * p.kernel, axis=0)
        return dataclasses.replace(
            p,
            at_sender=by_sender * attention,
            at_receiver=by_receiver * attention,
            attention=d_attention.reshape(p.attention.shape),
            features=d_features,
            kernel=by_feature * attention,
        )
