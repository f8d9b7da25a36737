"""Run the BiLSTM and the post tagger in PyTorch, with the weights of ours."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.nn.utils import rnn

from glocal_jax.bench.workloads import on_torch
from glocal_jax.bench.workloads.cases import Case
from glocal_jax.bench.workloads.on_torch import TorchRunner, tensor
from glocal_jax.bench.workloads.runners import Call
from glocal_jax.bench.workloads.sequences import examples
from glocal_jax.nn import BiLSTM
from glocal_jax.posts.batches import Batch
from glocal_jax.posts.tagger import Tagger


class Lengths(NamedTuple):
    """What both ways of ignoring padding need, worked out before the timing starts.

    Rows must come longest first, so that packing need not sort them.
    """

    on_host: torch.Tensor
    on_device: torch.Tensor
    mirrored: torch.Tensor  # reads each row backwards, from [batch x time, feature]
    is_real: torch.Tensor

    @classmethod
    def of(cls, lengths: np.ndarray, time: int) -> "Lengths":
        back = lengths[:, None].astype(np.int64) - 1 - np.arange(time)
        mirrored = tensor(np.arange(len(lengths))[:, None] * time + back.clip(0))
        on_host = torch.tensor(lengths).long()
        return cls(on_host, tensor(lengths).long(), mirrored, tensor(back[..., None] >= 0))

    def mirror(self, x: torch.Tensor) -> torch.Tensor:
        return x.flatten(0, 1).index_select(0, self.mirrored.ravel()).view(x.shape)


class TorchBiLSTM(torch.nn.Module):
    """Packed, or as two padded LSTMs, which take PyTorch's fused path. Both ignore padding."""

    def __init__(self, ours: BiLSTM, packed: bool, dtype: torch.dtype) -> None:
        super().__init__()
        sizes = ours.forward.kernel.shape[0], ours.forward.recurrent_kernel.shape[0]
        self.packed = packed
        make = functools.partial(torch.nn.LSTM, *sizes, batch_first=True, bidirectional=packed)
        self.lstms: Any = torch.nn.ModuleList(make() for _ in range(1 if packed else 2))
        self.to(on_torch.device, dtype)  # this also lays the weights in one block, as cuDNN wants
        places = [(self.lstms[0], ""), (self.lstms[-1], "_reverse" if packed else "")]
        for (lstm, suffix), weights in zip(places, (ours.forward, ours.backward), strict=True):
            values = {
                "weight_ih": weights.kernel,
                "weight_hh": weights.recurrent_kernel,
                "bias_ih": weights.bias,
                "bias_hh": np.zeros(weights.bias.shape, np.float32),
            }
            for name, value in values.items():
                getattr(lstm, f"{name}_l0{suffix}").data.copy_(tensor(value).t())

    def forward(self, x: torch.Tensor, lengths: Lengths) -> torch.Tensor:
        if self.packed:
            packed = rnn.pack_padded_sequence(x, lengths.on_host, batch_first=True)
            states = self.lstms[0](packed)[0]
            return rnn.pad_packed_sequence(states, True, total_length=x.shape[1])[0]
        reverse = lengths.mirror(self.lstms[1](lengths.mirror(x))[0])
        return torch.cat([self.lstms[0](x)[0], reverse], dim=-1) * lengths.is_real


def compute_type(case: Case) -> torch.dtype:
    return torch.bfloat16 if case.precision == "bfloat16" else torch.float32


class LstmRunner(TorchRunner):
    def __init__(self, case: Case, folder: Path, packed: bool, graphed: bool = False) -> None:
        super().__init__(graphed)
        batches, dtype = examples.lstm_batches(case, folder), compute_type(case)
        self._lengths = [lengths for _, lengths in batches]
        self._layer = TorchBiLSTM(examples.make_lstm(case), packed, dtype)
        self._batches = [
            (tensor(x).to(dtype).requires_grad_(), Lengths.of(lengths, x.shape[1]))
            for x, lengths in batches
        ]

    def forward(self) -> Call:
        states = torch.no_grad()(self._layer.forward)
        return self.call_each(functools.partial(states, *batch) for batch in self._batches)

    def gradient(self) -> Call:
        def gradients(x: torch.Tensor, lengths: Lengths) -> tuple[torch.Tensor, ...]:
            loss = self._layer(x, lengths).float().square().sum()
            return torch.autograd.grad(loss, [x, *self._layer.parameters()])

        return self.call_each(functools.partial(gradients, *batch) for batch in self._batches)

    def compared(self, measure: str, result: Any) -> np.ndarray:
        """Give the states, or the gradient of the input."""
        arrays = result if measure == "forward" else [gradients[0] for gradients in result]
        return examples.real_tokens(list(map(on_torch.to_numpy, arrays)), self._lengths)


def _tagger(ours: Tagger, packed: bool, dtype: torch.dtype) -> Callable[..., torch.Tensor]:
    """Write our tagger in PyTorch. Like ours, it spells each distinct word of a batch once."""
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


class TaggerRunner(TorchRunner):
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
