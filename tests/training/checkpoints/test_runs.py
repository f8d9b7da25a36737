"""The folder of `glocal train` holds one run, and loses nothing that is not that run's."""

from pathlib import Path

import numpy as np
import pytest

import glocal_jax
from glocal_jax import InputError
from glocal_jax.posts import recipe
from glocal_jax.storage import models
from glocal_jax.training import Epoch
from glocal_jax.training.checkpoints.runs import Run
from tests.training.line import train

IDENTITY = {"kind": "posts", "data": "0", "seed": 0, "preset": "default"}
POSTS = [(f"Day {n} at the marathon", ["marathon"]) for n in range(6)]


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def opened():
    return Run("out", lambda: IDENTITY, lambda _: None)


def write(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text('{"mine": 1}')


def files():
    return {path.as_posix() for path in Path().rglob("*") if path.is_file()}


def finish(run):
    def save(folder):
        models.save(folder, "toy", {}, {"x": np.ones(1)})

    run.finish(save, [Epoch(0, 1.0, 1.0)], "F1")


@pytest.mark.parametrize(
    "names",
    [
        ["out/unfinished/draft.txt", "out/arrays/mine.npy"],
        ["out/unfinished/draft.txt"],
        ["out/unfinished/run.json"],
        ["out/unfinished/checkpoints/epoch-000001/weights"],
        ["out/unfinished"],
        ["out/metrics.jsonl"],
        ["out"],
    ],
)
def test_a_folder_of_the_user_s_is_refused_and_left_as_it_is(names):
    write(*names)
    with pytest.raises(InputError, match="choose another"), opened():
        pass
    assert files() == set(names)


def test_files_that_the_user_adds_to_a_run_stay():
    with opened() as run:
        train(checkpoints=run.checkpoints, epochs=1)
        with pytest.raises(InputError, match="another process is training there"):
            train(checkpoints="out")
    added = {"out/notes.txt", "out/unfinished/notes.txt", "out/unfinished/checkpoints/notes.txt"}
    write(*added, "out/arrays/mine.npy")
    with pytest.raises(InputError, match="arrays: is not this run's"):
        opened()
    Path("out/arrays").rename("arrays")
    with opened() as run:
        finish(run)
    assert {name for name in files() if "notes" in name or "unfinished" in name} == added


def test_a_run_keeps_its_work_if_another_model_is_put_into_its_folder():
    with pytest.raises(InputError, match="already holds a model"), opened() as run:
        write("out/unfinished/start/glocal.json", "out/glocal.json")
        finish(run)
    assert {"out/unfinished/start/glocal.json", "out/unfinished/run.json"} <= files()


def test_a_run_that_was_killed_while_moving_its_model_in_finishes(monkeypatch):
    rename = Path.rename

    def killed(path, target):
        if path.name == "glocal.json":
            raise KeyboardInterrupt
        return rename(path, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt), opened() as run:
        patch.setattr(Path, "rename", killed)
        finish(run)
    with opened() as run:
        finish(run)
    assert models.load("out", "toy")[1]["x"] == 1 and not Path("out/unfinished").exists()


def test_another_split_or_other_contents_of_a_file_are_refused(monkeypatch):
    def stop(request, base, data, validation, run):
        (run.checkpoints / "epoch-000001").mkdir(parents=True, exist_ok=True)
        raise KeyboardInterrupt

    def run(n_train, gaze="gaze.csv"):
        parts = {"documents": POSTS[:n_train], "validation": POSTS[n_train:] or None}
        glocal_jax.train("posts", out="out", start="posts", gaze=gaze, **parts)

    monkeypatch.setattr(recipe, "train", stop)
    write("gaze.csv")
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            run(4)
    for n_train in (3, 6):
        with pytest.raises(InputError, match="with other split"):
            run(n_train)
    with pytest.raises(KeyboardInterrupt):
        run(4, Path("gaze.csv").rename("moved.csv"))
    Path("gaze.csv").write_text("other")
    with pytest.raises(InputError, match="with other contents of gaze"):
        run(4)
