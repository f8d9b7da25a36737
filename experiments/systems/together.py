"""Train several seeds of a small model in one step, under `vmap`."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array

from experiments.runner import Job
from glocal_jax.training import Epoch, fit


class _Members(nnx.Module):
    def __init__(self, models: Sequence[nnx.Module], seeds: Sequence[int]) -> None:
        self.models, self.seeds = nnx.List(models), nnx.Variable(jnp.array(seeds, jnp.uint32))


def _each_loss(loss: Callable, members: _Members, batch: Any, step: Array | None) -> Array:
    """Give each member's mean loss. Its dropout follows from its own seed and the step alone."""
    graphdef, *_ = nnx.split(members.models[0])

    def one(state: nnx.State, seed: Array) -> Array:
        key = jax.random.fold_in(jax.random.key(seed), step)
        total, count = loss(nnx.merge(graphdef, state), batch, key)
        return total / jnp.maximum(count, 1)

    states = [nnx.state(model) for model in members.models]
    if len(states) == 1:
        return one(states[0], members.seeds[0])[None]
    return jax.vmap(one)(jax.tree.map(lambda *x: jnp.stack(x), *states), members.seeds[...])


def fit_together(
    jobs: Sequence[Job],
    models: Sequence[nnx.Module],
    loss: Callable,
    batches: Sequence[Any],
    validate: Callable[[Any], float],
) -> None:
    """Train each job's model as `fit` would alone, on the same `batches` in every epoch.

    The step descends the sum of the models' losses, and Adam keeps their weights apart. Each model
    stops early for itself, and is left with its best weights. A job's history has the loss on the
    last batch, after the epoch.
    """
    config, members = jobs[0].config.training, _Members(models, [job.seed for job in jobs])
    histories: list[list[Epoch]] = [[] for _ in jobs]
    best: list[Any] = [None] * len(jobs)
    each_loss = nnx.jit(_each_loss, static_argnums=0)
    scores: list[int] = []

    def numbered(epoch: int) -> list[tuple[Any, np.int32]]:
        return [(batch, np.int32(epoch * len(batches) + n)) for n, batch in enumerate(batches)]

    def validate_each(_: Any) -> float:
        """Count the best scores so far, which rises for as long as any model improves."""
        losses, gains = each_loss(loss, members, *numbered(len(scores))[-1]).tolist(), 0
        for n, (model, history) in enumerate(zip(models, histories, strict=True)):
            leader = max(history, key=lambda epoch: epoch.score, default=None)
            if leader and len(history) - 1 - leader.number >= max(config.patience, 1):
                continue
            history.append(Epoch(len(history), losses[n], validate(model)))
            if leader is None or history[-1].score > leader.score:
                best[n], gains = jax.tree.map(np.array, nnx.state(model)), gains + 1
        scores.append(gains)
        return sum(scores)

    def summed(members: _Members, batch: tuple[Any, Array], _: Any) -> tuple[Array, Array]:
        return _each_loss(loss, members, *batch).sum(), jnp.ones(())

    fit(members, summed, numbered, validate_each, config, report=jobs[0].fit_options["report"])
    for job, model, history, state in zip(jobs, models, histories, best, strict=True):
        nnx.update(model, jax.device_put(state))
        job.history, job.epoch_ends = history, jobs[0].epoch_ends
