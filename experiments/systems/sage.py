"""Two GraphSAGE layers, trained on the whole graph or on samples of neighbours."""

import dataclasses
import functools
from collections.abc import Sequence

from flax import nnx
from jaxtyping import Array

from experiments.inputs import graphs
from experiments.runner import Job, Result, Row
from experiments.systems import node_training
from experiments.systems.node_training import WholeGraph
from glocal_jax import nn
from glocal_jax.errors import InputError
from glocal_jax.graphs import Edges, Sample, Sampler
from glocal_jax.settings import BelowOne, Checked, Count, Sections
from glocal_jax.training import TrainConfig, fit
from glocal_jax.training.compiling import initialised
from glocal_jax.training.steps import PureLoss


@dataclasses.dataclass(frozen=True)
class SageConfig(Checked):
    width: Count = 64
    dropout: BelowOne = 0.5  # between the layers


@dataclasses.dataclass(frozen=True)
class SamplingConfig(Checked):
    fanouts: tuple[Count, ...] = (5, 5)

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.fanouts) != 2:
            raise InputError("fanouts must be two numbers, one for each layer")


# Ten batches hold Cora's 140 training nodes, so an epoch has as many steps as on the whole graph.
_TRAINING = TrainConfig(0.01, l2=5e-4, epochs=40, patience=10, batch_size=14)


@dataclasses.dataclass(frozen=True)
class Settings(Sections):
    network: SageConfig = dataclasses.field(default_factory=SageConfig)
    training: TrainConfig = _TRAINING


@dataclasses.dataclass(frozen=True)
class SampledSettings(Settings):
    sampling: SamplingConfig = dataclasses.field(default_factory=SamplingConfig)


class Sage(nnx.Module):
    def __init__(self, config: SageConfig, n_feature: int, n_class: int, rngs: nnx.Rngs) -> None:
        self.first = nn.SAGEConv(n_feature, config.width, rngs=rngs)
        self.second = nn.SAGEConv(config.width, n_class, rngs=rngs)
        self.dropout = config.dropout

    def __call__(self, batch: WholeGraph | Sample, key: Array | None = None) -> Array:
        """Give the logits of a graph's nodes, or of a sample's seeds."""
        outer, inner = batch.blocks if isinstance(batch, Sample) else (batch.edges, batch.edges)
        x = nnx.relu(_convolve(self.first, batch.nodes["features"], outer))
        return _convolve(self.second, nn.dropout(x, self.dropout, key), inner)


def _convolve(layer: nn.SAGEConv, x: Array, edges: Edges) -> Array:
    is_bipartite = edges.n_receiver < edges.n_sender
    return layer((x, x[: edges.n_receiver]) if is_bipartite else x, edges)


def _sampled_loss(model: Sage, sample: Sample, key: Array) -> tuple[Array, Array]:
    labels = sample.nodes["label"][: len(sample.mask)]
    return node_training.cross_entropy(model(sample, key), labels, sample.mask)


def run_whole(jobs: Sequence[Job]) -> list[Result]:
    graph, n_feature, n_class = node_training.task(jobs[0])
    make = functools.partial(initialised, Sage, jobs[0].config.network, n_feature, n_class)
    return node_training.train_on_whole_graph(jobs, make, WholeGraph(graph.nodes, Edges.of(graph)))


def run_sampled(job: Job) -> Result:
    """Train on samples. Validation and the test see the whole graph."""
    graph, n_feature, n_class = node_training.task(job)
    whole = node_training.on_device(WholeGraph(graph.nodes, Edges.of(graph)))
    model = initialised(Sage, job.config.network, n_feature, n_class, rngs=nnx.Rngs(job.seed))
    job.set_up(model)
    sampler = Sampler(
        graph._replace(edges=None),
        job.config.sampling.fanouts,
        seeds=graph.nodes["train"],
        batch_size=job.config.training.batch_size,
        shuffle=True,
        seed=job.seed,
    )
    validate = node_training.validator(whole)
    job.history = fit(
        model, PureLoss(_sampled_loss), sampler, validate, job.config.training, **job.fit_options
    )
    return node_training.accuracies(model, whole) | {"steps": len(sampler) * len(job.history)}


SAGE = Row(
    run_whole,
    graphs.identity,
    graphs.node_task,
    Settings(),
    quick={"network": {"dropout": 0.0}, "training": {"epochs": 1}},
    seeds=5,
    together=node_training.seeds_together,
    one_device=True,
)
SAMPLED_SAGE = dataclasses.replace(SAGE, run=run_sampled, config=SampledSettings(), together=None)
