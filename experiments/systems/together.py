"""Train several seeds of a small model in one step, under `vmap`."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from experiments.runner import Job
from glocal_jax.training import Epoch, fit
from glocal_jax.training.history import best_epoch, finished


class _Members(nnx.Module):
    def __init__(self, models: Sequence[nnx.Module], seeds: Sequence[int], loss: Callable) -> None:
        self.models, self.own_loss = nnx.List(models), loss
        self.seeds = nnx.Variable(jnp.array(seeds, jnp.uint32))

    def losses(self, batch: Any, step: Array) -> tuple[Float[Array, " member"], Array]:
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

    def loss(self, numbered: tuple[Any, Array], _key: Any) -> tuple[Array, Array]:
        """Give what `fit` turns into the sum of the members' means."""
        means, counts = self.losses(*numbered)
        return means.sum() * counts.sum(), counts.sum()


_losses = nnx.jit(_Members.losses)


def fit_together(
    jobs: Sequence[Job],
    models: Sequence[nnx.Module],
    loss: Callable,
    batches: Sequence[Any],
    validate: Callable[[Any], float],
) -> None:
    """Train each job's model as `fit` would alone, on the same `batches` in every epoch.

    The step descends the sum of the models' losses, and Adam keeps their weights apart. Each model
    stops early for itself, and is left with its best weights. A job's history has its loss on the
    last batch after each epoch, and the speed of all together.
    """
    config, members = jobs[0].config.training, _Members(models, [job.seed for job in jobs], loss)
    histories: list[list[Epoch]] = [[] for _ in jobs]
    best: list[Any] = [None] * len(jobs)

    def numbered(epoch: int) -> list[tuple[Any, Any]]:
        return [(batch, np.int32(epoch * len(batches) + n)) for n, batch in enumerate(batches)]

    def validate_each(_: Any) -> float:
        """Give the last epoch in which a model improved, so that `fit` waits for the slowest."""
        number = max(map(len, histories))
        losses = _losses(members, *numbered(number)[-1])[0].tolist()
        for n, (model, history) in enumerate(zip(models, histories, strict=True)):
            if not finished(history, config):
                history.append(Epoch(number, losses[n], validate(model)))
                if best_epoch(history) == number:
                    best[n] = jax.tree.map(np.array, nnx.state(model))
        return max(map(best_epoch, histories))

    def report(whole: list[Epoch]) -> None:
        jobs[0].fit_options["report"]([max(histories, key=len)[-1].timed(whole[-1].speed)])

    whole = fit(members, _Members.loss, numbered, validate_each, config, report=report)
    for job, model, history, state in zip(jobs, models, histories, best, strict=True):
        nnx.update(model, jax.device_put(state))
        job.history = [own.timed(all_.speed) for own, all_ in zip(history, whole, strict=False)]
