"""The Python loops around our programs leave the device no reason to stand idle."""

import jax
import numpy as np
import pytest
from flax import nnx

import glocal_jax
from glocal_jax import graphs, training
from glocal_jax.graphs.batching.epochs import Steps
from glocal_jax.posts import model as post_model
from glocal_jax.text.post_tokens import tokenise_post
from glocal_jax.training import stepper
from tests.ops.cuda import corpora


@pytest.mark.slow
def test_on_a_gpu_steps_that_hold_a_loop_are_called_one_by_one_with_equal_results(monkeypatch):
    def loss(linear, graph, key):
        x = linear(graph.nodes["features"])
        x = jax.lax.fori_loop(0, 3, lambda _, x: jax.numpy.tanh(x) + 1, x)
        return (x[:, 0] ** 2 * graph.nodes["train"]).sum(), graph.nodes["train"].sum()

    scanned, make_step = [], stepper.make_train_step

    def watched_step(*arguments):
        step = make_step(*arguments)

        def call(state, others, batch, rate):
            scanned.append(isinstance(batch, Steps))
            return step(state, others, batch, rate)

        call.lower = step.lower
        return call

    def trained_on(platform):
        scanned.clear()
        monkeypatch.setattr(jax, "default_backend", lambda: platform)
        batcher = graphs.Batcher([corpora.ring(6)] * 6, 2, on_device=True)
        linear = nnx.Linear(6, 1, rngs=nnx.Rngs(0))
        training.fit(linear, loss, batcher, None, training.TrainConfig(0.1, epochs=2))
        return linear.kernel[...]

    monkeypatch.setattr(stepper, "make_train_step", watched_step)
    expected = trained_on("cpu")
    assert scanned == [True] * 2
    np.testing.assert_allclose(trained_on("gpu"), expected, rtol=1e-6)
    assert len(scanned) > 2 and not any(scanned)


def test_the_tagger_starts_every_batch_before_it_reads_one(monkeypatch):
    events = []

    class Output:
        def __init__(self, shape):
            self.shape = shape

        def __array__(self, *_, **__):
            events.append("read")
            return np.zeros(self.shape, np.float32)

    def predict(graphdef, state, batch):
        events.append("start")
        return Output(batch.allowed.shape), None

    monkeypatch.setattr(post_model, "_predict", predict)
    assert len(glocal_jax.load("posts").tag([tokenise_post("tidal power")] * 800)) == 800
    assert events == ["start"] * 3 + ["read"] * 3
