"""Train several seeds of a small model in one step, under `vmap`."""

import warnings
from collections.abc import Callable, Sequence
from typing import TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float, PyTree

from experiments.runner import Job
from experiments.systems.records import Records
from glocal_jax.training import Epoch, fit
from glocal_jax.training.history import best_epoch
from glocal_jax.training.steps import Loss, PureLoss

M = TypeVar("M", bound=nnx.Module)


class _Members(nnx.Module):
    def __init__(self, models: Sequence[nnx.Module], seeds: Sequence[int], loss: Loss) -> None:
        self.models = nnx.List(models)
        self.own_loss = loss
        self.seeds = nnx.Variable(jax.device_put(np.array(seeds, np.uint32)))

    def losses(self, batch: PyTree, step: Array) -> tuple[Float[Array, " member"], Array]:
        """Give each one's mean loss and count. Its dropout follows from its seed and the step."""
        graphdef, seeds = nnx.graphdef(self.models[0]), self.seeds[...]

        def one(state: nnx.State, seed: Array) -> tuple[Array, Array]:
            key = jax.random.fold_in(jax.random.key(seed), step)
            total, count = self.own_loss(nnx.merge(graphdef, state), batch, key)
            return total / jnp.maximum(count, 1), count

        states = [nnx.state(model) for model in self.models]
        if len(states) == 1:
            return jax.tree.map(lambda x: x[None], one(states[0], seeds[0]))
        return jax.vmap(one)(jax.tree.map(lambda *x: jnp.stack(x), *states), seeds)

    def loss(self, numbered: tuple[PyTree, Array], _key: Array) -> tuple[Array, Array]:
        """Give what `fit` turns into the sum of the members' means."""
        means, counts = self.losses(*numbered)
        return means.sum() * counts.sum(), counts.sum()


_losses = nnx.jit(_Members.losses)


def fit_together(
    jobs: Sequence[Job],
    models: Sequence[M],
    loss: Loss,
    batches: Sequence[PyTree],
    validate: Callable[[M], Array],
) -> None:
    """Train each job's model as `fit` would alone, on the same `batches` in every epoch.

    The step descends the sum of the models' losses, and Adam keeps their weights apart. Each model
    stops early for itself, and is left with its best weights. A job's history has its loss on the
    last batch after each epoch, and the speed of all together.
    """
    config = jobs[0].config.training
    members = _Members(models, [job.seed for job in jobs], loss)
    records = Records(models, config, jobs[0].checkpoints)
    number = 0  # of the epoch under way

    def numbered(epoch: int) -> list[tuple[PyTree, np.int32]]:
        nonlocal number
        number = epoch
        return [(batch, np.int32(epoch * len(batches) + n)) for n, batch in enumerate(batches)]

    def validate_each(_: _Members) -> float:
        """Give the last epoch in which a model improved, so that `fit` waits for the slowest."""
        if waiting := records.waiting_for(number):
            batch, step = numbered(number)[-1]
            losses, _counts = _losses(members, batch, jax.device_put(step))
            scores = {n: validate(models[n]) for n in waiting}
            losses, scores = jax.device_get((losses, scores))
            records.add({n: Epoch(number, float(losses[n]), float(scores[n])) for n in waiting})
        return max(best_epoch(history[: number + 1]) for history in records.histories)

    def report(whole: list[Epoch]) -> None:
        jobs[0].report([max(records.histories, key=len)[number].timed(whole[-1].speed)])

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "validate gave the same")  # its score is no real one
        whole = fit(
            members,
            PureLoss(_Members.loss),
            numbered,
            validate_each,
            config,
            checkpoints=jobs[0].checkpoints,
            report=report,
        )
    records.restore_best()
    for job, history in zip(jobs, records.histories, strict=True):
        job.history = [own.timed(all_.speed) for own, all_ in zip(history, whole, strict=False)]
