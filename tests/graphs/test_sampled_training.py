"""`fit` on a `Sampler`, against `fit` on the same samples made one by one."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx

from glocal_jax import graphs, training
from glocal_jax.graphs import sample_feeds
from tests.graphs.test_sampler import untidy


def new_model():
    return nnx.Linear(3, 1, rngs=nnx.Rngs(0))


def loss(model, sample, key):
    (block,) = sample.blocks
    messages = model(sample.nodes["features"])[block.senders, 0]
    sums = jax.ops.segment_sum(messages, block.receivers, block.n_receiver)
    errors = jnp.square(sums - sample.nodes["number"][: block.n_receiver])
    return (errors * sample.mask).sum(), sample.mask.sum()


def trained(batches, epochs=3, loss=loss, **options):
    model = new_model()
    config = training.TrainConfig(learning_rate=0.05, epochs=epochs)
    history = training.fit(model, loss, batches, None, config, **options)
    return model.kernel[...], history


def sampler(**options):
    return graphs.Sampler(untidy(), (3,), batch_size=3, seeds=range(25), shuffle=True, **options)


@pytest.fixture(autouse=True)
def short_calls(monkeypatch):
    """So that an epoch takes several calls, and the last has a step to skip."""
    monkeypatch.setattr(sample_feeds, "STEPS_PER_CALL", 2)


@pytest.mark.parametrize("parallel", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_sampling_inside_the_step_compiles_once_and_changes_nothing(parallel):
    mesh = training.data_mesh() if parallel else None
    traces = []

    def counted(*arguments):
        traces.append(None)
        return loss(*arguments)

    fused, history = trained(sampler(mesh=mesh, on_device=True), loss=counted, mesh=mesh)
    expected, expected_history = trained(sampler(mesh=mesh, on_device=False), mesh=mesh)
    assert len(traces) == 1
    assert [epoch.speed.examples for epoch in history] == [25] * 3
    np.testing.assert_allclose(fused, expected, rtol=1e-5)
    np.testing.assert_allclose(history[-1].loss, expected_history[-1].loss, rtol=1e-5)


@pytest.mark.slow
def test_a_resumed_run_ends_with_the_weights_of_an_unbroken_one(tmp_path):
    trained(sampler(), epochs=1, checkpoints=tmp_path)
    resumed, _ = trained(sampler(), checkpoints=tmp_path)
    np.testing.assert_array_equal(resumed, trained(sampler())[0])
