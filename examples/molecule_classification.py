"""Classify molecules with GINE, from integer atom and bond types: is there a C=O double bond?"""

import jax.numpy as jnp
import jraph
import numpy as np
import optax
from flax import nnx
from jax import Array

from glocal_jax import graphs, nn

CARBON, OXYGEN, NITROGEN = range(3)
SINGLE, DOUBLE = range(2)
WIDTH = 32


def molecule(random: np.random.Generator) -> jraph.GraphsTuple:
    """Make a random chain of atoms. Each bond is an edge in both directions."""
    n_atom = random.integers(5, 15)
    atoms, bonds = random.integers(3, size=n_atom), random.integers(2, size=n_atom - 1)
    left, right = np.arange(n_atom - 1), np.arange(1, n_atom)
    senders, receivers, bonds = np.r_[left, right], np.r_[right, left], np.r_[bonds, bonds]
    carbonyl = (atoms[senders] == CARBON) & (atoms[receivers] == OXYGEN) & (bonds == DOUBLE)
    return jraph.GraphsTuple(
        nodes={"atom": atoms},
        edges={"bond": bonds},
        globals={"label": np.array([carbonyl.any()], np.float32)},
        senders=senders,
        receivers=receivers,
        n_node=np.array([n_atom]),
        n_edge=np.array([len(senders)]),
    )


class Model(nnx.Module):
    def __init__(self, rngs: nnx.Rngs) -> None:
        self.atoms, self.bonds = nnx.Embed(3, WIDTH, rngs=rngs), nnx.Embed(2, WIDTH, rngs=rngs)
        first, second = (nnx.Linear(WIDTH, WIDTH, rngs=rngs) for _ in range(2))
        self.convolution = nn.GINEConv(nnx.Sequential(first, nnx.relu, second))
        self.output = nnx.Linear(WIDTH, 1, rngs=rngs)

    def __call__(self, batch: jraph.GraphsTuple) -> Array:
        x, bonds = self.atoms(batch.nodes["atom"]), self.bonds(batch.edges["bond"])
        x = self.convolution(x, graphs.Edges.of(batch), bonds)
        return self.output(nn.pool(x, "max", n_node=batch.n_node))[:, 0]


@nnx.jit
def train_step(model: Model, optimiser: nnx.Optimizer, batch: jraph.GraphsTuple) -> None:
    def loss(model: Model) -> Array:
        losses = optax.sigmoid_binary_cross_entropy(model(batch), batch.globals["label"])
        return losses.mean(where=jraph.get_graph_padding_mask(batch))

    optimiser.update(model, nnx.grad(loss)(model))


@nnx.jit
def accuracy(model: Model, batch: jraph.GraphsTuple) -> Array:
    right = (model(batch) > 0) == batch.globals["label"]
    return jnp.mean(right, where=jraph.get_graph_padding_mask(batch))


def main() -> float:
    random = np.random.default_rng(0)
    molecules = [molecule(random) for _ in range(640)]
    batcher = graphs.Batcher(graphs.Dataset(molecules[:512]), batch_size=64, shuffle=True)
    model = Model(nnx.Rngs(0))
    optimiser = nnx.Optimizer(model, optax.adam(0.01), wrt=nnx.Param)
    for _ in range(15):
        for batch in batcher:
            train_step(model, optimiser, batch)
    return float(accuracy(model, graphs.batch(molecules[512:])))


if __name__ == "__main__":
    print(f"Accuracy on new molecules: {main():.2f}")
