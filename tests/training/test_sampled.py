"""`fit` takes a `Sampler` as it takes a `Batcher`."""

import numpy as np
import pytest
from flax import nnx

from glocal_jax import InputError, graphs
from glocal_jax.training import TrainConfig, data_mesh, fit
from tests.oracles import assert_close, random_graph
from tests.training import toy

GRAPH = random_graph(35, 300, seed=0)


def train(epochs=2, on_device=True, seeds=None, loss=toy.sampled_loss, **options):
    """An epoch is 35 steps, which two calls of one length cannot hold without a skipped step."""
    sampler = graphs.Sampler(
        GRAPH, (2,), seeds=seeds, batch_size=1, shuffle=True, on_device=on_device
    )
    model = nnx.Linear(5, 1, rngs=nnx.Rngs(0))
    history = fit(model, loss, sampler, None, TrainConfig(0.05, epochs=epochs), **options)
    return toy.weights(model), history


@pytest.fixture(scope="module")
def unbroken():
    return train()


def test_steps_that_sample_on_the_device_equal_single_steps_from_the_host(unbroken):
    weights, history = train(on_device=False)
    assert_close(unbroken[0], weights)
    assert_close([epoch.loss for epoch in unbroken[1]], [epoch.loss for epoch in history])
    assert [epoch.speed.examples for epoch in history + unbroken[1]] == [35] * 4
    assert unbroken[1][1].speed.compile_seconds == 0


def test_a_resumed_run_draws_the_samples_of_an_unbroken_one(unbroken, tmp_path):
    train(epochs=1, checkpoints=tmp_path)
    with pytest.raises(InputError, match="other data"):
        train(seeds=np.arange(20), checkpoints=tmp_path)
    assert_close(train(checkpoints=tmp_path)[0], unbroken[0])


@pytest.mark.slow
def test_two_devices_share_the_seeds():
    assert_close(toy.train_sampled(data_mesh()), toy.train_sampled())
