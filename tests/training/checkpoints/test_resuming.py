"""A folder of checkpoints holds one run, and survives what befalls it."""

import errno
import functools
import os
import shutil

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from glocal_jax import InputError, graphs
from glocal_jax.storage import models
from glocal_jax.training import restore
from glocal_jax.training.checkpoints.runs import Run
from tests.test_docs import ROOT, run_code
from tests.training import line, toy
from tests.training.line import BATCHES, Line, scoring, train


def names(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """A folder after two epochs, with the run's weights and history."""
    folder = tmp_path_factory.mktemp("finished")
    return folder, train(checkpoints=folder, checkpoint_seconds=30)


def test_a_finished_folder_gives_its_run_and_says_so(finished):
    folder, result = finished
    with pytest.warns(UserWarning, match="nothing was trained: .* of 2 epochs"):
        assert train(BATCHES[::-1], checkpoints=folder) == result


@pytest.mark.parametrize("epochs", [2, 3], ids=["finished", "given longer"])
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"config": {"learning_rate": 0.2}}, "another learning_rate"),
        ({"batches": [BATCHES[0], BATCHES[1] + 1]}, "other data"),
        ({"validate": scoring(1)}, "only one of the two has validation"),
        ({"optimizer": optax.adam(0.1)}, "another kind of optimizer"),
        ({"model": Line(jnp.bfloat16)}, "are float32, and the model's bfloat16"),
    ],
)
def test_another_run_s_checkpoint_is_refused(finished, options, message, epochs):
    with pytest.raises(InputError, match=f"another run: .*{message}"):
        train(checkpoints=finished[0], epochs=epochs, **options)
    assert names(finished[0]) == ["epoch-000002"]


def test_optimisers_with_the_same_arrays_are_told_apart(tmp_path):
    train(checkpoints=tmp_path, epochs=1, optimizer=optax.adam(0.1))
    with pytest.raises(InputError, match="another kind of optimizer"):
        train(checkpoints=tmp_path, optimizer=optax.lamb(0.1))


def test_a_batcher_s_other_graphs_are_refused(tmp_path):
    def loss(model, batch, key):
        return model.loss(batch.nodes["features"][0, :2], key)

    train(graphs.Batcher(toy.GRAPHS[:2]), loss=loss, epochs=1, checkpoints=tmp_path)
    with pytest.raises(InputError, match="other data"):
        train(graphs.Batcher(toy.GRAPHS[1:3]).epoch, loss=loss, checkpoints=tmp_path)


def test_restored_weights_take_the_model_s_type(finished):
    folder, (weights, _) = finished
    slope = restore(Line(jnp.bfloat16), folder).slope[...]
    np.testing.assert_array_equal(slope, jnp.array(weights, jnp.bfloat16), strict=True)


def test_a_checkpoint_is_no_folder_for_checkpoints(finished):
    with pytest.raises(InputError, match="is itself a model or a checkpoint"):
        train(checkpoints=finished[0] / "epoch-000002")


def test_a_second_run_at_once_is_refused(tmp_path):
    def second(_):
        with pytest.raises(InputError, match="another process is training there"):
            train(checkpoints=tmp_path)

    train(checkpoints=tmp_path, report=second, checkpoint_seconds=30)
    assert names(tmp_path) == ["epoch-000002"]


def test_a_model_s_folder_has_the_same_lock_and_keeps_its_identity(tmp_path):
    with Run(tmp_path, lambda: {"seed": 0}, print) as run:
        (run.checkpoints / "epoch-000001").mkdir(parents=True)
        with pytest.raises(InputError, match="another process is training there"):
            train(checkpoints=tmp_path)
    with (
        pytest.raises(InputError, match="with other seed"),
        Run(tmp_path, lambda: {"seed": 1}, print),
    ):
        pass
    with Run(tmp_path, lambda: {"seed": 0}, print):
        pass


def test_other_files_beside_the_checkpoints_are_left_alone(tmp_path):
    (tmp_path / "epoch-plots").mkdir()
    (tmp_path / "loss-epoch-000001.txt").touch()
    (tmp_path / ".epoch-000007.killed").mkdir()
    train(checkpoints=tmp_path)
    assert names(tmp_path) == ["epoch-000002", "epoch-plots", "loss-epoch-000001.txt"]


def test_a_full_disk_keeps_the_good_checkpoint(finished, tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    shutil.copytree(finished[0], tmp_path, dirs_exist_ok=True)
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(os, "fsync", full)
        train(checkpoints=tmp_path, epochs=3)
    assert names(tmp_path) == ["epoch-000002"]
    assert train(checkpoints=tmp_path, epochs=3) == train(epochs=3)


def test_a_diverged_loss_keeps_the_good_checkpoint(tmp_path):
    model = Line()
    with pytest.raises(FloatingPointError, match="diverged in epoch 2"):
        train(lambda n: [BATCHES[0] * (np.nan if n else 1)], model=model, checkpoints=tmp_path)
    assert np.isfinite(model.weights()).all()
    assert len(models.load(tmp_path / "epoch-000001", "checkpoint")[0]["history"]) == 1


@pytest.mark.parametrize("seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in (1, 2, 3))])
def test_a_run_with_random_settings_resumes_from_any_epoch_to_the_same_weights(seed, tmp_path):
    random = np.random.default_rng(seed)
    config = {name: random.random(dtype=np.float32) for name in ("decay", "clip", "average")}
    config["seed"] = random.integers(2**32)
    scores = random.permutation(4)
    stop = random.integers(1, 4)

    def noisy(model, batch, key):
        return model.loss(batch + jax.random.normal(key), key)

    def run(scores, **options):
        model = Line([np.float32, jnp.bfloat16][seed % 2])
        return train(BATCHES, scoring(*scores), model, noisy, config=config, **options)

    run(scores, epochs=stop, checkpoints=tmp_path, checkpoint_seconds=30)
    assert run(scores[stop:], epochs=4, checkpoints=tmp_path) == run(scores, epochs=4)


def test_the_page_on_the_training_loop_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = run_code(ROOT / "docs" / "training-loop.md")
    assert page["restored"].kernel[0, 0] == pytest.approx(3, abs=0.05)


GRAPHS = toy.GRAPHS[:2]


@pytest.mark.parametrize(
    ("loader", "change"),
    [
        (functools.partial(graphs.Batcher, GRAPHS), {"batch_size": 3}),
        (functools.partial(graphs.Batcher, GRAPHS), {"shuffle": True}),
        (functools.partial(graphs.Batcher, GRAPHS, shuffle=True), {"seed": 1}),
        (functools.partial(graphs.Sampler, GRAPHS[0], fanouts=[1]), {"fanouts": [2]}),
        (functools.partial(graphs.Sampler, GRAPHS[0], [1]), {"seed": 1}),
    ],
)
def test_a_loader_s_other_settings_get_a_warning(tmp_path, loader, change):
    def loss(model, batch, key):
        return model.loss(BATCHES[0], key)

    [name] = change
    train(loader(on_device=False), loss=loss, epochs=1, checkpoints=tmp_path)
    with pytest.warns(UserWarning, match=f"batches were made with {name}=") as caught:
        _, history = train(loader(on_device=False, **change), loss=loss, checkpoints=tmp_path)
    assert len(history) == 2 and [warning.filename for warning in caught] == [line.__file__]
