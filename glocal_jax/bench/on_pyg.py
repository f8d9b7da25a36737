"""Run a case's network on PyG's layers. Loops, sorting and GCN's weights are done beforehand."""

import functools
import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch_geometric
from jraph import GraphsTuple
from torch_geometric.data import Batch, Data
from torch_geometric.loader import DataLoader

from glocal_jax.bench import on_torch, workloads
from glocal_jax.bench.cases import LAYERS, Case, weight
from glocal_jax.bench.on_torch import finished
from glocal_jax.graphs import Dataset

_RATE = 1e-4


def _data(graph: GraphsTuple, normalised: bool) -> Data:
    graph = workloads.with_loops(graph)
    values = None if graph.edges is None else graph.edges["features"]
    if normalised:
        scale = np.bincount(graph.receivers).astype(np.float32) ** -0.5
        values = scale[graph.senders] * scale[graph.receivers]
    return Data(
        x=torch.tensor(graph.nodes["features"]),
        edge_index=torch.tensor(np.stack([graph.senders, graph.receivers])).long(),
        edge_attr=None if values is None else torch.tensor(values),
    )


@functools.lru_cache(1)
def _all_data(folder: Path, normalised: bool) -> list[Data]:
    return [_data(graph, normalised) for graph in Dataset.load(folder, verify=False)]


def _edge_index(index: torch.Tensor, values: Any, n: int) -> tuple[Any, Any]:
    return torch_geometric.EdgeIndex(index, sparse_size=(n, n), sort_order="col"), values


def _csr(index: torch.Tensor, values: Any, n: int) -> tuple[Any, Any]:
    starts = torch.searchsorted(index[1], torch.arange(n + 1, device=index.device))
    values = torch.ones(index.shape[1], device=index.device) if values is None else values
    return torch.sparse_csr_tensor(starts, index[0], values, (n, n, *values.shape[1:])), None


def _sparse_tensor(index: torch.Tensor, values: Any, n: int) -> tuple[Any, Any]:
    options = {"value": values, "sparse_sizes": (n, n), "is_sorted": True, "trust_data": True}
    return torch_geometric.typing.SparseTensor(row=index[1], col=index[0], **options), None


# From a sorted edge_index, the edges' values and the number of nodes, to a layer's two arguments.
_EDGES: dict[str, Callable[[torch.Tensor, Any, int], tuple[Any, Any]]] = {
    "tensor": lambda index, values, _: (index, values),
    "EdgeIndex": _edge_index,
    "csr": _csr,
    "SparseTensor": _sparse_tensor,
}


class Network(torch.nn.Module):
    def __init__(self, case: Case) -> None:
        super().__init__()
        self.rate, row = case.dropout, LAYERS[case.layer]
        options: dict[str, Any] = {"out_channels": case.heads * case.width, "normalize": False}
        if row.attends:
            options = {"out_channels": case.width, "heads": case.heads, "dropout": case.dropout}
            options["edge_dim"] = case.edge_features or None
        make = functools.partial(getattr(torch_geometric.nn, row.theirs), add_self_loops=False)
        self.layers: Any = torch.nn.ModuleList(make(inputs, **options) for inputs in case.sizes())
        ours = {theirs: name for name, theirs in row.weights.items()}
        for number, layer in enumerate(self.layers):
            for name, parameter in layer.named_parameters():
                turned = parameter.t() if parameter.ndim == 2 else parameter
                turned.data.copy_(torch.tensor(weight(ours[name], number, tuple(turned.shape))))

    def forward(self, x: torch.Tensor, edges: Any, values: Any) -> torch.Tensor:
        for number, layer in enumerate(self.layers):
            x = torch.nn.functional.dropout(x.relu() if number else x, self.rate, self.training)
            x = layer(x, edges, values)
        return x

    def loss(self, x: torch.Tensor, edges: Any, values: Any) -> torch.Tensor:
        return self(x, edges, values).square().sum() / x.shape[0]


