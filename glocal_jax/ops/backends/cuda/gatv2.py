"""The `cuda` back end's GATv2 logits: the kernels of `kernels/gatv2.cu`."""

import jax.numpy as jnp
from jaxtyping import Array, Float

from glocal_jax.ops.backends.attention_passes import GATv2Passes
from glocal_jax.ops.backends.cuda.teams import QUAD, Teams, csr, sizes_of
from glocal_jax.ops.extension import Result
from glocal_jax.ops.operands import GATv2

_MESSAGES_PER_TEAM = 64  # kMessagesPerTeam in gatv2.cu


def _teams(p: GATv2) -> Teams:
    sizes = sizes_of(p.edges, p.self_loops)._replace(features=len(p.kernel), slope=p.slope)
    heads, width = p.attention.shape
    return Teams("gatv2", sizes, heads, width)


class CudaGATv2(GATv2Passes):
    def gatv2_logits(self, p: GATv2) -> Float[Array, "message head"]:
        return super().gatv2_logits(p.widened(QUAD))

    def gatv2_forward(self, p: GATv2, keep: bool) -> tuple[Array, Array]:
        n_message = len(p.features)
        operands = [p.at_sender, p.at_receiver, p.attention, p.features, p.kernel]
        operands += [p.edges.senders, p.edges.receivers]
        mask_shape = n_message, p.attention.size // QUAD
        results: list[Result] = [(n_message, len(p.attention)), (mask_shape, jnp.uint8)]
        logits, mask = _teams(p).launch("gatv2_logits", n_message, operands, results)
        return logits, mask

    def masked_sums(self, p: GATv2, mask: Array, d_logits: Array) -> Array:
        operands = [mask, d_logits, *csr(p.edges, p.self_loops)]
        n_receiver = p.edges.n_receiver
        return _teams(p).launch("masked_sums", n_receiver, operands, [p.at_receiver.shape])[0]

    def masked_features(self, p: GATv2, mask: Array, d_logits: Array) -> Array:
        teams = _teams(p)
        n_team = -(-len(p.features) // _MESSAGES_PER_TEAM)
        operands = [mask, d_logits, p.features, p.edges.senders, p.edges.receivers]
        shape = teams.blocks(n_team), *p.kernel.shape
        [by_block] = teams.launch("masked_features", n_team, operands, [shape])
        return by_block.sum(axis=0)

    def masked_products(self, p: GATv2, mask: Array, d_logits: Array) -> Array:
        teams = _teams(p)
        operands = [mask, d_logits, p.kernel, p.edges.senders, p.edges.receivers]
        shape = teams.parts, *p.features.shape
        [by_part] = teams.launch("masked_products", len(p.features), operands, [shape])
        return by_part.sum(axis=0)
