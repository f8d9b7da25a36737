"""A case's network on PyG's layers, with the weights of ours."""

import contextlib
from typing import Any

import torch
import torch_geometric

from glocal_jax.bench.workloads import on_torch
from glocal_jax.bench.workloads.cases import Case, weight
from glocal_jax.bench.workloads.graphs.layers import LAYERS
from glocal_jax.bench.workloads.runners import LEARNING_RATE


def _make_layer(case: Case, inputs: int) -> torch.nn.Module:
    """Loops and GCN's weights are in the edges already."""
    kind = LAYERS[case.layer]
    make = getattr(torch_geometric.nn, kind.theirs)
    if case.layer == "gin":
        first = torch.nn.Linear(inputs, case.outputs)
        second = torch.nn.Linear(case.outputs, case.outputs)
        layer = make(torch.nn.Sequential(first, torch.nn.ReLU(), second))
        layer.eps = layer.eps.squeeze()  # with an axis, it would turn bfloat16 inputs to float32
        return layer
    options: dict[str, Any] = {"add_self_loops": False} if kind.loops else {}
    if not kind.attends:
        return make(inputs, case.outputs, normalize=False, **options)
    options |= {"heads": case.heads, "dropout": case.dropout}
    return make(inputs, case.width, edge_dim=case.edge_features or None, **options)


class Network(torch.nn.Module):
    def __init__(self, case: Case) -> None:
        super().__init__()
        self.dropout = case.dropout
        self.dtype = torch.bfloat16 if case.precision == "bfloat16" else torch.float32
        self.layers: Any = torch.nn.ModuleList(_make_layer(case, n) for n in case.sizes())
        ours = {theirs: name for name, theirs in LAYERS[case.layer].weights.items()}
        for number, layer in enumerate(self.layers):
            for name, parameter in layer.named_parameters():
                turned = parameter.t() if parameter.ndim == 2 else parameter
                turned.data.copy_(torch.tensor(weight(ours[name], number, tuple(turned.shape))))
        self.to(on_torch.device)

    def mixed_precision(self) -> contextlib.AbstractContextManager:
        """Keep the parameters in float32, as ours are. A CUDA graph cannot cache their casts."""
        enabled = self.dtype == torch.bfloat16
        return torch.autocast(on_torch.device.type, torch.bfloat16, enabled, cache_enabled=False)

    def layer_input(self, x: torch.Tensor, number: int) -> torch.Tensor:
        x = (x.relu() if number else x).to(self.dtype)
        return torch.nn.functional.dropout(x, self.dropout, self.training)

    def forward(self, x: torch.Tensor, *edges: Any) -> torch.Tensor:
        """`edges` are a layer's further arguments: the edges, and their values if they have any."""
        with self.mixed_precision():
            for number, layer in enumerate(self.layers):
                x = layer(self.layer_input(x, number), *edges)
        return x

    def loss(self, *inputs: Any) -> torch.Tensor:
        out = self(*inputs).float()
        return out.square().sum() / out.shape[0]


class Trainer:
    """Takes Adam's steps. `graphed` has it count them on the GPU, so that a replay counts too."""

    def __init__(self, network: Network, loss: Any, graphed: bool = False) -> None:
        network.train()
        self._loss = loss
        self._adam = torch.optim.Adam(
            network.parameters(), LEARNING_RATE, fused=True, capturable=graphed
        )

    def step(self, *inputs: Any) -> None:
        self._adam.zero_grad()
        self._loss(*inputs).backward()
        self._adam.step()
