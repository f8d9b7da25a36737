"""The two-layer network on PyG's GATConv, with self-loops added and edges sorted beforehand."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from torch_geometric.nn import GATConv
from torch_geometric.utils import add_self_loops, sort_edge_index

RATE = 0.5


class Network(torch.nn.Module):
    def __init__(self, w: Mapping[str, np.ndarray]) -> None:
        super().__init__()
        self.layers: Any = torch.nn.ModuleList()
        for n in range(2):
            heads, width = w[f"sender_attention{n}"].shape
            layer = GATConv(len(w[f"kernel{n}"]), width, heads, dropout=RATE, add_self_loops=False)
            layer.lin.weight.data = torch.tensor(w[f"kernel{n}"].T.copy())
            layer.att_src.data = torch.tensor(w[f"sender_attention{n}"][None])
            layer.att_dst.data = torch.tensor(w[f"receiver_attention{n}"][None])
            layer.bias.data = torch.tensor(w[f"bias{n}"])
            self.layers.append(layer)

    def forward(self, x: torch.Tensor, edges: torch.Tensor) -> torch.Tensor:
        for n, layer in enumerate(self.layers):
            x = layer(torch.nn.functional.dropout(x.relu() if n else x, RATE, self.training), edges)
        return x

    def loss(self, x: torch.Tensor, edges: torch.Tensor) -> torch.Tensor:
        return self(x, edges).square().sum() / len(x)


class System:
    """`name` is "pyg", "pyg-compiled", or "pyg-graphed": compiled and replayed as CUDA graphs."""

    def __init__(self, name: str, w: Mapping[str, np.ndarray]) -> None:
        torch.set_float32_matmul_precision("highest")
        self.gpu = torch.cuda.is_available()
        self.device = torch.cuda.get_device_name() if self.gpu else "cpu"
        place = "cuda" if self.gpu else "cpu"
        edges = torch.tensor(np.stack([w["senders"], w["receivers"]])).long()
        edges = add_self_loops(edges, num_nodes=len(w["features"]))[0]
        edges = sort_edge_index(edges, sort_by_row=False)
        self.inputs = torch.tensor(w["features"], device=place), edges.to(place)
        for array in self.inputs:  # so that a CUDA graph does not copy them first
            torch._dynamo.mark_static_address(array)
        self.network = Network(w).to(place)
        mode = "reduce-overhead" if name == "pyg-graphed" else None
        self.wrap: Any = functools.partial(torch.compile, mode=mode, disable=name == "pyg")

    def _finished(self, result: Any) -> Any:
        if self.gpu:
            torch.cuda.synchronize()
        return result

    def _set_training(self, training: bool) -> None:
        if self.network.training != training:  # walking the modules takes as long as a GPU's pass
            self.network.train(training)

    def forward(self) -> Callable[[], Any]:
        network = self.wrap(self.network)

        @torch.no_grad()
        def run() -> Any:
            self._set_training(False)
            return self._finished(network(*self.inputs))

        return run

    def _backward(self, training: bool) -> Callable[[], Any]:
        loss = self.wrap(self.network.loss)

        def run() -> Any:
            self._set_training(training)
            self.network.zero_grad()
            loss(*self.inputs).backward()
            return self.network.layers[0].lin.weight.grad.T

        return run

    def gradient(self) -> Callable[[], Any]:
        backward = self._backward(training=False)
        return lambda: self._finished(backward())

    def step(self) -> Callable[[], Any]:
        backward = self._backward(training=True)
        optimiser = torch.optim.Adam(self.network.parameters(), 1e-4, fused=True)

        def run() -> None:
            backward()
            self._finished(optimiser.step())

        return run

    @staticmethod
    def to_numpy(tensor: Any) -> np.ndarray:
        return tensor.detach().cpu().numpy().copy()

    def peak_device_bytes(self) -> int | None:
        return torch.cuda.max_memory_allocated() if self.gpu else None