class Runner(on_torch.TorchRunner):
    """`mode` is `torch.compile`'s. `workers` says to load in other processes, as on any GPU."""

    def __init__(
        self, case: Case, folder: Path, edges: str = "tensor", mode: str = "", workers: bool = False
    ) -> None:
        torch.compiler.reset()  # or an earlier row's shapes would make this one's dynamic
        self.case, self.folder, self.edges, self.mode = case, folder, _EDGES[edges], mode
        self.gpu = on_torch.device.type == "cuda"
        self.workers = min(max((os.cpu_count() or 1) // 2, 1), 8) if workers or self.gpu else 0
        self.normalised = not LAYERS[case.layer].attends
        self.network = Network(case).to(on_torch.device)

    def _compiled(self, function: Any, dynamic: bool = False) -> Any:
        return torch.compile(function, mode=self.mode, dynamic=dynamic) if self.mode else function

    def _inputs(self, batch: Any) -> tuple[Any, ...]:
        batch = batch.to(on_torch.device, non_blocking=True) if self.gpu else batch
        return batch.x, *self.edges(batch.edge_index, batch.edge_attr, len(batch.x))

    @functools.cached_property
    def inputs(self) -> tuple[Any, ...]:
        chosen = workloads.first_batch(Dataset.load(self.folder, verify=False), self.case)
        inputs = self._inputs(Batch.from_data_list([_data(g, self.normalised) for g in chosen]))
        if isinstance(inputs[1], torch_geometric.EdgeIndex):
            inputs[1].fill_cache_()
        for array in inputs if self.mode else ():
            if array is not None:  # so that a CUDA graph does not copy it first
                torch._dynamo.mark_static_address(array)
        return inputs

    def forward(self) -> Callable[[], Any]:
        network, inputs = self._compiled(self.network.eval()), self.inputs
        return torch.no_grad()(lambda: finished(network(*inputs)))

    def gradient(self) -> Callable[[], Any]:
        loss, inputs = self._compiled(self.network.eval().loss), self.inputs
        name = next(iter(LAYERS[self.case.layer].weights.values()))
        kernel = self.network.layers[0].get_parameter(name)

        def run() -> Any:
            self.network.zero_grad()
            loss(*inputs).backward()
            return finished(kernel.grad.T)

        return run

    def _trainer(self, dynamic: bool) -> Callable[[tuple[Any, ...]], None]:
        loss = self._compiled(self.network.train().loss, dynamic)
        optimiser = torch.optim.Adam(self.network.parameters(), _RATE, fused=True)

        def train(inputs: tuple[Any, ...]) -> None:
            optimiser.zero_grad()
            loss(*inputs).backward()
            optimiser.step()

        return train

    def step(self) -> Callable[[], Any]:
        train, inputs = self._trainer(dynamic=False), self.inputs
        return lambda: finished(train(inputs))

    def device_bytes(self, function: Callable[[], Any]) -> int | None:
        """A CUDA graph's memory is set aside once, so a replay does not show it."""
        return None if self.mode == "reduce-overhead" else super().device_bytes(function)

    @functools.cached_property
    def loader(self) -> DataLoader:
        return DataLoader(
            _all_data(self.folder, self.normalised),
            self.case.batch_size,
            shuffle=True,
            num_workers=self.workers,
            persistent_workers=self.workers > 0,
            pin_memory=self.gpu,
        )

    def _passes(self, passes: int, use: Callable[[Any], Any]) -> Iterator[dict[str, float]]:
        loader = self.loader
        for _ in range(passes):
            begun = time.perf_counter()
            for batch in loader:
                use(self._inputs(batch))
            finished()
            yield {"seconds": time.perf_counter() - begun, "batches": len(loader)}

    def loading(self, passes: int) -> Iterator[dict[str, float]]:
        return self._passes(passes, lambda _: None)

    def epoch(self, passes: int) -> Iterator[dict[str, float]]:
        return self._passes(passes, self._trainer(dynamic=True))
