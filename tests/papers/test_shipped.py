"""The shipped model, on the kinds of input that extractors are known to get wrong."""

import itertools
import json
import random
from pathlib import Path

import pytest

import glocal_jax
from experiments.corpora.keyphrases import read_corpus
from glocal_jax.extraction.scores import count_matches
from glocal_jax.models.loading import shipped_models
from glocal_jax.text.stemming import stem
from glocal_jax.text.tidying import tidy

ROOT = Path(__file__).parents[2]
PAPER = (ROOT / "examples" / "tidal-power.txt").read_text()


@pytest.fixture(scope="module")
def model():
    return glocal_jax.load("papers")


def texts(phrases):
    return [phrase.text for phrase in phrases]


def test_the_example_paper(model):
    phrases = model.extract(PAPER)
    assert len(phrases) == 10
    assert {"graph neural network", "tidal farm"} <= {stem(text) for text in texts(phrases)}
    assert phrases == sorted(phrases, key=lambda phrase: -phrase.score)
    for phrase in phrases:
        spellings = [tidy(PAPER[start:end]) for start, end in phrase.spans]
        assert phrase.text in spellings
        assert set(map(stem, spellings)) == {stem(phrase.text)}


@pytest.mark.parametrize("text", ["", " \n", "It is so.", "12 + 3.5 = ?", "x" * 100_000])
def test_nothing_to_find(model, text):
    assert model.extract(text) == []


def test_one_word(model):
    [phrase] = model.extract("Photosynthesis.")
    assert (phrase.text, phrase.spans) == ("Photosynthesis", [(0, 14)])


def test_other_documents_change_nothing(model):
    alone, long = (
        model.extract(PAPER),
        " ".join(f"The enzyme{i} assay{i % 700}." for i in range(4000)),
    )
    results = list(model.extract_many([PAPER, "", long, PAPER, "Solar cells.", PAPER]))
    assert results[1] == []
    assert model.extract(PAPER) == alone
    for result in (results[0], results[3], results[5]):
        assert [(p.text, p.spans) for p in result] == [(p.text, p.spans) for p in alone]
        assert [p.score for p in result] == pytest.approx([p.score for p in alone], abs=1e-5)


def test_extract_many_is_lazy(model):
    assert texts(next(model.extract_many(itertools.repeat("Photosynthesis.")))) == [
        "Photosynthesis"
    ]


def test_two_megabytes(model):
    paragraph = PAPER.split("\n\n")[4] + "\n\n"
    times = 2**21 // len(paragraph)
    phrases = model.extract(paragraph * times)
    assert len(phrases) == 10
    assert all(len(phrase.spans) % times == 0 for phrase in phrases)


def test_a_topic_after_5000_filler_words_is_found(model):
    choose = random.Random(0).choice
    filler = " ".join(
        f"The {choose(PAPER.split())} was {choose(PAPER.split())} there." for _ in range(1000)
    )
    uses = ["solves", "speeds up", "is used for", "can help with", "has been tried on"]
    topic = " ".join(f"Here quantum annealing {uses[i % 5]} the task." for i in range(30))
    assert "quantum annealing" in texts(model.extract(f"{filler}\n{topic}"))


def test_singular_and_plural_are_one_result(model):
    found = [p for p in model.extract("A solar cell is one of many solar cells.") if " " in p.text]
    assert [p.spans for p in found] == [[(2, 12), (28, 39)]]


@pytest.mark.parametrize(
    "phrase",
    [
        "cost of living",
        "IL-6",
        "H5N1",
        "C++",
        "k-means",
        "Schrödinger equation",
        "Parkinson's disease",
    ],
)
def test_phrases_are_spelled_as_written(model, phrase):
    found = texts(model.extract(f"We study {phrase}. It is known that {phrase} is important."))
    assert phrase in found
    assert "cost living" not in found


def test_no_determiner_pronoun_or_clitic(model):
    found = texts(model.extract("Each kernel is fast. It's the kernel we've used.", top=50))
    assert found[0] == "kernel"
    assert set(found) <= {"kernel", "fast", "used"}


@pytest.mark.parametrize(
    "text", ["图神经网络可以用于关键词提取。", "Τα νευρωνικά δίκτυα εξάγουν φράσεις."]
)
def test_another_script_gives_a_warning(model, text):
    with pytest.warns(UserWarning, match="for English"):
        model.extract(text)


def test_slips_are_named(model):
    with pytest.warns(UserWarning, match="looks like a file name"):
        model.extract("paper.txt")
    with pytest.raises(TypeError, match="for one string, use extract"):
        model.extract_many("one string")
    with pytest.raises(TypeError, match="read the file first"):
        model.extract(Path("paper.txt"))
    with pytest.raises(glocal_jax.InputError, match="paper: no such folder"):
        glocal_jax.load("paper")


def test_twenty_pages_of_references_change_little(model):
    topics = ["Sediment transport", "Storm surges", "Blade pitch control", "Wind farms"]
    cited = (
        f"[{i}] A. Author. {topics[i % 4]}. Ocean Engineering, {i}(2), 2001.\n" for i in range(900)
    )
    with_references = model.extract(f"{PAPER}\nReferences\n{''.join(cited)}")
    assert len(set(texts(with_references)) & set(texts(model.extract(PAPER)))) >= 8


@pytest.mark.parametrize(
    ("clean", "typeset"),
    [
        ("forecasting", "fore-\ncasting"),
        ("fl", "\ufb02"),
        ("turb", "tur\u00adb"),
        ("\n", "\r\n"),
        ("Forecasting", "\ufeffForecasting"),
    ],
)
def test_typesetting_changes_no_phrase(model, clean, typeset):
    text = PAPER.replace(clean, typeset)
    phrases = model.extract(text, top=20)
    assert texts(phrases) == texts(model.extract(PAPER, top=20))
    assert all(stem(tidy(text[a:b])) == stem(p.text) for p in phrases for a, b in p.spans)


def test_it_is_under_15_megabytes():
    files = [path for path in shipped_models()["papers"].rglob("*") if path.is_file()]
    assert 0 < sum(path.stat().st_size for path in files) < 15e6


@pytest.mark.slow
def test_it_scores_on_semeval_what_the_results_record(model, data):
    documents = read_corpus("semeval", data / "semeval2010").test
    found = model.extract_many((d.text for d in documents), top=15)
    rankings = [list(map(stem, texts(phrases))) for phrases in found]
    f1 = count_matches(rankings, [d.gold for d in documents], 15).micro().f1
    recorded = json.loads((ROOT / "experiments" / "results" / "shipped.json").read_text())
    assert f1 == pytest.approx(recorded["shipped/semeval"]["test"]["f1@15"], abs=0.15)
