"""Run an interaction network in PyG, written as its `MetaLayer` has one, with our weights."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch_geometric.utils import scatter

from glocal_jax.bench.workloads.cases import Case
from glocal_jax.bench.workloads.interaction.examples import timed_graph, weights
from glocal_jax.bench.workloads.on_torch import TorchRunner, tensor, to_numpy
from glocal_jax.bench.workloads.runners import Call, summed_over_nodes


class PygRunner(TorchRunner):
    def __init__(
        self, case: Case, folder: Path, compiled: bool = False, graphed: bool = False
    ) -> None:
        super().__init__(graphed)
        graph = timed_graph(case, folder, sort=True)
        self._compiles = compiled
        self._params = {name: tensor(w).requires_grad_() for name, w in weights(case).items()}
        self._senders, self._receivers = (
            tensor(graph.senders).long(),
            tensor(graph.receivers).long(),
        )
        features = (graph.nodes, graph.edges) if case.edge_features else (graph.nodes,)
        self._features = [tensor(array).requires_grad_() for array in features]

    def _compiled(self, function: Callable) -> Callable:
        return torch.compile(function) if self._compiles else function

    def _mlp(self, name: str, *parts: torch.Tensor) -> torch.Tensor:
        def linear(layer: str, x: torch.Tensor) -> torch.Tensor:
            return torch.addmm(self._params[f"{layer}_bias"], x, self._params[f"{layer}_kernel"])

        return linear(f"{name}_output", linear(f"{name}_hidden", torch.cat(parts, dim=1)).relu())

    def _block(self, x: torch.Tensor, *edge_features: torch.Tensor) -> list[torch.Tensor]:
        ends = x.index_select(0, self._senders), x.index_select(0, self._receivers)
        messages = self._mlp("edge", *edge_features, *ends)
        nodes = self._mlp("node", x, scatter(messages, self._receivers, dim_size=len(x)))
        return [nodes, messages] if edge_features else [nodes]

    def _loss(self, *features: torch.Tensor) -> torch.Tensor:
        total: Any = sum(out.square().sum() for out in self._block(*features))
        return total / len(features[0])

    def forward(self) -> Call:
        block = self._compiled(self._block)
        return self.call(torch.no_grad()(lambda: block(*self._features)))

    def gradient(self) -> Call:
        loss, leaves = self._compiled(self._loss), [*self._features, *self._params.values()]
        return self.call(lambda: torch.autograd.grad(loss(*self._features), leaves))

    def compared(self, measure: str, result: Any) -> np.ndarray:
        """Give the nodes' outputs, or the gradient of their inputs."""
        found = to_numpy(result[0])
        if measure == "forward":
            return found
        return summed_over_nodes(to_numpy(self._features[0]), found)
