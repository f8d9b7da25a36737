"""What `fit` does to compile less, and the stopwatch that shows it."""

import time

import jax
import numpy as np
import optax
import pytest
from flax import nnx

from glocal_jax.training import TrainConfig, fit, joining, timing
from glocal_jax.training.compiling import after_warming_up, initialised
from glocal_jax.training.steps import PureLoss
from glocal_jax.training.variables import params_of
from tests.oracles import assert_close

X = np.random.default_rng(0).normal(size=(6, 3)).astype(np.float32)


def make(width, rngs):
    return nnx.Sequential(nnx.Linear(3, width, rngs=rngs), nnx.Linear(width, 1, rngs=rngs))


def loss(model, x, _):
    return ((model(x) - 1) ** 2).sum(), len(x)


def test_adam_on_joined_arrays_is_optax_s_on_each_array(monkeypatch):
    monkeypatch.setattr(joining, "_LARGEST", 8)  # so that the first kernel stays apart
    model = make(4, nnx.Rngs(0))
    graphdef, expected = nnx.graphdef(model), params_of(model)
    kernels = jax.tree.map(lambda p: p.ndim == 2, expected)
    adam = optax.chain(
        optax.clip_by_global_norm(0.5),
        optax.add_decayed_weights(0.1, kernels),
        optax.adamw(0.05, weight_decay=0.2, mask=kernels),
    )

    @jax.jit
    def step(params, moments):
        gradient = jax.grad(lambda p: loss(nnx.merge(graphdef, p), X, None)[0] / len(X))(params)
        updates, moments = adam.update(gradient, moments, params)
        return optax.apply_updates(params, updates), moments

    moments = adam.init(expected)
    for _ in range(3):
        expected, moments = step(expected, moments)
    fit(model, loss, [X], None, TrainConfig(0.05, l2=0.1, weight_decay=0.2, clip=0.5, epochs=3))
    assert_close(params_of(model), expected)


def test_each_shape_is_compiled_once_and_a_pure_loss_s_step_serves_the_next_seed():
    counts = []
    for seed in (0, 1):
        model = make(5, nnx.Rngs(seed))
        with timing.Stopwatch() as watch:
            fit(model, PureLoss(loss), [X, X[:2], X], None, TrainConfig(epochs=2, seed=seed))
        counts.append(len(watch.compilations))
    assert counts == [2, 0]


def test_a_shared_step_keeps_each_run_s_seed_and_settings():
    def noisy(model, x, key):
        return loss(model, x + jax.random.normal(key, x.shape), key)

    for settings in ({}, {"seed": 1}, {"l2": 5.0}):
        config = TrainConfig(0.1, epochs=2, **settings)
        shared, own = make(2, nnx.Rngs(0)), make(2, nnx.Rngs(0))
        fit(shared, PureLoss(noisy), [X], None, config)
        fit(own, noisy, [X], None, config)
        assert_close(params_of(shared), params_of(own))


def test_a_second_fit_sees_what_changed_around_an_ordinary_loss():
    def scaled(model, x, key):
        return scale * loss(model, x, key)[0], len(x)

    losses = []
    for scale in (1, 2):  # noqa: B007 (the loss reads it)
        [epoch] = fit(make(4, nnx.Rngs(0)), scaled, [X], None, TrainConfig(epochs=1))
        losses.append(epoch.loss)
    assert losses[1] == pytest.approx(2 * losses[0])


def test_a_generator_that_refills_one_array_is_not_read_ahead():
    def refilling(_):
        buffer = X[:2].tolist()
        for start in (0, 2, 4):
            buffer[:] = X[start : start + 2].tolist()
            yield buffer

    def listed(model, rows, key):
        return loss(model, jax.numpy.array(rows), key)

    [epoch] = fit(model := make(4, nnx.Rngs(0)), listed, refilling, None, TrainConfig(0, epochs=1))
    assert epoch.loss == pytest.approx(float(loss(model, X, None)[0]) / len(X), rel=1e-5)


def test_one_program_draws_the_weights_that_the_constructor_would():
    plain, own = nnx.Rngs(3), nnx.Rngs(3)
    expected = [params_of(make(7, plain)) for _ in range(2)]
    with timing.Stopwatch() as watch:
        found = [params_of(initialised(make, 7, rngs=own)) for _ in range(2)]
    assert len(watch.compilations) == 1
    assert_close(found, expected)


def test_a_failed_warm_up_leaves_the_error_to_the_real_call():
    assert after_warming_up(abs, lambda: 1 / 0)(-2) == 2


def test_the_stopwatch_counts_each_moment_once_for_its_innermost_phase(monkeypatch):
    clock = iter(range(100))
    monkeypatch.setattr(time, "time", lambda: next(clock))
    with timing.Stopwatch() as watch:  # from 0 to 9
        with timing.phase("validation"):  # from 1 to 6
            for _ in range(2):
                event = "/jax/core/compile/backend_compile_duration"
                jax.monitoring.record_event_time_span(event, next(clock), next(clock))
        with timing.phase("saving"):
            pass
    spent = {name: seconds for name, seconds in watch.seconds.items() if seconds}
    assert spent == {"compiling": 2, "validation": 3, "saving": 1, "other": 3}
    assert watch.compilations == [1, 1]
