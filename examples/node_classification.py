"""Train on one graph, full-batch: find each node's community from the labels of a few."""

import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx
from jax import Array

from glocal_jax import graphs, nn

NODES, CLASSES, LABELLED = 600, 3, 60


def communities() -> tuple[Array, graphs.Edges, Array]:
    """Make a graph whose edges mostly stay within a class, and whose features are noisy."""
    random = np.random.default_rng(0)
    labels = random.integers(CLASSES, size=NODES)
    chance = np.where(labels[:, None] == labels, 0.05, 0.003)
    senders, receivers = np.nonzero(random.random((NODES, NODES)) < chance)
    x = np.eye(CLASSES, 8)[labels] + random.normal(size=(NODES, 8))
    edges = graphs.Edges(senders, receivers, NODES).grouped()  # once, rather than in every step
    return jnp.asarray(x), edges, jnp.asarray(labels)


class Model(nnx.Module):
    def __init__(self, rngs: nnx.Rngs) -> None:
        self.first = nn.GATConv(8, 8, heads=4, dropout=0.2, rngs=rngs)
        self.second = nn.GCNConv(32, CLASSES, rngs=rngs)

    def __call__(self, x: Array, edges: graphs.Edges) -> Array:
        return self.second(nnx.elu(self.first(x, edges)), edges)


@nnx.jit
def train_step(
    model: Model, optimiser: nnx.Optimizer, x: Array, edges: graphs.Edges, labels: Array
) -> None:
    def loss(model: Model) -> Array:
        losses = optax.softmax_cross_entropy_with_integer_labels(model(x, edges), labels)
        return losses[:LABELLED].mean()

    optimiser.update(model, nnx.grad(loss)(model))


def main() -> float:
    x, edges, labels = communities()
    model = Model(nnx.Rngs(0))
    optimiser = nnx.Optimizer(model, optax.adam(0.01), wrt=nnx.Param)
    for _ in range(50):
        train_step(model, optimiser, x, edges, labels)
    model.eval()
    right = nnx.jit(Model.__call__)(model, x, edges).argmax(axis=1) == labels
    return float(right[LABELLED:].mean())


if __name__ == "__main__":
    print(f"Accuracy on the unlabelled nodes: {main():.2f}")
