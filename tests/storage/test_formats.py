"""Folders saved by each format's first release. Later versions must open them as they are."""

import json
import shutil
from pathlib import Path

import pytest

import glocal_jax
from glocal_jax import graphs
from glocal_jax.graphs.data import dataset_files
from glocal_jax.papers.config import stored_config
from glocal_jax.storage import models
from glocal_jax.training import restore
from tests.oracles import assert_close
from tests.training import toy

FIXTURES = Path(__file__).parents[1] / "stored"
VERSIONS = [FIXTURES / f"format{n}" for n in range(1, models.FORMAT + 1)]


@pytest.mark.parametrize("name", ["scorer", "classifier", "posts", "posts_with_table"])
@pytest.mark.parametrize("folder", VERSIONS, ids=lambda path: path.name)
def test_a_stored_model_gives_the_phrases_it_gave(folder, name):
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


@pytest.mark.parametrize("version", range(1, dataset_files.FORMAT + 1))
def test_a_stored_data_set_gives_the_graphs_it_was_given(version):
    first, second = graphs.Dataset.load(FIXTURES / f"dataset{version}")
    assert first.nodes["features"].tolist() == [[0, 1], [2, 3], [4, 5]]
    assert (second.senders.tolist(), second.receivers.tolist()) == ([1], [0])
    assert second.edges[0].tolist() == [True]
    assert second.globals["label"].tolist() == [2]
