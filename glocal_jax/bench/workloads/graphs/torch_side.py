"""Run a case's graph network on PyG's layers, with the weights of ours.

Self loops, the sorting of edges and GCN's weights are prepared before the timing starts.
"""

import contextlib
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch_geometric
from jraph import GraphsTuple
from torch_geometric.data import Batch, Data
from torch_geometric.loader import DataLoader

from glocal_jax.bench.workloads import on_torch
from glocal_jax.bench.workloads.cases import Case, weight
from glocal_jax.bench.workloads.graphs import examples
from glocal_jax.bench.workloads.graphs.layers import LAYERS
from glocal_jax.bench.workloads.on_torch import TorchRunner
from glocal_jax.bench.workloads.runners import LEARNING_RATE, Call, Pass, summed_over_nodes
from glocal_jax.nn.pyg.weights import NAMES, copy_to_pyg

Values = torch.Tensor | None  # of the edges: their features, or GCN's weights

_CLASSES = {
    "glocal": torch_geometric.nn.GATConv,  # ours is given β = 1
    "gat": torch_geometric.nn.GATConv,
    "gatv2": torch_geometric.nn.GATv2Conv,
    "gcn": torch_geometric.nn.GCNConv,
    "sage": torch_geometric.nn.SAGEConv,
    "gin": torch_geometric.nn.GINConv,
    "transformer": torch_geometric.nn.TransformerConv,
}


def _make_layer(case: Case, inputs: int) -> torch.nn.Module:
    """Make PyG's layer. It adds no self loops and does not normalise: the edges come prepared."""
    kind = LAYERS[case.layer]
    make = _CLASSES[case.layer]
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


def _compared_kernel(layer: Any, case: Case) -> Any:
    if case.layer == "gin":
        return layer.nn[0].weight
    return layer.get_parameter(NAMES[type(layer).__name__][LAYERS[case.layer].compared])


class Network(torch.nn.Module):
    def __init__(self, case: Case) -> None:
        super().__init__()
        self.dropout = case.dropout
        self.dtype = torch.bfloat16 if case.precision == "bfloat16" else torch.float32
        self.layers: Any = torch.nn.ModuleList(_make_layer(case, n) for n in case.sizes())
        for number, layer in enumerate(self.layers):
            copy_to_pyg(layer, functools.partial(weight, layer=number))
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


def _data(graph: GraphsTuple, layer: str) -> Data:
    graph = examples.for_peers(graph, LAYERS[layer].loops)
    values = None if graph.edges is None else graph.edges["features"]
    if layer == "gcn":
        scale = np.bincount(graph.receivers).astype(np.float32) ** -0.5
        values = scale[graph.senders] * scale[graph.receivers]
    return Data(
        x=torch.tensor(graph.nodes["features"]),
        edge_index=torch.tensor(np.stack([graph.senders, graph.receivers])).long(),
        edge_attr=None if values is None else torch.tensor(values),
    )


@functools.lru_cache(1)
def _all_data(folder: Path, layer: str) -> list[Data]:
    return [_data(graph, layer) for graph in examples.load(folder)]


def _plain(index: torch.Tensor, values: Values, n: int) -> tuple[Any, ...]:
    return (index,) if values is None else (index, values)


def _edge_index(index: torch.Tensor, values: Values, n: int) -> tuple[Any, ...]:
    return _plain(torch_geometric.EdgeIndex(index, sparse_size=(n, n), sort_order="col"), values, n)


def csr(index: torch.Tensor, values: Values, n_receiver: int, n_sender: int) -> torch.Tensor:
    """Give the transposed adjacency matrix of edges that are sorted by receiver."""
    starts = torch.searchsorted(index[1], torch.arange(n_receiver + 1, device=index.device))
    values = torch.ones(index.shape[1], device=index.device) if values is None else values
    shape = n_receiver, n_sender, *values.shape[1:]
    return torch.sparse_csr_tensor(starts, index[0], values, shape, check_invariants=False)


