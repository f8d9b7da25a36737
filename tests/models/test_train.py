"""`glocal_jax.train`, and the styles of what it makes."""

import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import glocal_jax
from glocal_jax.cli import main
from glocal_jax.extraction.requests import Split, say_comparison
from glocal_jax.papers.cache import CachedCorpus
from glocal_jax.papers.training import validator
from glocal_jax.readers.documents import Document
from glocal_jax.storage import models
from glocal_jax.text.documents import with_gold

PAPER = (Path(__file__).parents[2] / "examples" / "tidal-power.txt").read_text()
FILLER = "It is clear that tides move water, and that turbines make power from moving water. "


def record(n):
    phrases = [f"alpha{n}x{i} beta{n}x{i}" for i in range(6)]
    text = " ".join(f"The {p} is here." for p in phrases)
    return {"text": f"{text} {FILLER}", "keyphrases": phrases[-1:]}


@pytest.mark.slow
def test_it_gives_the_model_that_the_command_gives_with_centred_vectors(tmp_path):
    data, lines = tmp_path / "data.jsonl", []
    data.write_text("".join(json.dumps(record(n)) + "\n" for n in range(20)))
    assert main(["train", "papers", str(data), "--out", str(tmp_path / "a"), "--epochs", "3"]) == 0
    pairs = (tuple(record(n).values()) for n in range(20))
    model = glocal_jax.train("papers", pairs, out=tmp_path / "b", epochs=3, report=lines.append)
    assert models.read_header(tmp_path / "a") == models.read_header(tmp_path / "b")
    assert lines[-1].startswith("saved epoch")
    assert model.extract(record(99)["text"])[0].text == record(99)["keyphrases"][0]

    vectors = model.encoder.vectors.matrix()[1:]
    assert vectors.shape[1] == 64 and np.linalg.norm(vectors.mean(axis=0)) < 0.3
    assert model.extract(PAPER, style="author") == model.extract(PAPER)
    with pytest.raises(glocal_jax.InputError, match="no style 'indexer': it has author"):
        model.extract(PAPER, style="indexer")


@pytest.mark.slow
@pytest.mark.parametrize("style", ["author", "indexer"])
def test_tuning_starts_from_the_style_that_fits_the_labels(style, tmp_path):
    shipped, texts = glocal_jax.load("papers"), [p for p in PAPER.split("\n\n") if len(p) > 200]
    labelled = [(t, [p.text for p in shipped.extract(t, 5, style=style)]) for t in texts]
    options = {"start": "papers", "epochs": np.int64(1), "seed": np.int32(1), "preset": None}
    model = glocal_jax.train(
        "papers", labelled[:2], tmp_path / "m", validation=labelled[2:], **options
    )
    assert model.styles == (style,)
    assert model.extract(PAPER) == model.extract(PAPER, style=style)


@pytest.mark.slow
def test_a_kept_fallback_is_reported_with_the_saved_model_s_score(tmp_path):
    shipped, lines = glocal_jax.load("papers"), []
    texts = [f"{PAPER} {record(n)['text']}" for n in range(2)]
    held = Document("held", PAPER, phrases=tuple(p.text for p in shipped.extract(PAPER, 15)))
    labelled = [(text, ["tidal turbine"]) for text in texts]
    options = {"start": "papers", "epochs": 1, "learning_rate": np.float32(1e-6)}
    model = glocal_jax.train(
        "papers", labelled, tmp_path / "m", validation=[held], report=lines.append, **options
    )
    assert model.encoder.familiarity == shipped.encoder.familiarity
    assert any(line.endswith("so it is kept") for line in lines)
    saved = validator(model, CachedCorpus([with_gold(held)], model.config, tmp_path / "cache"))()
    assert f"(F1 {saved:.4g})" in lines[-1]


