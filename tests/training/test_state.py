"""Optimisers, state other than parameters, scanned steps, and what `fit` reports."""

import time

import jax
import jax.numpy as jnp
import jraph
import numpy as np
import optax
import pytest
from flax import nnx

from glocal_jax import InputError, graphs
from glocal_jax.storage import models
from glocal_jax.training import TrainConfig, data_mesh, fit, restore
from tests.oracles import assert_close, random_graph

GRAPHS = [random_graph(n, n, 3, seed=n) for n in (20, 9, 14, 17, 6, 11, 60)]
BATCHES = list(graphs.Batcher(GRAPHS[:4], 4)) * 2


class Normed(nnx.Module):
    def __init__(self, seed=0, inputs=3):
        self.linear = nnx.Linear(inputs, 2, use_bias=False, rngs=nnx.Rngs(seed))
        self.norm = nnx.BatchNorm(2, momentum=0.5, rngs=nnx.Rngs(seed))
        self.calls, self.table = nnx.Variable(jnp.int32(0)), nnx.Variable(jnp.ones(1000))

    def loss(self, batch, key):
        self.calls[...] += 1
        real, x = jraph.get_node_padding_mask(batch)[:, None], batch.nodes["features"]
        errors = self.norm(self.linear(x), mask=real) - x[:, :2] * self.table[0]
        return jnp.sum(errors**2 * real), jnp.sum(real)


def train(batches=BATCHES, scores=(1, 2), config=None, **options):
    model, scores = Normed(), iter(scores)
    config = TrainConfig(0.05, **{"epochs": 2} | (config or {}))
    history = fit(model, Normed.loss, batches, lambda _: next(scores), config, **options)
    return nnx.state(model), history


def by_hand(optimiser, steps):
    model = Normed()
    optimiser = nnx.Optimizer(model, optimiser, wrt=nnx.Param)

    @nnx.jit
    def step(model, optimiser):
        optimiser.update(model, nnx.grad(lambda m: jnp.divide(*m.loss(BATCHES[0], None)))(model))

    for _ in range(steps):
        step(model, optimiser)
    return nnx.state(model)


def test_an_optax_optimiser_and_batch_norm_give_what_a_loop_by_hand_gives():
    optimiser = optax.sgd(optax.linear_schedule(0.1, 0.01, 4), momentum=0.9)
    assert_close(train(optimizer=optimiser)[0], by_hand(optimiser, 4))


@pytest.mark.slow
def test_an_optimiser_may_ask_for_the_loss():
    _, history = train(optimizer=optax.lbfgs())
    assert history[1].loss < history[0].loss / 2


def test_a_resumed_run_and_restore_give_the_best_epoch_s_state(tmp_path):
    options = {"optimizer": optax.noisy_sgd(0.1, key=0), "checkpoints": tmp_path / "run[1]"}
    train(config={"epochs": 1}, **options)
    resumed, history = train(scores=(3, 2), config={"epochs": 3}, **options)
    whole, expected = train(scores=(1, 3, 2), config={"epochs": 3}, optimizer=options["optimizer"])
    assert history == expected
    assert [epoch.speed.examples for epoch in history] == [120] * 3
    assert whole["calls"][...] == 4
    for state in (resumed, nnx.state(restore(Normed(seed=1), options["checkpoints"]))):
        jax.tree.map(np.testing.assert_array_equal, state, whole)
    arrays = models.read_header(tmp_path / "run[1]" / "epoch-000003")["arrays"]
    assert not any("table" in name for name in arrays)

    with pytest.raises(InputError, match="another run"):
        train(checkpoints=options["checkpoints"], optimizer=optax.sgd(0.1))
    with pytest.raises(InputError, match=r"another model.*linear\.kernel"):
        restore(Normed(inputs=4), options["checkpoints"])
    with pytest.raises(InputError, match="holds no checkpoint"):
        restore(Normed(), tmp_path / "absent")


@pytest.mark.parametrize("parallel", [pytest.param(False, marks=pytest.mark.slow), True])
def test_scanned_steps_equal_single_ones_and_each_shape_compiles_once(parallel, monkeypatch):
    two = jax.sharding.Mesh(jax.devices()[:2], ("data",))  # on more, an epoch is a single step
    mesh, traced, loss = two if parallel else None, [], Normed.loss
    monkeypatch.setattr("glocal_jax.graphs.batching.feed.STEPS_PER_CALL", 3)

    def run(on_device):
        batcher = graphs.Batcher(GRAPHS, 2, shuffle=True, mesh=mesh, on_device=on_device)
        return train(batcher, (1, 2, 3), {"epochs": 3}, mesh=mesh)

    expected, plain = run(False)
    monkeypatch.setattr(
        Normed,
        "loss",
        lambda m, b, k: traced.append(b.senders.shape + b.nodes["beta"].shape) or loss(m, b, k),
    )
    state, history = run(True)
    assert_close((state, list(map(tuple, history))), (expected, list(map(tuple, plain))))
    assert 1 < len(traced) == len(set(traced)) <= 4
    assert [epoch.speed.examples for epoch in history] == [len(GRAPHS)] * 3


def test_a_device_with_only_padding_changes_nothing():
    mesh = data_mesh()
    state, _ = train(graphs.Batcher(GRAPHS[:4], 4, mesh=mesh), mesh=mesh, optimizer=optax.sgd(0.1))
    assert_close(state, by_hand(optax.sgd(0.1), 2))


@pytest.mark.slow
def test_speed_logs_and_a_trace_are_reported(tmp_path):
    pytest.importorskip("tensorboardX")
    batcher = graphs.Batcher(GRAPHS[:4], 4)
    _, (first, second) = train(batcher, logs=tmp_path / "logs", profile=tmp_path / "trace")
    assert first.speed.compile_seconds > 0 == second.speed.compile_seconds
    assert second.speed.padding == 1 - jraph.get_node_padding_mask(BATCHES[0]).mean()
    assert second.speed.examples_per_second == 4 / second.speed.seconds
    [log] = (tmp_path / "logs").iterdir()
    assert log.read_bytes().count(b"speed/examples_per_second") == 2
    assert len(list((tmp_path / "trace").rglob("*.xplane.pb"))) == 1


def test_time_spent_on_the_data_counts_as_waiting():
    def slow(_):
        time.sleep(0.05)
        return BATCHES

    speed = train(slow)[1][1].speed
    assert 0.049 < speed.waiting * speed.seconds < speed.seconds


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"batches": graphs.Batcher(GRAPHS), "mesh": data_mesh()}, "same mesh to Batcher and"),
        ({"batches": graphs.Batcher(GRAPHS, mesh=data_mesh())}, "same mesh to Batcher and"),
        ({"mesh": data_mesh()}, "same mesh to Batcher"),
        ({"batches": graphs.Dataset(GRAPHS)}, r"Batcher\(dataset"),
        ({"optimizer": optax.sgd}, r"such as optax.sgd\(0.1\)"),
        ({"optimizer": optax.sgd(0.1), "config": {"weight_decay": 0.1}}, "optax.adamw"),
    ],
)
def test_slips_are_explained(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        train(**options)
