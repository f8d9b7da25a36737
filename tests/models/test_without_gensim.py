"""Python 3.14 has no gensim. Only word vectors need it, and they say so in one line."""

import sys

import pytest

import glocal_jax
from glocal_jax.cli import main
from glocal_jax.text.vectors import read_vectors

RECORD = '{{"id": "{0}", "text": "Tidal turbines make power {0}.", "keyphrases": ["turbines"]}}\n'


@pytest.fixture(autouse=True)
def no_gensim(monkeypatch):
    monkeypatch.setitem(sys.modules, "gensim", None)


def test_extraction_needs_no_gensim():
    phrases = glocal_jax.load("papers").extract("Tidal turbines make power from tidal currents.")
    assert "tidal turbines" in [phrase.text.lower() for phrase in phrases]


def test_reading_vectors_names_gensim(tmp_path):
    (tmp_path / "glove.txt").write_text("graph 1 2\n")
    with pytest.raises(glocal_jax.InputError, match=r"needs gensim.*Python 3\.14"):
        read_vectors(tmp_path / "glove.txt")


@pytest.mark.parametrize("kind", ["papers", "posts"])
def test_training_new_vectors_names_gensim_in_one_line(kind, tmp_path, capsys):
    labelled = tmp_path / "labelled.jsonl"
    labelled.write_text("".join(map(RECORD.format, range(20))))
    assert main(["train", kind, str(labelled), "--out", str(tmp_path / "model")]) != 0
    assert "needs gensim" in capsys.readouterr().err.splitlines()[-1]