def _sparse_tensor(index: torch.Tensor, values: Values, n: int) -> tuple[Any, ...]:
    options = {"value": values, "sparse_sizes": (n, n), "is_sorted": True, "trust_data": True}
    return (torch_geometric.typing.SparseTensor(row=index[1], col=index[0], **options),)


# From a sorted edge_index, the edges' values and the number of nodes, to a layer's arguments.
_EDGES: dict[str, Callable[[torch.Tensor, Values, int], tuple[Any, ...]]] = {
    "tensor": _plain,
    "EdgeIndex": _edge_index,
    "csr": lambda index, values, n: (csr(index, values, n, n),),
    "SparseTensor": _sparse_tensor,
}


class PygRunner(TorchRunner):
    """Runs PyG. `compiled` applies `torch.compile`, and `workers` loads in other processes."""

    def __init__(
        self,
        case: Case,
        folder: Path,
        edges: str = "tensor",
        compiled: bool = False,
        graphed: bool = False,
        workers: bool = False,
    ) -> None:
        super().__init__(graphed)
        self._case, self._folder, self._edges = case, folder, edges
        self._compiles, self._workers = compiled, workers
        self.network = Network(case)

    def _compiled(self, function: Callable, dynamic: bool = False) -> Callable:
        return torch.compile(function, dynamic=dynamic) if self._compiles else function

    def _inputs(self, batch: Batch) -> tuple[Any, ...]:
        index, values = batch.edge_index, batch.edge_attr
        if self.network.dtype == torch.bfloat16 and (values is not None or self._edges == "csr"):
            # A sparse product wants its two sides in one type.
            values = batch.x.new_ones(index.shape[1]) if values is None else values
            values = values.to(torch.bfloat16)
        return batch.x, *_EDGES[self._edges](index, values, len(batch.x))

    @functools.cached_property
    def inputs(self) -> tuple[Any, ...]:
        chosen = examples.first_batch(examples.load(self._folder), self._case)
        batch = Batch.from_data_list([_data(graph, self._case.layer) for graph in chosen])
        inputs = self._inputs(batch.to(on_torch.device))
        if isinstance(inputs[1], torch_geometric.EdgeIndex):
            inputs[1].fill_cache_()
        return inputs

    def forward(self) -> Call:
        network, inputs = self._compiled(self.network.eval()), self.inputs
        return self.call(torch.no_grad()(lambda: network(*inputs)))

    def gradient(self) -> Call:
        loss = self._compiled(self.network.eval().loss)
        x, *edges = self.inputs
        kernel = _compared_kernel(self.network.layers[0], self._case)
        x = x.detach().requires_grad_(self._case.input_gradient)

        def work() -> torch.Tensor:
            self.network.zero_grad()
            x.grad = None
            loss(x, *edges).backward()
            return x.grad if self._case.input_gradient else kernel.grad.T

        return self.call(work)

    def step(self) -> Call:
        """On a GPU, the graph holds the whole of it: the loss, its gradient and Adam."""
        trainer = Trainer(self.network, self._compiled(self.network.loss), self.graphed)
        return self.call(functools.partial(trainer.step, *self.inputs))

    def compared(self, measure: str, result: Any) -> np.ndarray | None:
        if measure == "gradient" and self._case.input_gradient:
            return summed_over_nodes(on_torch.to_numpy(self.inputs[0]), on_torch.to_numpy(result))
        return on_torch.to_numpy(result) if measure in ("forward", "gradient") else None

    @functools.cached_property
    def _loader(self) -> DataLoader:
        data = _all_data(self._folder, self._case.layer)
        options = on_torch.loader_options(self._workers)
        return DataLoader(data, self._case.batch_size, shuffle=True, **options)

    def loading(self) -> Pass:
        return on_torch.each_batch(self._loader, self._inputs)

    def epoch(self) -> Pass:
        trainer = Trainer(self.network, self._compiled(self.network.loss, dynamic=True))
        return on_torch.each_batch(self._loader, lambda batch: trainer.step(*self._inputs(batch)))
