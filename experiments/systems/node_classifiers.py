"""Two graph layers that classify the nodes of one graph, as in the GCN and GAT papers."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx
from jaxtyping import Array
from jraph import GraphsTuple

from experiments.inputs import graphs
from experiments.runner import Job, Result, Row
from experiments.systems.together import fit_together
from glocal_jax import ops
from glocal_jax.errors import InputError
from glocal_jax.nn import dropout
from glocal_jax.nn import functional as F
from glocal_jax.training.config import Sections, TrainConfig

_STEPS = 10  # of an epoch, each on the whole graph


@dataclasses.dataclass(frozen=True)
class ClassifierConfig:
    layer: Literal["gcn", "gat", "glocal", "normalised"] = "gat"
    heads: int = 8
    width: int = 8  # of one head; GCN has heads times as many units
    dropout: float = 0.6  # before each layer
    attention_dropout: float = 0.6


@dataclasses.dataclass(frozen=True)
class Settings(Sections):
    network: ClassifierConfig = ClassifierConfig()
    training: TrainConfig = dataclasses.field(
        default_factory=lambda: TrainConfig(0.005, l2=5e-4, epochs=100, patience=10)
    )


def sparse(graph: GraphsTuple) -> GraphsTuple:
    """Move the features to `globals`, as edges from each word to the papers that have it."""
    features = graph.nodes["features"]
    papers, words = np.nonzero(features)
    held = features[papers, words], ops.Edges(words, papers, features.shape[1], len(features))
    return jax.device_put(graph._replace(nodes=graph.nodes | {"features": None}, globals=held))


class Classifier(nnx.Module):
    """Two layers, with dropout before each.

    Features are 99% zeros, so the first layer's projection is done here, as a sparse product, and
    that layer is handed the identity as its kernel.
    """

    def __init__(
        self, config: ClassifierConfig, n_feature: int, n_class: int, rngs: nnx.Rngs
    ) -> None:
        self.config, self.backend, units = config, "auto", config.heads * config.width
        if config.layer == "gcn":
            layers = F.init_gcn(rngs(), n_feature, units), F.init_gcn(rngs(), units, n_class)
        else:
            layers = (
                F.init_attention(rngs(), n_feature, config.width, config.heads),
                F.init_attention(rngs(), units, n_class),
            )
        self.first, self.second = (nnx.Dict(jax.tree.map(nnx.Param, p)) for p in layers)

    def _convolve(self, params: Any, graph: GraphsTuple, x: Array, key: Any) -> Array:
        graph, kind = graph._replace(nodes=graph.nodes | {"features": x}), self.config.layer
        if kind == "gcn":
            return F.gcn_conv(params, graph, backend=self.backend).nodes["features"]
        layer: Any = F.gat_conv if kind == "gat" else F.glocal_conv
        options = {"dropout": self.config.attention_dropout, "key": key, "backend": self.backend}
        return layer(params, graph, normalise_beta=kind == "normalised", **options).nodes[
            "features"
        ]

    def __call__(self, graph: GraphsTuple, key: Any = None) -> Array:
        keys: Any = [None] * 4 if key is None else jax.random.split(key, 4)
        rate, activate = self.config.dropout, nnx.relu if self.config.layer == "gcn" else nnx.elu
        first, second = ({k: p[...] for k, p in d.items()} for d in (self.first, self.second))
        values, words = graph.globals
        kernel = first["kernel"]
        values = dropout(values.astype(jnp.float32), rate, keys[0])
        x = ops.aggregate(words, kernel, "sum", values, self.backend)
        x = activate(
            self._convolve(
                first | {"kernel": jnp.eye(x.shape[1], dtype=x.dtype)}, graph, x, keys[1]
            )
        )
        return self._convolve(second, graph, dropout(x, rate, keys[2]), keys[3])

    def loss(self, graph: GraphsTuple, key: Any, split: str = "train") -> tuple[Array, Array]:
        losses = optax.softmax_cross_entropy_with_integer_labels(
            self(graph, key), graph.nodes["label"]
        )
        return jnp.sum(losses * graph.nodes[split]), jnp.sum(graph.nodes[split])


@nnx.jit(static_argnums=2)
def _evaluate(model: Classifier, graph: GraphsTuple, split: str) -> tuple[Array, Array]:
    """Give the mean loss and the accuracy in percent."""
    total, count = model.loss(graph, None, split)
    right = (model(graph).argmax(axis=1) == graph.nodes["label"]) & graph.nodes[split]
    return total / count, 100 * right.sum() / count


def run(jobs: Sequence[Job]) -> list[Result]:
    """Train a classifier for each job's seed, and keep the least validation loss of each."""
    first, graph = jobs[0], graphs.node_task(jobs[0])
    if first.options.backend not in ("auto", *ops.BACKENDS):
        raise InputError(f"--backend {first.options.backend} is for LSTMs, not for graph layers")
    sizes = graph.nodes["features"].shape[1], int(graph.nodes["label"].max()) + 1
    make = functools.partial(Classifier, first.config.network, *sizes)
    models, graph = [make(nnx.Rngs(job.seed)) for job in jobs], sparse(graph)
    for model in models:
        first.set_up(model)
        model.backend = first.options.backend  # it calls the layers' functions, not their modules

    def validate(model: Classifier) -> Array:
        return -_evaluate(model, graph, "validation")[0]

    fit_together(jobs, models, Classifier.loss, [graph] * _STEPS, validate)
    return [
        {"accuracy": float(_evaluate(model, graph, "test")[1]), "steps": _STEPS * len(job.history)}
        for job, model in zip(jobs, models, strict=True)
    ]


def _group(job: Job) -> object:
    """A clipped gradient's norm would span all the seeds, so then each runs alone."""
    wanted = jax.default_backend() != "cpu" if job.options.vmap is None else job.options.vmap
    return job.corpus if wanted and not job.config.training.clip else job


GAT = Row(
    run,
    graphs.identity,
    graphs.node_task,
    Settings(),
    quick={"network": {"dropout": 0.0, "attention_dropout": 0.0}, "training": {"epochs": 1}},
    seeds=10,
    together=_group,
    one_device=True,
)
