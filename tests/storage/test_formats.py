"""Folders saved by each format's first release. Later versions must open them as they are."""

import json
import shutil
from pathlib import Path

import jax
import optax
import pytest

import glocal_jax
from glocal_jax import graphs
from glocal_jax.graphs.data import dataset_files
from glocal_jax.models.loading import shipped_models
from glocal_jax.papers.config import stored_config
from glocal_jax.storage import models
from glocal_jax.training import restore
from tests.oracles import assert_close
from tests.training import line, toy

FIXTURES = Path(__file__).parents[1] / "stored"
VERSIONS = [FIXTURES / f"format{n}" for n in range(1, models.FORMAT + 1)]
# What the release of format 3 gave when it resumed its own runs.
EXPECTED_RUNS = json.loads((VERSIONS[2] / "resumed.json").read_text())
KINDS = ("scorer", "classifier", "posts", "posts_with_table")
MODELS = [folder / name for folder in VERSIONS[:3] for name in KINDS] + [VERSIONS[3] / "classifier"]


@pytest.mark.parametrize("path", MODELS, ids=lambda path: f"{path.parent.name}-{path.name}")
def test_a_stored_model_gives_the_phrases_it_gave(path):
    folder, name = path.parent, path.name
    expected = json.loads((folder / "expected.json").read_text())
    phrases = glocal_jax.load(folder / name).extract(expected["text"], top=3)
    assert [p.text for p in phrases] == [text for text, _ in expected[name]]
    assert [p.score for p in phrases] == pytest.approx(
        [score for _, score in expected[name]], rel=1e-4
    )


@pytest.mark.parametrize("name", ["scorer", "gcn_scorer"])
def test_a_scorer_of_format_1_ranks_a_whole_paper_as_it_did(name):
    """That format names no features, and its GCN's phrase rounds have loops."""
    expected = json.loads((VERSIONS[0] / "whole_paper.json").read_text())
    phrases = glocal_jax.load(VERSIONS[0] / name).extract(expected["text"], top=25)
    assert [[p.text, pytest.approx(p.score, rel=1e-4)] for p in phrases] == expected[name]


def test_a_setting_that_format_1_ignored_does_not_keep_a_model_shut():
    config = models.read_header(VERSIONS[0] / "gcn_scorer")["metadata"]["config"]
    ignored = config | {"network": config["network"] | {"attention_dropout": 0.5}}
    assert stored_config(ignored) == stored_config(config)


@pytest.mark.parametrize("folder", VERSIONS, ids=lambda path: path.name)
def test_a_stored_checkpoint_resumes(folder, tmp_path):
    shutil.copytree(folder / "checkpoints", tmp_path / "run")
    epochs = []
    losses, weights = toy.train_shuffled(
        tmp_path / "run", report=lambda history: epochs.append(len(history))
    )
    assert epochs == [3, 4]
    expected = json.loads((folder / "expected.json").read_text())
    assert_close(losses[:2], expected["losses"])
    assert_close(weights, expected["weights when its own release has resumed it"])


@pytest.mark.parametrize("folder", VERSIONS, ids=lambda path: path.name)
def test_a_stored_checkpoint_restores(folder):
    model = restore(toy.make_model(), folder / "checkpoints")
    header = models.read_header(folder / "checkpoints" / "epoch-000002")
    assert_close(toy.validate(model), max(score for *_, score in header["metadata"]["history"]))


def test_a_run_of_format_3_on_a_list_resumes_and_knows_its_data(tmp_path):
    shutil.copytree(VERSIONS[2] / "list_checkpoints", tmp_path / "run")
    options = {"checkpoints": tmp_path / "run", "optimizer": optax.adam(0.1)}
    with pytest.raises(glocal_jax.InputError, match="other data"):
        line.train([batch + 1 for batch in line.BATCHES], **options)
    weights, history = line.train(**options)
    assert_close(weights, EXPECTED_RUNS["list"])
    assert len(history) == 2


@pytest.mark.slow
def test_an_unfinished_training_of_format_3_resumes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(jax, "device_count", lambda: 1)  # as it had, so that dropout is the same
    shutil.copytree(VERSIONS[2] / "scorer", "scorer")
    shutil.copytree(VERSIONS[2] / "unfinished_scorer", "out")
    for lock in ("out/.lock", "out/unfinished/lock"):  # as a kill leaves it, by the format
        Path(lock).touch()
    text = "Tidal turbines at site {0}. "
    text += "We study tidal turbines and their blade erosion in channel {0}."
    documents, lines = [(text.format(n), ["tidal turbines"]) for n in range(5)], []
    with pytest.warns(UserWarning, match="the same score"):
        glocal_jax.train("papers", documents, "out", start="scorer", epochs=2, report=lines.append)
    assert [said[:7] for said in lines if said.startswith("epoch")] == ["epoch 2"]
    losses = [json.loads(row)["loss"] for row in Path("out/metrics.jsonl").read_text().splitlines()]
    assert losses == pytest.approx(EXPECTED_RUNS["papers"], rel=0.01)
    left = {path.name for path in Path("out").iterdir()}
    assert left == {"arrays", "glocal.json", "learning-curve.png", "metrics.jsonl"}


def test_the_shipped_models_have_the_newest_format():
    formats = {models.read_header(folder)["format"] for folder in shipped_models().values()}
    assert formats == {models.FORMAT}


@pytest.mark.parametrize("version", range(1, dataset_files.FORMAT + 1))
def test_a_stored_data_set_gives_the_graphs_it_was_given(version):
    first, second = graphs.Dataset.load(FIXTURES / f"dataset{version}")
    assert first.nodes["features"].tolist() == [[0, 1], [2, 3], [4, 5]]
    assert (second.senders.tolist(), second.receivers.tolist()) == ([1], [0])
    assert second.edges[0].tolist() == [True]
    assert second.globals["label"].tolist() == [2]
