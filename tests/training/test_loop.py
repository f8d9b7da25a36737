import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest
from flax import nnx

from glocal_jax import graphs
from glocal_jax.training import TrainConfig, fit
from glocal_jax.training.steps import initial_state, make_train_step
from tests.oracles import assert_close
from tests.training import toy

BATCHES = graphs.Batcher(toy.GRAPHS, 5).epoch
on_cpu = pytest.mark.skipif(jax.default_backend() != "cpu", reason="compares with CPU processes")


def start(*arguments):
    return subprocess.Popen(
        [sys.executable, "-m", "tests.training.toy", *map(str, arguments)],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"JAX_PLATFORMS": "cpu"},
        stdout=subprocess.PIPE,
        text=True,
    )


def two_devices():
    return jax.sharding.Mesh(jax.devices("cpu")[:2], ("data",))


def test_early_stopping_keeps_the_best_epoch():
    model, scores, seen = toy.make_model(), iter([1, 3, 2, 2, 9]), []

    def validate(model):
        seen.append(toy.weights(model))
        return next(scores)

    history = fit(model, toy.loss, BATCHES, validate, TrainConfig(0.05, patience=2))
    assert [epoch.score for epoch in history] == [1, 3, 2, 2]
    assert history[-1].loss < history[0].loss
    np.testing.assert_array_equal(toy.weights(model), seen[1])


def test_two_devices_match_one_and_their_checkpoint_loads_on_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = toy.train_whole(two_devices(), checkpoints="runs/a")
    assert_close(result, toy.train_whole())
    with pytest.warns(UserWarning, match="nothing was trained"):
        assert toy.train_whole(checkpoints="runs/a") == result


@pytest.mark.slow
def test_two_processes_match_one_device_and_stop_together(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
    workers = [start(tmp_path, "--port", port, "--process", i) for i in range(2)]
    try:
        outputs = [worker.communicate(timeout=300)[0] for worker in workers]
    finally:
        for worker in workers:
            worker.kill()
    whole, sampled, apart, built = zip(
        *(json.loads(out.splitlines()[-1]) for out in outputs), strict=True
    )
    assert_close(whole, [toy.train_whole()] * 2)
    assert_close(sampled, [toy.train_sampled()] * 2)
    assert apart[0] == apart[1]
    assert [score for _, _, score in apart[0]["history"]] == [0.1, 0.3, 0.2]
    assert min(built) > 0
    assert sum(built) == 3 * len(toy.GRAPHS)
    assert [path.name for path in tmp_path.iterdir()] == ["epoch-000003"]


@pytest.mark.slow
@on_cpu
def test_a_run_killed_while_saving_resumes_to_the_same_weights(tmp_path):
    worker = start(tmp_path)
    worker.communicate(timeout=300)
    assert worker.returncode == -signal.SIGKILL
    resumed = []
    assert (
        toy.train_shuffled(tmp_path, report=lambda h: resumed.append(h[-1])) == toy.train_shuffled()
    )
    assert [epoch.number for epoch in resumed] == [1, 2, 3]
    assert [path.name for path in tmp_path.iterdir()] == ["epoch-000004"]


def test_a_layer_s_own_dropout_stream_moves_on():
    def loss(model, batch, _):
        return toy.loss(model, batch, None)

    history = fit(toy.make_model(0.5), loss, BATCHES, None, TrainConfig(0.0, epochs=3))
    assert len({epoch.loss for epoch in history}) == 3


@pytest.mark.parametrize("parallel", [False, pytest.param(True, marks=pytest.mark.slow)])
@pytest.mark.parametrize("platform", ["cuda", "tpu"])
def test_the_training_step_lowers_with_no_loop_no_sort_and_no_cpu_kernel(platform, parallel):
    mesh = two_devices() if parallel else None
    graphdef, params, constants = nnx.split(toy.make_model(0.5), nnx.Param, ...)
    step = make_train_step(graphdef, toy.loss, TrainConfig(), mesh)
    batch = next(iter(graphs.Batcher(toy.GRAPHS, mesh=mesh)))
    traced = step.trace(initial_state(params, TrainConfig()), constants, batch, 0.1)
    text = traced.lower(lowering_platforms=(platform,)).as_text()
    assert "stablehlo.gather" in text
    assert "stablehlo.sort" not in text and "stablehlo.while" not in text
    assert "@glocal_" not in text
