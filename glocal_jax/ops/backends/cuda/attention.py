"""The `cuda` back end's attention: the kernels of `kernels/attention.cu`."""

import dataclasses
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float

from glocal_jax.graphs.edges import Edges
from glocal_jax.ops.backends.attention_passes import AttentionPasses
from glocal_jax.ops.backends.cuda.teams import QUAD, Teams, csr, sizes_of
from glocal_jax.ops.backends.heads import flatten
from glocal_jax.ops.backends.indexing import zero_absent
from glocal_jax.ops.extension import Result
from glocal_jax.ops.gradients import Wanted
from glocal_jax.ops.operands import Attention
from glocal_jax.ops.randomness import threshold_and_scale


class _Saved(NamedTuple):
    low: Float[Array, "receiver row"]  # the part of the result from LeakyReLU's low side
    softmax: Float[Array, "receiver head 4"]
    sender_logits: Float[Array, "sender head"]  # if they came from a vector


def _teams(a: Attention, edges: Edges, keep: bool) -> Teams:
    """`edges` are those of `a`, in the direction that a kernel walks them."""
    threshold, scale = threshold_and_scale(0.0 if a.seed is None else a.rate)
    sizes = sizes_of(edges, a.self_loops)._replace(
        has_node_logits=a.sender_logits is not None,
        has_beta=a.beta is not None,
        keep=keep,
        keep_low=keep and a.has_node_terms and a.slope != 1,
        threshold=threshold,
        scale=float(scale),
        slope=a.slope,
    )
    _, heads, width = a.values.shape
    return Teams(
        "attention",
        sizes,
        heads,
        width,
        bfloat16=a.values.dtype == jnp.bfloat16,
        vectors=a.has_vectors,
        edge_logits=a.edge_logits is not None,
    )


def _operands(a: Attention, edges: Edges, sender_logits: Array | None) -> list[Array | None]:
    vectors = [a.sender_attention, a.receiver_attention]
    logits = [sender_logits, a.receiver_logits, a.edge_logits]
    return [flatten(a.values), *vectors, *logits, a.beta, a.seed, *csr(edges, a.self_loops)]


class CudaAttention(AttentionPasses):
    def attend(self, a: Attention) -> Float[Array, "receiver head width"]:
        stored = a.widened(QUAD)
        if a.bfloat16:
            stored = dataclasses.replace(stored, values=stored.values.astype(jnp.bfloat16))
        return super().attend(stored)[..., : a.values.shape[2]].astype(jnp.float32)

    def attention_forward(self, a: Attention, keep: bool) -> tuple[Array, _Saved]:
        teams = _teams(a, a.edges, keep)
        keep_low = teams.sizes.keep_low
        _, heads, width = a.values.shape
        n_receiver = a.edges.n_receiver
        results: list[Result] = [
            ((n_receiver, heads * width), a.values.dtype),
            ((n_receiver if keep_low else 0, heads * width), a.values.dtype),
            (n_receiver if keep else 0, heads, 4),
            (n_receiver if keep and a.has_vectors else 0, heads),
        ]
        kernel = "attend_keeping_low" if keep_low else "attend"
        operands = _operands(a, a.edges, a.sender_logits)
        out, *saved = teams.launch(kernel, n_receiver, operands, results)
        return out.reshape(n_receiver, heads, width), _Saved(*saved)

    def attention_backward(
        self, a: Attention, out: Array, saved: _Saved, d_out: Array, wanted: Wanted
    ) -> Attention:
        n_sender, heads, width = a.values.shape
        n_receiver = a.edges.n_receiver
        d_out = flatten(d_out)
        of_receivers, d_receiver_logits = _teams(a, a.edges, keep=True).launch(
            "prepare_backward",
            n_receiver,
            [flatten(out), saved.low, saved.softmax, d_out],
            [saved.softmax.shape, (n_receiver, heads)],
        )

        outgoing = a.edges.reversed()
        teams = _teams(a, outgoing, keep=True)
        operands = _operands(a, outgoing, saved.sender_logits if a.has_vectors else a.sender_logits)
        operands += [of_receivers, d_receiver_logits, d_out]
        results: list[Result] = [
            ((n_sender, heads * width), a.values.dtype),
            (teams.blocks(n_sender) if a.has_vectors else 0, 2 * heads * width),
            (0 if a.sender_logits is None else n_sender, heads),
            (0 if a.edge_logits is None else a.n_message, heads),
            (0 if a.beta is None else n_sender, heads),
        ]
        gradients = teams.launch("attend_backward", n_sender, operands, results)
        d_values, d_vectors, d_sender_logits, d_edge_logits, d_beta = gradients

        d_sender, d_receiver = d_vectors.sum(axis=0).reshape(2, heads, width)
        if a.edge_logits is not None:
            d_edge_logits = zero_absent(a.messages(), d_edge_logits)
        return a.replacing(
            values=d_values.reshape(a.values.shape),
            sender_attention=d_sender,
            receiver_attention=d_receiver,
            sender_logits=d_sender_logits,
            receiver_logits=d_receiver_logits,
            edge_logits=d_edge_logits,
            beta=d_beta.sum(axis=1),
        )
