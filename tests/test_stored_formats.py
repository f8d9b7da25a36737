"""Folders saved by each format's first release. Later versions must open them as they are."""

import json
import shutil
from pathlib import Path

import pytest

import glocal_jax
from glocal_jax.training import storage
from tests.oracles import assert_close
from tests.training import toy

FIXTURES = Path(__file__).with_name("stored")
VERSIONS = [FIXTURES / f"format{n}" for n in range(1, storage.FORMAT + 1)]


@pytest.mark.parametrize("name", ["scorer", "classifier", "posts", "posts_with_table"])
@pytest.mark.parametrize("folder", VERSIONS, ids=lambda path: path.name)
def test_a_stored_model_gives_the_phrases_it_gave(folder, name):
    expected = json.loads((folder / "expected.json").read_text())
    phrases = glocal_jax.load(folder / name).extract(expected["text"], top=3)
    assert [p.text for p in phrases] == [text for text, _ in expected[name]]
    assert [p.score for p in phrases] == pytest.approx(
        [score for _, score in expected[name]], rel=1e-4
    )


@pytest.mark.parametrize("folder", VERSIONS, ids=lambda path: path.name)
def test_a_stored_checkpoint_resumes(folder, tmp_path):
    shutil.copytree(folder / "checkpoints", tmp_path / "run")
    epochs = []
    losses, _ = toy.train_shuffled(
        tmp_path / "run", report=lambda history: epochs.append(len(history))
    )
    assert epochs == [3, 4]
    assert_close(losses[:2], json.loads((folder / "expected.json").read_text())["losses"])
    assert losses[-1] < losses[0]
