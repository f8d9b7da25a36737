"""The BiLSTM in PyTorch, with the weights of ours."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.nn.utils import rnn

from glocal_jax.bench import on_torch
from glocal_jax.bench.cases import Case
from glocal_jax.bench.jax_lstm import make_lstm
from glocal_jax.bench.workloads import sequences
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
        on_host = torch.tensor(lengths, device="cpu").long()
        return cls(on_host, tensor(lengths).long(), mirrored, tensor(back[..., None] >= 0))

    def mirror(self, x: torch.Tensor) -> torch.Tensor:
        return x.flatten(0, 1).index_select(0, self.mirrored.ravel()).view(x.shape)


def tensor(parameter: Any) -> torch.Tensor:
    """Copy an array to PyTorch's default device."""
    return torch.tensor(np.array(parameter[...]))


class TorchBiLSTM(torch.nn.Module):
    """Packed, or as two padded LSTMs, which take PyTorch's fused path. Both ignore padding."""

    def __init__(self, ours: BiLSTM, packed: bool) -> None:
        super().__init__()
        sizes = ours.forward.kernel.shape[0], ours.forward.recurrent_kernel.shape[0]
        self.packed = packed
        make = functools.partial(torch.nn.LSTM, *sizes, batch_first=True, bidirectional=packed)
        self.lstms: Any = torch.nn.ModuleList(make() for _ in range(1 if packed else 2))
        for n, weights in enumerate((ours.forward, ours.backward)):
            lstm, suffix = (self.lstms[0], "_reverse" * n) if packed else (self.lstms[n], "")
            values = (
                weights.kernel,
                weights.recurrent_kernel,
                weights.bias,
                np.zeros_like(weights.bias[...]),
            )
            for name, value in zip(
                ("weight_ih", "weight_hh", "bias_ih", "bias_hh"), values, strict=True
            ):
                getattr(lstm, f"{name}_l0{suffix}").data = tensor(value).t().contiguous()
        for module in self.modules():
            if isinstance(module, torch.nn.LSTM):
                module.flatten_parameters()  # cuDNN wants the weights in one block

    def forward(self, x: torch.Tensor, lengths: Lengths) -> torch.Tensor:
        if self.packed:
            packed = rnn.pack_padded_sequence(x, lengths.on_host, batch_first=True)
            states = self.lstms[0](packed)[0]
            return rnn.pad_packed_sequence(states, True, total_length=x.shape[1])[0]
        reverse = lengths.mirror(self.lstms[1](lengths.mirror(x))[0])
        return torch.cat([self.lstms[0](x)[0], reverse], dim=-1) * lengths.is_real


class Runner(on_torch.TorchRunner):
    def __init__(self, case: Case, _: Path, packed: bool) -> None:
        x, lengths = sequences(case)
        with on_torch.device:
            self._layer = TorchBiLSTM(make_lstm(case), packed)
            self._x, self._lengths = tensor(x).requires_grad_(), Lengths.of(lengths, x.shape[1])

    def forward(self) -> Callable[[], Any]:
        return torch.no_grad()(lambda: on_torch.finished(self._layer(self._x, self._lengths)))

    def gradient(self) -> Callable[[], Any]:
        def run() -> Any:
            loss = self._layer(self._x, self._lengths).square().sum()
            gradients = torch.autograd.grad(loss, [self._x, *self._layer.parameters()])
            return on_torch.finished(gradients[0])

        return run
