"""The shipped model's styles, and how it does away from its training data."""

import json
from pathlib import Path

import numpy as np
import pytest

import glocal_jax
from experiments.corpora.keyphrases import read_corpus
from experiments.corpora.unseen import UNSEEN, read_unseen
from glocal_jax.cli import main
from glocal_jax.extraction.scores import count_matches
from glocal_jax.papers.analysis import analyse
from glocal_jax.text.stemming import stem
from glocal_jax.text.tokens import tokenise

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples" / "tidal-power.txt"
PAPER = EXAMPLE.read_text()


@pytest.fixture(scope="module")
def model():
    return glocal_jax.load("papers")


def f1(extractor, documents, k, **options):
    found = extractor.extract_many((d.text for d in documents), top=k, **options)
    rankings = [[stem(p.text) for p in phrases] for phrases in found]
    return count_matches(rankings, [d.gold for d in documents], k).micro().f1


def test_an_indexer_s_phrases_are_fuller_and_asking_leaves_no_trace(model):
    default, indexer, author = (model.extract(PAPER, style=s) for s in (None, "indexer", "author"))
    assert default == author == model.extract(PAPER)
    assert sum(len(p.text.split()) for p in indexer) > sum(len(p.text.split()) for p in author)
    assert next(model.extract_many([PAPER], style="indexer")) == indexer
    assert model.explain(PAPER, style="indexer")[0] == indexer


@pytest.mark.parametrize("name", ["papers", "posts", "tfidf"])
def test_a_style_that_a_model_lacks_is_refused_at_once(name, capsys):
    style = "editor" if name == "papers" else "indexer"
    with pytest.raises(glocal_jax.InputError, match=f"no style '{style}'"):
        glocal_jax.load(name).extract_many([], style=style)
    assert main(["extract", str(EXAMPLE), "--model", name, "--style", style]) == 1
    out, err = capsys.readouterr()
    assert (out, len(err.splitlines())) == ("", 1)


def test_the_commands_take_a_style(model, tmp_path, capsys):
    expected = [p.text for p in model.extract(PAPER, style="indexer")]
    assert main(["extract", str(EXAMPLE), "--style", "indexer", "--format", "jsonl"]) == 0
    assert [p["text"] for p in json.loads(capsys.readouterr().out)["keyphrases"]] == expected
    (data := tmp_path / "a.jsonl").write_text(json.dumps({"text": PAPER, "keyphrases": expected}))
    assert main(["evaluate", str(data), "--style", "indexer", "--format", "json"]) == 0
    assert json.loads(capsys.readouterr().out)["top 10"]["f1"] == 100


@pytest.mark.parametrize(
    ("name", "option"),
    [("papers", "gaze"), ("posts", "spacy"), ("kpminer", "spacy"), ("tfidf", "frequencies")],
)
def test_load_refuses_what_a_model_would_not_use(name, option):
    with pytest.raises(glocal_jax.InputError, match=f"{name} takes no {option}"):
        glocal_jax.load(name, **{option: "anything"})


def test_only_a_strange_text_in_the_author_s_style_falls_back(model):
    def weights(text, style):
        a, _ = analyse(tokenise(text), model.config.graph, model.config.scored)
        return model.styled(style).encoder(a).phrases.nodes["fallback"]

    familiar = "Machine learning needs training data, and a neural network is a data structure. "
    strange = " ".join(f"The zorb{n % 9} flum{n % 7} is here." for n in range(60))
    assert not weights(familiar, "author").any() and not weights(strange, "indexer").any()
    assert np.max(weights(strange, "author")[:, 1]) == pytest.approx(model.config.fallback.words)


@pytest.mark.slow
@pytest.mark.parametrize("name", UNSEEN)
def test_it_beats_tfidf_on_collections_that_it_has_not_seen(model, name, data):
    documents = read_unseen(name, data)
    assert f1(model, documents, 10) > f1(glocal_jax.load("tfidf"), documents, 10)


@pytest.mark.slow
def test_the_indexer_style_scores_on_inspec_what_the_results_record(model, data):
    recorded = json.loads((ROOT / "experiments" / "results" / "shipped.json").read_text())
    score = f1(model, read_corpus("inspec", data / "inspec").test, 10, style="indexer")
    assert score == pytest.approx(recorded["shipped/inspec"]["test"]["f1@10"], abs=0.15)
