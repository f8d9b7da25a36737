"""The runner, on an experiment that fits a line."""

import dataclasses
import json
import re
import runpy
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx

from experiments.runner import Experiment, Row, Table, cache, code, experiment
from glocal_jax.bench.harness import kernel
from glocal_jax.settings import Sections
from glocal_jax.storage.digests import content_digest
from glocal_jax.training import TrainConfig, fit

X = np.linspace(0, 1, 8, dtype=np.float32).reshape(4, 2)


@dataclasses.dataclass(frozen=True)
class Settings(Sections):
    training: TrainConfig = dataclasses.field(default_factory=lambda: TrainConfig(0.1, epochs=3))


class Line(nnx.Module):
    def __init__(self, seed):
        self.slope = nnx.Param(np.full(2, seed + 0.3, np.float32))

    def loss(self, target, key):
        return jnp.sum((X @ self.slope[...] - target) ** 2), jnp.float32(4)


class Toy:
    """It notes the epochs that it runs, and can be stopped in one of them."""

    def __init__(self):
        self.epochs, self.prepared, self.stop_at = [], [], None
        Path("target.txt").write_text("2")
        row = Row(
            self.fit,
            lambda job: content_digest("target.txt"),
            lambda job: self.prepared.append(job.label),
            Settings(),
            one_device=True,
        )
        rows = {"fast": row, "slow": row.but(training={"learning_rate": 0.01})}
        table = Table("slopes", rows, ["line"], {"slope": ("slope",)}, {"line": {"fast": (7.5,)}})
        self.experiment = Experiment("toy", "Fit a line.", {"slopes": table})

    def fit(self, job):
        model, target = Line(job.seed), np.float32(Path("target.txt").read_text())

        def batches(epoch):
            if (job.label, epoch) == self.stop_at:
                raise KeyboardInterrupt
            self.epochs.append((job.label, epoch))
            return [target]

        def validate(model):
            return float(model.slope[0])

        options = job.fit_options | {"checkpoint_seconds": 0}
        if self.stop_at is None and not job.checkpoints.exists():
            options["checkpoints"] = None  # saving is slow, and only one test needs it
        job.history = fit(model, Line.loss, batches, validate, job.config.training, **options)
        return {"slope": validate(model)}

    def __call__(self, *arguments):
        return self.experiment.run(arguments)


@pytest.fixture
def published(tmp_path, monkeypatch):
    monkeypatch.setattr(experiment, "PUBLISHED", tmp_path / "published")
    (tmp_path / "published").mkdir()
    (path := tmp_path / "published" / "toy.json").write_text('{"line/fast/0": {"slope": 42.0}}')
    return path


@pytest.fixture
def toy(published):
    return Toy()


def saved(folder="runs/experiments"):
    return json.loads(Path(folder, "toy.json").read_text())


def test_a_run_is_recorded_and_set_beside_ours_and_the_paper_s(toy, published, capsys):
    before = published.read_text()
    run = toy("--rows", "fast")["line/fast/0"]
    assert saved() == {"line/fast/0": run} and published.read_text() == before
    assert run["config"]["training"]["learning_rate"] == 0.1 and run["examples a second"] > 0
    assert {"versions", "commit", "device", "backend", "seconds", "seed", "data"} < run.keys()
    assert {"code", "seconds by phase", "compilations"} < run.keys()
    assert run["slope"] == pytest.approx(0.6, abs=0.01)  # three of Adam's steps of 0.1
    assert re.search(r"yours +ours +paper\nfast +0\.6 +42\.0 +7\.5", capsys.readouterr().out)


def test_the_table_says_what_was_changed(toy, capsys):
    toy("--rows", "fast", "--set", "training.epochs=1", "--set", "training.l2=0.5", "--quick")
    expected = "Only yours were run with --quick --set training.epochs=1 --set training.l2=0.5\n"
    assert capsys.readouterr().out.endswith(expected)


