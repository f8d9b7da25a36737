"""Two graph layers that classify the nodes of one graph, as in the GCN and GAT papers."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array
from jraph import GraphsTuple

from experiments.inputs import graphs
from experiments.runner import Job, Result, Row
from experiments.systems.node_training import WholeGraph, seeds_together, task, train_on_whole_graph
from glocal_jax import ops
from glocal_jax.graphs import Edges
from glocal_jax.nn import dropout
from glocal_jax.nn import functional as F
from glocal_jax.nn.common.degrees import read_weights
from glocal_jax.settings import BelowOne, Checked, Count, Sections
from glocal_jax.training import TrainConfig
from glocal_jax.training.compiling import initialised


@dataclasses.dataclass(frozen=True)
class ClassifierConfig(Checked):
    layer: Literal["gcn", "gat", "glocal", "normalised"] = "gat"
    heads: Count = 8
    width: Count = 8  # of one head; GCN has heads times as many units
    dropout: BelowOne = 0.6  # before each layer
    attention_dropout: BelowOne = 0.6


@dataclasses.dataclass(frozen=True)
class Settings(Sections):
    network: ClassifierConfig = dataclasses.field(default_factory=ClassifierConfig)
    training: TrainConfig = dataclasses.field(
        default_factory=lambda: TrainConfig(0.005, l2=5e-4, epochs=100, patience=10)
    )


def sparse(graph: GraphsTuple) -> WholeGraph:
    """Keep only the features that are not zero, one for each edge from a word to a paper."""
    features = graph.nodes["features"]
    n_paper, n_word = features.shape
    papers, words = np.nonzero(features)
    weights = read_weights(graph)
    return WholeGraph(
        nodes=graph.nodes | {"features": features[papers, words]},
        edges=Edges.of(graph),
        weights=None if weights is None else jnp.asarray(weights),
        words=Edges(words, papers, n_word, n_paper),
    )


class Classifier(nnx.Module):
    """Two layers, with dropout before each.

    Features are 99% zeros, so the first layer's projection is done here, as a sum over each
    paper's words, and that layer is handed the identity as its kernel.
    """

    def __init__(
        self, config: ClassifierConfig, n_feature: int, n_class: int, rngs: nnx.Rngs
    ) -> None:
        self.config = config
        self.backend: ops.Backend = "auto"
        units = config.heads * config.width
        if config.layer == "gcn":
            first = F.init_gcn(rngs(), n_feature, units)
            second = F.init_gcn(rngs(), units, n_class)
        else:
            first = F.init_attention(rngs(), n_feature, config.width, config.heads)
            second = F.init_attention(rngs(), units, n_class)
        self.first = nnx.Dict(jax.tree.map(nnx.Param, first))
        self.second = nnx.Dict(jax.tree.map(nnx.Param, second))

    def __call__(self, graph: WholeGraph, key: Array | None = None) -> Array:
        assert graph.words is not None
        keys = [None] * 4 if key is None else list(jax.random.split(key, 4))
        first = {name: param[...] for name, param in self.first.items()}
        second = {name: param[...] for name, param in self.second.items()}
        activate = nnx.relu if self.config.layer == "gcn" else nnx.elu

        features = dropout(graph.nodes["features"], self.config.dropout, keys[0])
        x = F.aggregate(graph.words, first["kernel"], "sum", features, backend=self.backend)
        first["kernel"] = jnp.eye(x.shape[1], dtype=x.dtype)
        x = activate(self._convolve(first, x, graph, keys[1]))
        x = dropout(x, self.config.dropout, keys[2])
        return self._convolve(second, x, graph, keys[3])

    def _convolve(
        self, params: dict[str, Array], x: Array, graph: WholeGraph, key: Array | None
    ) -> Array:
        kind = self.config.layer
        if kind == "gcn":
            return F.gcn_conv(params, x, graph.edges, graph.weights, backend=self.backend)
        rate = self.config.attention_dropout
        options: dict[str, Any] = {"dropout": rate, "key": key, "backend": self.backend}
        if kind == "gat":
            return F.gat_conv(params, x, graph.edges, **options)
        options |= {"beta": graph.nodes["beta"], "normalise_beta": kind == "normalised"}
        return F.glocal_conv(params, x, graph.edges, **options)


def run(jobs: Sequence[Job]) -> list[Result]:
    graph, n_feature, n_class = task(jobs[0])
    make = functools.partial(initialised, Classifier, jobs[0].config.network, n_feature, n_class)
    return train_on_whole_graph(jobs, make, sparse(graph))


GAT = Row(
    run,
    graphs.identity,
    graphs.node_task,
    Settings(),
    quick={"network": {"dropout": 0.0, "attention_dropout": 0.0}, "training": {"epochs": 1}},
    seeds=10,
    together=seeds_together,
    one_device=True,
)
