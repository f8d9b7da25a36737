"""What the node classifiers share: the loss, the scores, and training on a whole graph."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from flax import nnx
from jaxtyping import Array, Bool, Float, Int
from jraph import GraphsTuple

from experiments.inputs import graphs
from experiments.runner import Job, Result
from experiments.systems.together import fit_together
from glocal_jax import ops
from glocal_jax.errors import InputError
from glocal_jax.graphs import Edges
from glocal_jax.training import timing

_STEPS = 10  # of an epoch, each on the whole graph


class WholeGraph(NamedTuple):
    nodes: dict[str, Array]
    edges: Edges
    weights: Float[Array, " edge"] | None = None
    words: Edges | None = None  # if the features are sparse: from each word to the nodes with it


Network = Callable[[WholeGraph, Array | None], Float[Array, "node n_class"]]


@timing.phase("preprocessing")
def task(job: Job) -> tuple[GraphsTuple, int, int]:
    """Give a job's graph, with its numbers of features and of classes."""
    if job.options.backend not in ("auto", *ops.BACKENDS):
        raise InputError(f"--backend {job.options.backend} is for LSTMs, not for graph layers")
    graph = graphs.node_task(job)
    return graph, graph.nodes["features"].shape[1], int(graph.nodes["label"].max()) + 1


def cross_entropy(
    logits: Float[Array, "node n_class"], labels: Int[Array, " node"], mask: Bool[Array, " node"]
) -> tuple[Array, Array]:
    losses = optax.softmax_cross_entropy_with_integer_labels(logits, labels)
    return jnp.sum(losses * mask), jnp.sum(mask)


def _loss(model: Network, graph: WholeGraph, key: Array) -> tuple[Array, Array]:
    return cross_entropy(model(graph, key), graph.nodes["label"], graph.nodes["train"])


@nnx.jit
def _evaluate(model: Network, graph: WholeGraph, mask: Bool[Array, " node"]) -> tuple[Array, Array]:
    """Give the mean loss and the accuracy in percent."""
    logits = model(graph, None)
    total, count = cross_entropy(logits, graph.nodes["label"], mask)
    is_right = logits.argmax(axis=1) == graph.nodes["label"]
    return total / count, 100 * jnp.sum(is_right & mask) / count


def validator(graph: WholeGraph) -> Callable[[nnx.Module], Array]:
    """Score a model so that the least validation loss is kept."""
    return lambda model: -_evaluate(model, graph, graph.nodes["validation"])[0]


@timing.phase("validation")
def accuracies(model: nnx.Module, graph: WholeGraph) -> Result:
    return {
        "accuracy": float(_evaluate(model, graph, graph.nodes["test"])[1]),
        "validation accuracy": float(_evaluate(model, graph, graph.nodes["validation"])[1]),
    }


@jax.jit
def _grouped(graph: WholeGraph) -> WholeGraph:
    words = None if graph.words is None else graph.words.grouped()
    return graph._replace(edges=graph.edges.grouped(), words=words)


@timing.phase("preprocessing")
def on_device(graph: WholeGraph) -> WholeGraph:
    """Put a graph on the device, with its edges grouped once, so that no step groups them."""
    return _grouped(jax.device_put(graph))


def train_on_whole_graph(
    jobs: Sequence[Job], make: Callable[..., nnx.Module], graph: WholeGraph
) -> list[Result]:
    """Train and score a classifier for each job's seed."""
    graph = on_device(graph)
    models = [make(rngs=nnx.Rngs(job.seed)) for job in jobs]
    for job, model in zip(jobs, models, strict=True):
        job.set_up(model)
    fit_together(jobs, models, _loss, [graph] * _STEPS, validator(graph))
    return [
        accuracies(model, graph) | {"steps": _STEPS * len(job.history)}
        for job, model in zip(jobs, models, strict=True)
    ]


def seeds_together(job: Job) -> object:
    """Group a row's seeds. A clipped gradient's norm would span them all, so then each is alone."""
    is_wanted = jax.default_backend() != "cpu" if job.options.vmap is None else job.options.vmap
    return job.corpus if is_wanted and not job.config.training.clip else job
