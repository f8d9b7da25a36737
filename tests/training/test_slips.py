"""What enters `fit` gives the right model, a warning or an error."""

import math

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import nnx

from glocal_jax import InputError
from glocal_jax.training import Epoch, TrainConfig, fit
from glocal_jax.training.history import best_epoch, finished
from tests.oracles import random_graph
from tests.training.line import BATCHES, Line, scoring, train


def test_without_validation_every_epoch_runs_and_the_last_is_kept():
    weights, history = train(
        BATCHES[:1], epochs=4, config={"patience": 1}, optimizer=optax.sgd(0.5)
    )
    assert weights == [15 / 16, 30 / 16]  # each step halves the distance
    assert [math.isnan(epoch.score) for epoch in history] == [True] * 4


@pytest.mark.parametrize(
    ("scores", "message"),
    [((0, 0, 0), "same score, 0, after all 3"), ((5, 4, 3, 2, 1), "higher must be better")],
)
def test_scores_that_keep_the_first_epoch_are_warned_of(scores, message):
    with pytest.warns(UserWarning, match=message) as caught:
        train(validate=scoring(*scores), epochs=len(scores))
    assert caught[0].filename.endswith("line.py")


def test_a_score_of_nan_is_an_error_and_leaves_the_best_weights():
    model = Line()
    with pytest.raises(InputError, match="NaN after epoch 2"):
        train(BATCHES[:1], scoring(1, jnp.nan), model, optimizer=optax.sgd(0.5))
    assert model.weights() == [0.5, 1]


def test_a_loss_that_no_weight_reaches_is_warned_of():
    outer = Line()
    with pytest.warns(UserWarning, match="changed no weight"):
        train(model=outer, loss=lambda _, batch, key: outer.loss(batch, key))


def test_an_empty_mask_is_warned_of():
    model = Line()
    model.slope[...] += 1
    with pytest.warns(UserWarning) as caught:
        train(model=model, loss=lambda *_: (0.0, 0), epochs=1)
    assert "counted nothing" in str(caught[0].message)
    assert model.weights() == [1, 1]


def test_a_count_below_one_still_divides():
    def weighted(model, batch, key):
        return jax.tree.map(lambda value: value / 8, model.loss(batch, key))

    assert train(loss=weighted, optimizer=optax.sgd(0.25)) == train(optimizer=optax.sgd(0.25))


def test_a_report_cannot_change_the_run():
    assert len(train(report=list.clear)[1]) == 2


@pytest.mark.parametrize("setting", ["l2", "weight_decay"])
def test_stacked_biases_and_scales_are_not_decayed(setting):
    class Stack(nnx.Module):
        def __init__(self):
            for name in ("kernel", "bias", "hidden_bias", "scale"):
                setattr(self, name, nnx.Param(np.ones((3, 2), np.float32)))

    model = Stack()
    fit(model, lambda *_: (0.0, 1), BATCHES, None, TrainConfig(0.1, epochs=1, **{setting: 0.5}))
    decayed = [name for name, param in nnx.state(model).items() if param[...].min() < 1]
    assert decayed == ["kernel"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"batches": random_graph(4, 4)}, r"write \[batch\]"),
        ({"batches": {"x": BATCHES[0]}}, r"write \[batch\]"),
        ({"batches": []}, "epoch 1 has no batches"),
        ({"batches": iter(BATCHES)}, "an iterator is spent"),
        ({"validate": 0.5}, "validate must be None, or a function"),
        ({"validate": lambda _: None}, "one number, not None"),
        ({"validate": lambda _: np.ones(2)}, "one number"),
        ({"loss": lambda *given: Line.loss(*given)[0]}, "must give a pair"),
        ({"loss": lambda model, *_: (model.slope[...], 2)}, "two scalars"),
        ({"loss": lambda *given: (Line.loss(*given)[0], -1)}, "counts add up to -2"),
        ({"model": nnx.Dropout(0.5)}, "no nnx.Param"),
        ({"model": {"slope": 1.0}}, "NNX module, not dict"),
        ({"checkpoint_seconds": math.nan}, "checkpoint_seconds must be a number"),
        ({"logs": "gs://bucket/logs"}, "mount the bucket"),
    ],
)
def test_a_slip_is_explained(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        train(**options)


def test_early_stopping_agrees_with_a_running_count_on_random_scores():
    random = np.random.default_rng(0)
    for _ in range(300):
        config = TrainConfig(epochs=random.integers(1, 12), patience=random.integers(1, 5))
        history, best, waited = [], None, 0
        while len(history) < config.epochs and waited < config.patience:
            assert not finished(history, config)
            epoch = Epoch(len(history), 0.0, random.choice([-math.inf, 0, 1, 2, math.inf]))
            history.append(epoch)
            best, waited = (best, waited + 1) if best and epoch.score <= best.score else (epoch, 0)
        assert finished(history, config)
        assert best_epoch(history) == best.number


def test_a_decay_of_zero_trains_one_epoch_and_says_so():
    with pytest.warns(UserWarning, match="decay=0 stops all learning"):
        weights, _ = train(BATCHES[:1], epochs=3, config={"decay": 0}, optimizer=optax.sgd(0.5))
    assert weights == [0.5, 1]


def test_an_average_of_one_still_follows_the_weights():
    weights, _ = train(BATCHES[:1], config={"average": 1}, optimizer=optax.sgd(0.5))
    assert weights[0] == pytest.approx(1 / 6 * 0.5 + 5 / 6 * 0.75)
