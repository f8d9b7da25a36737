"""GCN, GAT and Glocal on Cora and Citeseer, with the GCN and GAT papers' settings."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx
from jraph import GraphsTuple

from experiments.runner.results import Results, make_parser
from glocal_jax import ops
from glocal_jax.corpora.planetoid import load_planetoid
from glocal_jax.nn import dropout
from glocal_jax.nn import functional as F
from glocal_jax.training import TrainConfig, fit

MODELS = ("GCN", "GAT", "Glocal", "Glocal, normalised")


def sparse(graph: GraphsTuple) -> GraphsTuple:
    """Move the features to `globals`, as edges from each word to the papers that have it."""
    features = graph.nodes["features"]
    papers, words = np.nonzero(features)
    held = features[papers, words], ops.Edges(jnp.asarray(words), jnp.asarray(papers))
    return jax.device_put(graph._replace(nodes=graph.nodes | {"features": None}, globals=held))


class Classifier(nnx.Module):
    """Two layers, with dropout before each.

    Features are 99% zeros, so the first layer's projection is done here, as a sparse product, and
    that layer is handed the identity as its kernel.
    """

    def __init__(self, kind: str, n_feature: int, n_class: int, rngs: nnx.Rngs) -> None:
        self.kind = kind
        if kind == "GCN":
            layers = F.init_gcn(rngs(), n_feature, 16), F.init_gcn(rngs(), 16, n_class)
        else:
            layers = (
                F.init_attention(rngs(), n_feature, 8, 8),
                F.init_attention(rngs(), 64, n_class),
            )
        self.first, self.second = (nnx.Dict(jax.tree.map(nnx.Param, p)) for p in layers)

    def _convolve(self, params: Any, graph: GraphsTuple, x: jax.Array, key: Any) -> jax.Array:
        graph = graph._replace(nodes=graph.nodes | {"features": x})
        if self.kind == "GCN":
            return F.gcn_conv(params, graph).nodes["features"]
        layer: Any = F.gat_conv if self.kind == "GAT" else F.glocal_conv
        normalise = "normalised" in self.kind
        return layer(params, graph, normalise_beta=normalise, dropout=0.6, key=key).nodes[
            "features"
        ]

    def __call__(self, graph: GraphsTuple, key: Any = None) -> jax.Array:
        keys: Any = [None] * 4 if key is None else jax.random.split(key, 4)
        rate, activate = (0.5, nnx.relu) if self.kind == "GCN" else (0.6, nnx.elu)
        first, second = ({k: p[...] for k, p in d.items()} for d in (self.first, self.second))
        values, words = graph.globals
        n_node, kernel = len(graph.nodes["label"]), first["kernel"]
        rows = jnp.pad(kernel, ((0, max(n_node - len(kernel), 0)), (0, 0)))
        x = ops.propagate(rows, dropout(values, rate, keys[0]), words, "auto")[:n_node]
        x = activate(self._convolve(first | {"kernel": jnp.eye(x.shape[1])}, graph, x, keys[1]))
        return self._convolve(second, graph, dropout(x, rate, keys[2]), keys[3])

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


def run(graph: GraphsTuple, kind: str, l2: float, seed: int, quick: bool) -> dict[str, Any]:
    """Train on the whole graph, validating every 10 steps, and keep the least validation loss."""
    rate, epochs = (0.01, 20) if kind == "GCN" else (0.005, 100)
    config = TrainConfig(rate, l2=l2, epochs=1 if quick else epochs, patience=10, seed=seed)
    sizes = graph.nodes["features"].shape[1], int(graph.nodes["label"].max()) + 1
    model, graph = Classifier(kind, *sizes, nnx.Rngs(seed)), sparse(graph)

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
        graph = load_planetoid(name, arguments.data)
        for kind in MODELS:
            # The papers use 5e-4. For attention on Citeseer, more is better on validation.
            l2 = 1.5e-3 if name == "citeseer" and kind != "GCN" else 5e-4
            runs = [
                results.once(f"{name}/{kind}/{seed}", run, graph, kind, l2, seed, arguments.quick)
                for seed in range(1 if arguments.quick else 10)
            ]
            print(name, kind, f"{np.mean([r['accuracy'] for r in runs]):.1f}", flush=True)


if __name__ == "__main__":
    main()