def test_a_digest_sees_through_links_and_survives_a_loop(tmp_path):
    for name in ("corpus", "elsewhere"):
        Path(name).mkdir()
    Path("corpus/train").symlink_to(tmp_path / "elsewhere")
    Path("corpus/loop").symlink_to(tmp_path / "corpus")
    Path("elsewhere/a.txt").write_text("one")
    before = content_digest("corpus")
    Path("elsewhere/a.txt").write_text("other")
    assert content_digest("corpus") != before


def test_only_the_same_run_in_the_same_folder_is_skipped(toy, capsys):
    first = toy("--rows", "0")
    assert "skipped" not in capsys.readouterr().err
    assert toy("--rows", "0") == first and len(toy.epochs) == 3
    assert "line/fast/0: skipped" in capsys.readouterr().err
    toy("--rows", "0", "--out", "elsewhere")
    assert len(toy.epochs) == 6


def test_another_setting_seed_or_data_gives_another_result(toy):
    toy("--rows", "fast")
    toy("--rows", "fast", "--set", "training.learning_rate=0.2")
    toy("--rows", "fast", "--seeds", "2")
    Path("target.txt").write_text("30")
    toy("--rows", "fast")
    assert len({run["loss"] for run in saved().values()}) == 4
    toy("--rows", "fast", "--bfloat16")
    assert len(saved()) == 5
    assert saved()["line/fast/0"]["config"]["training"]["learning_rate"] == 0.1


def test_a_result_of_the_release_is_kept_and_matches_nothing(toy):
    Path("old").mkdir()
    Path("old/toy.json").write_text('{"line/fast/0": {"slope": 42.0}}')
    assert toy("--rows", "fast", "--out", "old")["line/fast/0"]["slope"] < 1
    assert saved("old")["line/fast/0"] == {"slope": 42.0} and len(saved("old")) == 2


def test_a_stopped_table_goes_on_to_the_same_figures(toy):
    whole = toy("--out", "whole")
    toy.stop_at = "line/slow/0", 1
    with pytest.raises(SystemExit, match="130"):
        toy.experiment.main([])
    toy.stop_at, toy.epochs = None, []
    resumed = toy()
    assert toy.epochs == [("line/slow/0", 1), ("line/slow/0", 2)]
    for label, run in whole.items():
        assert (run["slope"], run["history"]) == (
            resumed[label]["slope"],
            resumed[label]["history"],
        )
    assert not any(Path("runs/experiments/unfinished").iterdir())


def test_publishing_replaces_ours(toy, published):
    runs = toy("--rows", "fast", "--publish")
    assert json.loads(published.read_text()) == runs


def test_preparing_trains_and_records_nothing(toy):
    assert toy("--prepare") == {} and toy.prepared == ["line/fast/0", "line/slow/0"]
    assert not toy.epochs and not Path("runs").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--set training.learning_rte=1", "the nearest is training.learning_rate"),
        ("--set trainer.epochs=1", "the nearest is training.epochs"),
        ("--set patience=1", "the nearest is training.patience"),
        ("--set training.epochs", "write training.epochs=VALUE"),
        ("--set training.epochs=1.5", "training.epochs takes a whole number"),
        ("--set training.epochs=0", "a whole number from 1"),
        ("--set training.learning_rate=nan", "a number from 0"),
        ("--set training.average=1", "to below 1"),
        ("--set training.seed=4294967296", "from 0 to 4294967295"),
        ("--set training.seed=4294967295 --seeds 2", "the last seed must be"),
        ("--set training.decay=-1", "a number from 0"),
        ("--processes 2 --process 1", "need --coordinator"),
        ("--out gs://bucket/results", "mount the bucket"),
        ("--rows fats", "the nearest is 'fast'"),
        ("--corpora lime", "no file or folder, and not one of line"),
        ("--devices 5", "there are 4"),
        ("--publish --quick", "not --quick"),
        ("--publish --set training.epochs=1", "not --set"),
        ("--publish --corpora target.txt", "the table's own corpora"),
        ("--out published", "only --publish writes"),
        ("--out target.txt", "target.txt"),
    ],
)
def test_a_bad_option_fails_before_anything_runs(toy, capsys, arguments, message):
    with pytest.raises(SystemExit, match="2"):
        toy.experiment.main(arguments.split())
    assert message in capsys.readouterr().err and not toy.epochs