def test_no_document_that_the_starting_model_was_trained_on_validates():
    documents = [with_gold(Document(str(n), f"text {n}", phrases=("text",))) for n in range(40)]
    first = Split(documents[:20], documents[20:24], print)
    relabelled = with_gold(Document("0", "text 0", phrases=("other",)))
    second = Split([relabelled, *documents[1:]], None, print, first.trained_on)
    held = list(second.validation())
    assert len(held) == 8 and all(document in documents[20:] for document in held)
    assert second.is_counted == [document in documents[1:20] for document in second.train()]
    named = Split(documents[24:], documents[18:22], print, first.trained_on)
    assert list(named.validation()) == documents[20:22]
    with pytest.raises(glocal_jax.InputError, match="trained on every document that could"):
        Split(documents[:20], None, print, first.trained_on)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["papers", "posts"])
def test_training_further_on_the_same_documents_counts_none_twice(kind, tmp_path):
    def counts(start, out):
        model = glocal_jax.train(kind, documents, tmp_path / out, start=start, epochs=1)
        assert len(model.trained_on) == 4
        return (model.phrases if kind == "posts" else model.encoder.tables).counts

    documents = [(f"The blade{n} of tidal turbines erodes.", ["tidal turbines"]) for n in range(5)]
    np.testing.assert_array_equal(counts(kind, "first"), counts(tmp_path / "first", "second"))


@pytest.mark.parametrize(("new", "is_worse"), [(30.0, True), (31.0, False)])
def test_a_model_that_is_worse_than_its_start_is_said_to_be(new, is_worse):
    lines = []
    say_comparison(SimpleNamespace(say=lines.append), "F1", 31.0, new)
    assert lines[0] == f"validation F1: 31 for the starting model, {new:.0f} for the new"
    assert ("is worse" in lines[-1]) == is_worse


@pytest.mark.parametrize(
    ("kind", "documents", "options", "message"),
    [
        ("books", [record(0)], {}, "the kinds of model are papers and posts"),
        ("papers", [], {}, "documents is empty"),
        ("papers", [record(0), "text alone"], {}, r"documents\[1\]: expected a dict"),
        ("papers", [{"text": "a", "keyphrases": "a; b"}], {}, 'has no "keyphrases" list'),
        ("papers", "absent.jsonl", {}, r"absent\.jsonl"),
        ("papers", [record(0)], {"gaze": "geco"}, "gaze is for posts"),
        ("posts", [record(0)], {"frequencies": "bnc"}, "frequencies are for gaze"),
        ("papers", [record(0)], {"start": "papers", "preset": "paper"}, "its own preset"),
        ("papers", [record(0)], {"preset": "large"}, "preset must be"),
        ("papers", [record(0)], {"start": "tfidf"}, "not a trained model of the kind"),
        ("papers", [record(0)], {"start": "posts"}, "not a trained model of the kind"),
        ("papers", [record(0)], {"epochs": 0}, "epochs must be a whole number from 1"),
        ("papers", [record(0)], {"epochs": True}, "epochs must be a whole number"),
        ("papers", [record(0)], {"seed": 1.5}, "seed must be a whole number"),
        ("papers", [record(0)], {"learning_rate": "0.1"}, "learning_rate must be a number"),
    ],
)
def test_a_bad_call_is_refused_before_anything_is_written(
    kind, documents, options, message, tmp_path
):
    with pytest.raises(glocal_jax.InputError, match=message):
        glocal_jax.train(kind, documents, out=tmp_path / "m", **options)
    assert not (tmp_path / "m").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"layer": "gat"}, "no option 'layer'; it has start, preset"),
        ({"start": glocal_jax.load("tfidf")}, "start takes a name or a path"),
    ],
)
def test_an_unknown_or_mistyped_option_is_refused_by_name(options, message, tmp_path):
    with pytest.raises(TypeError, match=message):
        glocal_jax.train("papers", [record(0)], out=tmp_path / "m", **options)
    assert not (tmp_path / "m").exists()
