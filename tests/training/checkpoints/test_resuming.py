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


def test_only_the_run_s_own_checkpoints_are_removed(tmp_path):
    folder = tmp_path / "run"
    train(checkpoints=tmp_path / "other", epochs=1, config={"learning_rate": 1})
    train(checkpoints=folder, epochs=3)
    (tmp_path / "other" / "epoch-000001").rename(folder / "epoch-000001")
    for name in ("epoch-plots", "epoch-000002/arrays", ".epoch-000007.backup"):
        (folder / name).mkdir(parents=True)
    (folder / "epoch-000003" / "notes.txt").touch()
    before = names(folder)
    (folder / ".epoch-000007.glocal-12345678" / "draft").mkdir(parents=True)  # a killed save's
    (folder / ".lock").write_text("mine")
    train(checkpoints=folder, epochs=4)
    assert names(folder) == sorted([*before, ".lock", "epoch-000004"])
    assert names(folder / "epoch-000003") == ["notes.txt"]
    assert (folder / ".lock").read_text() == "mine"


@pytest.fixture
def no_locks(monkeypatch):
    def flock(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", flock)


@pytest.mark.usefixtures("no_locks")
def test_without_locks_a_killed_run_resumes(tmp_path):
    def copy(history):
        """A kill leaves the folder as it is at this moment."""
        if len(history) == 1:
            shutil.copytree(tmp_path / "run", tmp_path / "killed")

    whole = train(checkpoints=tmp_path / "run", report=copy)
    assert train(checkpoints=tmp_path / "killed") == whole
    assert names(tmp_path / "killed") == ["epoch-000002"]


@pytest.mark.usefixtures("no_locks")
def test_without_locks_the_later_of_two_runs_takes_over(tmp_path):
    later = []
    with pytest.raises(InputError, match="a later run has taken this folder over"):
        train(checkpoints=tmp_path, report=lambda _: later.extend(train(checkpoints=tmp_path)))
    assert restore(Line(), tmp_path).weights() == later[0]


def test_hosts_that_are_not_joined_are_refused_before_training(tmp_path, monkeypatch):
    monkeypatch.setattr(jax, "process_count", lambda: 4)
    with pytest.raises(InputError, match=r"jax\.distributed\.initialize.*--distributed"):
        train(checkpoints=tmp_path / "run", report=pytest.fail)
    assert not names(tmp_path)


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