def test_damaged_results_are_named_and_left_alone(toy, capsys):
    Path("toy.json").write_text('{"line/fast/0": {')
    with pytest.raises(SystemExit):
        toy.experiment.main(["--out", "."])
    assert "toy.json: not a file of results" in capsys.readouterr().err
    assert Path("toy.json").read_text() == '{"line/fast/0": {'


def test_the_fallback_is_never_measured_silently(toy, monkeypatch, capsys):
    monkeypatch.setattr(kernel, "fallback_warning", lambda: "there is no kernel")
    assert toy("--rows", "fast")["line/fast/0"]["warning"] == "there is no kernel"
    assert "warning: there is no kernel" in capsys.readouterr().err


def test_help_lists_each_default(toy, capsys):
    with pytest.raises(SystemExit):
        toy("--help")
    assert "training.learning_rate = 0.1 | 0.01\n" in capsys.readouterr().out


def test_a_damaged_cache_file_is_made_again():
    assert cache.cached("answer", 0, lambda: [1]) == cache.cached("answer", 0, lambda: [2]) == [1]
    [path] = cache.work_folder().glob("answer-*.pickle")
    path.write_bytes(path.read_bytes()[:-1])
    assert cache.cached("answer", 0, lambda: [3]) == [3]


SCRIPT = """
from experiments.runner import Experiment, Row, Table
from my_system import run

table = Table("mine", {"row": Row(run, lambda job: 0, lambda job: None)}, ["c"], {"x": ("x",)})
flags = [lambda parser: parser.add_argument("--offset", type=int, default=0)]
EXPERIMENT = Experiment("toy", "Mine.", {"mine": table}, flags)
"""
SYSTEM = """
from experiments.runner.cache import cached

def prepared():
    from my_helper import VALUE
    return VALUE

def run(job):
    print("ran")
    return {"x": cached("mine", 0, prepared) + job.options.offset}
"""


def test_an_edit_to_any_of_a_system_s_code_runs_it_again(published, monkeypatch, capsys):
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    Path("script.py").write_text(SCRIPT)

    def run(helper, system=SYSTEM, *arguments):
        """Give the figure, and whether it was computed."""
        Path("my_helper.py").write_text(helper)
        Path("my_system.py").write_text(system)
        [result] = runpy.run_path("script.py")["EXPERIMENT"].run(arguments).values()
        for name in ("my_helper", "my_system"):
            sys.modules.pop(name, None)
        return result["x"], "ran\n" in capsys.readouterr().out

    assert run("VALUE = 1") == (1, True)
    assert run("VALUE = 1  # a remark") == (1, False)
    assert run("VALUE = 2") == (2, True)  # through the cache of preprocessing too
    assert run("VALUE = 2", SYSTEM.replace("+ job", "+ 10 + job")) == (12, True)
    assert saved()["c/row/0"]["x"] == 12 and len(saved()) == 3
    assert run("VALUE = 1") == (1, False)
    assert run("VALUE = 1", SYSTEM, "--offset", "5") == (6, True)
    monkeypatch.setattr(code, "library_digest", lambda: "edited")
    assert run("VALUE = 1") == (1, True)


def test_hosts_that_are_not_joined_are_refused_before_training(toy, monkeypatch, capsys):
    monkeypatch.setattr(jax, "process_count", lambda: 4)
    with pytest.raises(SystemExit, match="2"):
        toy.experiment.main([])
    assert "--distributed" in capsys.readouterr().err and not toy.epochs
