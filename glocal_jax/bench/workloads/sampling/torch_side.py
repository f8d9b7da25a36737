"""Train a case's network on PyG's `NeighborLoader`, whose sampling is pyg-lib's."""

import functools
from pathlib import Path
from typing import Any

import numpy as np
import torch
from jraph import GraphsTuple
from torch_geometric.data import Data
from torch_geometric.loader import NeighborLoader
from torch_geometric.utils import trim_to_layer

from glocal_jax.bench.workloads import on_torch
from glocal_jax.bench.workloads.cases import Case
from glocal_jax.bench.workloads.graphs import torch_side
from glocal_jax.bench.workloads.graphs.examples import load
from glocal_jax.bench.workloads.graphs.torch_side import csr
from glocal_jax.bench.workloads.on_torch import TorchRunner
from glocal_jax.bench.workloads.runners import Pass
from glocal_jax.bench.workloads.sampling.examples import fully_sampled, seed_nodes


def _data(graph: GraphsTuple) -> Data:
    order = np.argsort(graph.receivers, kind="stable")
    index = torch.tensor(np.stack([graph.senders[order], graph.receivers[order]])).long()
    return Data(x=torch.tensor(graph.nodes["features"]), edge_index=index)


@functools.lru_cache(1)
def _saved_data(folder: Path) -> Data:
    return _data(load(folder)[0])


class Network(torch_side.Network):
    """`form` is "trimmed", "bipartite" or "sparse".

    With `trim_to_layer`, a layer still gives outputs for the nodes of its outermost hop. The other
    two forms compute only what the next layer reads, on an `edge_index` or on a sparse matrix.
    """

    def __init__(self, case: Case, form: str) -> None:
        super().__init__(case)
        self.form = form

    def forward(self, batch: Data) -> torch.Tensor:
        x, index = batch.x, batch.edge_index
        nodes_by_hop, edges_by_hop = batch.num_sampled_nodes, batch.num_sampled_edges
        with self.mixed_precision():
            for number, layer in enumerate(self.layers):
                if self.form == "trimmed":
                    x, index, _ = trim_to_layer(number, nodes_by_hop, edges_by_hop, x, index)
                    x = layer(self.layer_input(x, number), index)
                    continue
                x, hops = self.layer_input(x, number), len(self.layers) - number
                n_receiver = sum(nodes_by_hop[:hops])
                edges = index[:, : sum(edges_by_hop[:hops])]
                if self.form == "sparse":
                    edges = csr(edges, x.new_ones(edges.shape[1]), n_receiver, len(x))
                x = layer((x, x[:n_receiver]), edges)
        return x[: batch.batch_size]


class PygRunner(TorchRunner):
    def __init__(self, case: Case, folder: Path, form: str, workers: bool = False) -> None:
        super().__init__()
        self._case, self._form = case, form
        seeds = seed_nodes(load(folder)[0], case)
        options = on_torch.loader_options(workers)
        self._loader = self._neighbour_loader(
            _saved_data(folder), seeds, batch_size=case.batch_size, shuffle=True, **options
        )

    def _neighbour_loader(self, data: Data, seeds: np.ndarray, **options: Any) -> NeighborLoader:
        fanouts, nodes = list(self._case.fanouts), torch.tensor(seeds).long()
        return NeighborLoader(data, fanouts, input_nodes=nodes, is_sorted=True, **options)

    def loading(self) -> Pass:
        return on_torch.each_batch(self._loader, lambda _: None)

    def epoch(self) -> Pass:
        network = Network(self._case, self._form)
        return on_torch.each_batch(self._loader, torch_side.Trainer(network, network.loss).step)

    def compared(self, measure: str, result: Any) -> np.ndarray | None:
        """Samples differ between systems, so give the outputs on a graph that leaves no choice."""
        if measure != "epoch":
            return None
        graph, seeds = fully_sampled(self._case)
        [batch] = self._neighbour_loader(_data(graph), seeds, batch_size=len(seeds))
        network = Network(self._case, self._form).eval()
        return on_torch.to_numpy(network(batch.to(on_torch.device)))
