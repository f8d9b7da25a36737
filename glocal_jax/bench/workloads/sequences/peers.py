"""The BiLSTM in PyTorch, with the weights of ours."""

import functools
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.nn.utils import rnn

from glocal_jax.bench.workloads import on_torch
from glocal_jax.bench.workloads.cases import Case
from glocal_jax.bench.workloads.runners import Call
from glocal_jax.bench.workloads.sequences import examples
from glocal_jax.bench.workloads.torch_calls import TorchRunner
from glocal_jax.nn import BiLSTM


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


def tensor(parameter: Any) -> torch.Tensor:
    """Copy an array to this process's device."""
    return torch.tensor(np.array(parameter[...]), device=on_torch.device)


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


class Runner(TorchRunner):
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
