"""Graph regression with edge features, from PyG's data and layers. It needs the [bench] extra."""

import jax.numpy as jnp
import jraph
import optax
import torch
import torch_geometric as pyg
from flax import nnx

from glocal_jax import graphs, nn

BATCH = 32


def molecules(count: int) -> list[pyg.data.Data]:
    """Make rings of atoms. The target is the mean of a bond's first feature times its atom's."""
    torch.manual_seed(0)
    data = []
    for n in torch.randint(5, 20, (count,)).tolist():
        x, bonds, atoms = torch.rand(n, 6), torch.rand(n, 3), torch.arange(n)
        y = 4 * (bonds[:, 0] * x[:, 0]).mean().reshape(1)
        data.append(pyg.data.Data(x, torch.stack([atoms, atoms.roll(1)]), bonds, y))
    return data


def pyg_layers() -> list[torch.nn.Module]:
    first = pyg.nn.GATv2Conv(6, 8, heads=4, edge_dim=3)
    return [first, pyg.nn.GraphNorm(32), pyg.nn.GATConv(32, 1, edge_dim=3)]


class Model(nnx.Module):
    def __init__(self, *layers: torch.nn.Module) -> None:
        self.first, self.norm, self.second = map(nn.from_pyg, layers)  # settings and weights

    def __call__(self, graph: jraph.GraphsTuple) -> jnp.ndarray:
        edges, bonds = graphs.Edges.of(graph), graph.edges["features"]
        x = nnx.relu(self.norm(self.first(graph.nodes["features"], edges, bonds), edges))
        return nn.pool(self.second(x, edges, bonds), "mean", n_node=graph.n_node)


@nnx.jit
def step(model: Model, optimiser: nnx.Optimizer, batch: jraph.GraphsTuple) -> jnp.ndarray:
    real, wanted = jraph.get_graph_padding_mask(batch), batch.globals["label"]
    error = nnx.value_and_grad(lambda m: jnp.mean((m(batch)[:, 0] - wanted) ** 2, where=real))
    loss, gradients = error(model)
    optimiser.update(model, gradients)
    return loss


def train(model: Model, data: list[pyg.data.Data], epochs: int) -> list[float]:
    optimiser = nnx.Optimizer(model, optax.sgd(0.05), wrt=nnx.Param)
    batches = [graphs.batch([graphs.from_pyg(b)]) for b in pyg.loader.DataLoader(data, BATCH)]
    return [float(step(model, optimiser, batch)) for _ in range(epochs) for batch in batches]


if __name__ == "__main__":
    losses = train(Model(*pyg_layers()), molecules(512), epochs=20)
    print(f"The loss fell from {losses[0]:.3f} to {losses[-1]:.3f}.")
