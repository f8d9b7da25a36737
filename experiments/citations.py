"""GCN, GAT and Glocal on Cora and Citeseer, with the GCN and GAT papers' settings."""

import dataclasses
import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx
from jraph import GraphsTuple

from experiments.results import Results, make_parser
from glocal_jax.corpora.planetoid import load_planetoid
from glocal_jax.nn import GATConv, GCNConv, GlocalConv, dropout
from glocal_jax.training import TrainConfig, fit

MODELS = ("GCN", "GAT", "Glocal", "Glocal, normalised")


class Classifier(nnx.Module):
    """Two layers, with dropout before each."""

    def __init__(self, kind: str, n_feature: int, n_class: int, rngs: nnx.Rngs) -> None:
        self.gcn = kind == "GCN"
        self.first: Any
        self.second: Any
        if self.gcn:
            self.first = GCNConv(n_feature, 16, rngs=rngs)
            self.second = GCNConv(16, n_class, rngs=rngs)
        else:
            layer = GATConv if kind == "GAT" else GlocalConv
            make = functools.partial(
                layer, normalise_beta="normalised" in kind, dropout=0.6, rngs=rngs
            )
            self.first, self.second = make(n_feature, 8, 8), make(64, n_class, 1)

    def __call__(self, graph: GraphsTuple, key: Any = None) -> jax.Array:
        keys: Any = [None] * 4 if key is None else jax.random.split(key, 4)
        x = graph.nodes["features"]
        for number, layer in enumerate((self.first, self.second)):
            x = (nnx.relu if self.gcn else nnx.elu)(x) if number else x
            x = dropout(x, 0.5 if self.gcn else 0.6, keys[number])
            options = {} if self.gcn else {"key": keys[2 + number], "deterministic": key is None}
            x = layer(graph._replace(nodes=graph.nodes | {"features": x}), **options).nodes[
                "features"
            ]
        return x

    def loss(self, graph: GraphsTuple, key: Any, split: str = "train") -> tuple[Any, Any]:
        losses = optax.softmax_cross_entropy_with_integer_labels(
            self(graph, key), graph.nodes["label"]
        )
        return jnp.sum(losses * graph.nodes[split]), jnp.sum(graph.nodes[split])


@nnx.jit(static_argnums=2)
def evaluate(model: Classifier, graph: GraphsTuple, split: str) -> tuple[jax.Array, jax.Array]:
    """Give the mean loss and the accuracy in percent."""
    total, count = model.loss(graph, None, split)
    right = (model(graph).argmax(axis=1) == graph.nodes["label"]) & graph.nodes[split]
    return total / count, 100 * right.sum() / count


def run(graph: GraphsTuple, kind: str, seed: int, quick: bool) -> dict[str, Any]:
    """Train on the whole graph, validating every 10 steps, and keep the least validation loss."""
    rate, epochs = (0.01, 20) if kind == "GCN" else (0.005, 100)
    config = TrainConfig(rate, l2=5e-4, epochs=1 if quick else epochs, patience=10, seed=seed)
    sizes = graph.nodes["features"].shape[1], int(graph.nodes["label"].max()) + 1
    model = Classifier(kind, *sizes, nnx.Rngs(seed))

    def validate(model: Classifier) -> float:
        return -float(evaluate(model, graph, "validation")[0])

    history = fit(model, Classifier.loss, lambda _: [graph] * 10, validate, config)
    accuracy = float(evaluate(model, graph, "test")[1])
    return {
        "accuracy": accuracy,
        "steps": 10 * len(history),
        "seed": seed,
        "config": dataclasses.asdict(config),
    }


def main() -> None:
    arguments = make_parser(__doc__).parse_args()
    results = Results("citations", arguments)
    for name in ("cora", "citeseer"):
        graph = jax.device_put(load_planetoid(name, arguments.data))
        for kind in MODELS:
            runs = [
                results.once(f"{name}/{kind}/{seed}", run, graph, kind, seed, arguments.quick)
                for seed in range(1 if arguments.quick else 10)
            ]
            print(name, kind, f"{np.mean([r['accuracy'] for r in runs]):.1f}", flush=True)


if __name__ == "__main__":
    main()
