"""Node classification with GraphSAGE: train on sampled neighbours, then test on all of them."""

import jax
import jraph
import numpy as np
import optax
from flax import nnx

from glocal_jax import graphs, nn, training

N_CLASS = 4
N_FEATURE = 16


def communities(n_node: int, degree: int = 20) -> jraph.GraphsTuple:
    """Make a graph in which a node's features say little of its class, and its neighbours' much."""
    random = np.random.default_rng(0)
    labels = np.arange(n_node) % N_CLASS
    features = 0.7 * np.eye(N_CLASS, N_FEATURE)[labels] + random.normal(size=(n_node, N_FEATURE))

    receivers = np.repeat(np.arange(n_node), degree)
    anyone = random.integers(n_node, size=len(receivers))
    classmates = anyone - anyone % N_CLASS + labels[receivers]
    senders = np.where(random.random(len(receivers)) < 0.7, classmates, anyone) % n_node
    return jraph.GraphsTuple(
        nodes={"features": features.astype(np.float32), "label": labels},
        edges=None,
        senders=senders,
        receivers=receivers,
        globals=None,
        n_node=np.array([n_node]),
        n_edge=np.array([len(senders)]),
    )


class SAGE(nnx.Module):
    def __init__(self, rngs: nnx.Rngs) -> None:
        self.first = nn.SAGEConv(N_FEATURE, 64, rngs=rngs)
        self.last = nn.SAGEConv(64, N_CLASS, rngs=rngs)

    def hidden(self, x: tuple[jax.Array, jax.Array], block: graphs.Edges) -> jax.Array:
        return nnx.relu(self.first(x, block))

    def __call__(self, sample: graphs.Sample) -> jax.Array:
        outer, inner = sample.blocks
        x = sample.nodes["features"]
        x = self.hidden((x, x[: outer.n_receiver]), outer)
        return self.last((x, x[: inner.n_receiver]), inner)


def loss(model: SAGE, sample: graphs.Sample, key: jax.Array) -> tuple[jax.Array, jax.Array]:
    logits = model(sample)
    labels = sample.nodes["label"][: len(logits)]  # the seeds come first
    losses = optax.softmax_cross_entropy_with_integer_labels(logits, labels)
    return losses.sum(where=sample.mask), sample.mask.sum()


def main(n_node: int = 100_000, epochs: int = 3) -> float:
    graph = communities(n_node)
    is_training = np.arange(n_node) < n_node // 2
    sampler = graphs.Sampler(graph, (10, 5), seeds=is_training, batch_size=256, shuffle=True)

    model = SAGE(nnx.Rngs(0))
    config = training.TrainConfig(learning_rate=0.01, epochs=epochs)
    training.fit(model, loss, sampler, None, config)

    logits = graphs.infer_layerwise(graph, [model.hidden, model.last], graph.nodes["features"])
    is_right = logits.argmax(axis=1) == graph.nodes["label"]
    return float(is_right[~is_training].mean())


if __name__ == "__main__":
    print(f"Accuracy on the nodes that were not trained on: {main():.1%}")
