"""The post tagger in PyTorch, with the weights of ours."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from glocal_jax.bench.torch_lstm import Lengths, TorchBiLSTM, tensor
from glocal_jax.posts.batches import Batch
from glocal_jax.posts.tagger import Tagger


def torch_tagger(ours: Tagger, packed: bool) -> Callable[..., torch.Tensor]:
    """The same network. It too spells each word type of a batch once."""
    layer: Any = ours.layers[0]
    speller, lstm = TorchBiLSTM(ours.speller, packed), TorchBiLSTM(layer.lstm, packed)
    words, letters = tensor(ours.words), tensor(ours.bytes)
    linears = layer.attention.hidden, layer.attention.score, layer.hidden, layer.output
    attend, score, hidden, output = (
        functools.partial(
            torch.nn.functional.linear,
            weight=tensor(f.kernel).t().contiguous(),
            bias=tensor(f.bias),
        )
        for f in linears
    )

    def tag(rows: Any, spelling: Any, types: Any, sizes: Lengths, lengths: Lengths) -> torch.Tensor:
        forward, backward = speller(letters[spelling], sizes).chunk(2, dim=-1)
        last = forward.flatten(0, 1)[sizes.mirrored[:, 0]]
        states = lstm(torch.cat([words[rows], last, backward[:, 0]], 1)[types], lengths)
        raw = score(attend(states).tanh()).sigmoid() * lengths.is_real
        states = states * (raw / raw.sum(1, keepdim=True) * lengths.on_device[:, None, None])
        return output(hidden(states).tanh()).log_softmax(-1)

    return tag


def tagger_inputs(batch: Batch) -> tuple[Any, ...]:
    """Give `torch_tagger`'s arguments. PyTorch gets the types without padding, longest first."""
    sizes = np.count_nonzero(batch.spelling, axis=1)
    n_type = np.count_nonzero(sizes)
    order = np.argsort(-sizes[:n_type], kind="stable")
    types = np.argsort(order)[batch.types.clip(max=n_type - 1)]
    arrays = batch.rows[order], batch.spelling[order], types
    return (
        *(tensor(array).long() for array in arrays),
        Lengths.of(sizes[order], batch.spelling.shape[1]),
        Lengths.of(batch.lengths, batch.types.shape[1]),
    )


def finished(run: Callable[[], Any]) -> Any:
    result = run()
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return result
