"""The post tagger in PyTorch, with the weights of ours."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch

from glocal_jax.bench.workloads import on_torch
from glocal_jax.bench.workloads.cases import Case
from glocal_jax.bench.workloads.runners import Call
from glocal_jax.bench.workloads.sequences import examples
from glocal_jax.bench.workloads.sequences.peers import Lengths, TorchBiLSTM, compute_type, tensor
from glocal_jax.bench.workloads.torch_calls import TorchRunner
from glocal_jax.posts.batches import Batch
from glocal_jax.posts.tagger import Tagger


def _tagger(ours: Tagger, packed: bool, dtype: torch.dtype) -> Callable[..., torch.Tensor]:
    """The same network. It too spells each word type of a batch once."""
    layer: Any = ours.layers[0]
    speller, lstm = TorchBiLSTM(ours.speller, packed, dtype), TorchBiLSTM(layer.lstm, packed, dtype)
    words, letters = tensor(ours.words).to(dtype), tensor(ours.bytes).to(dtype)
    linears = layer.attention.hidden, layer.attention.score, layer.hidden, layer.output
    attend, score, hidden, output = (
        functools.partial(
            torch.nn.functional.linear,
            weight=tensor(f.kernel).t().contiguous().to(dtype),
            bias=tensor(f.bias).to(dtype),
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


def _inputs(batch: Batch) -> tuple[Any, ...]:
    """Give the tagger's arguments. PyTorch gets the types without padding, longest first."""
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


class Runner(TorchRunner):
    def __init__(self, case: Case, folder: Path, packed: bool, graphed: bool = False) -> None:
        super().__init__(graphed)
        batches, vectors = examples.tagger_batches(case, folder)
        self._lengths = [batch.lengths for batch in batches]
        self._tag = _tagger(examples.make_tagger(vectors), packed, compute_type(case))
        self._batches = list(map(_inputs, batches))

    def forward(self) -> Call:
        tag = torch.no_grad()(self._tag)
        return self.call_each(functools.partial(tag, *batch) for batch in self._batches)

    def compared(self, measure: str, result: Any) -> np.ndarray:
        return examples.real_tokens(list(map(on_torch.to_numpy, result)), self._lengths)
