import json
import pickle
import re
import subprocess
import sys
import warnings
from pathlib import Path

import pytest

import glocal_jax
from glocal_jax.cli import main
from glocal_jax.storage import models

ROOT = Path(__file__).parents[2]


def record(n):
    """Its keyphrase is its last, which the shipped model would not choose."""
    phrases = [f"alpha{n}x{i} beta{n}x{i}" for i in range(6)]
    return {
        "id": n,
        "text": " ".join(f"The {p} is here." for p in phrases),
        "keyphrases": phrases[-1:],
    }


@pytest.fixture(autouse=True)
def labelled(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("data.jsonl").write_text("".join(json.dumps(record(n)) + "\n" for n in range(20)))


def best(model, **options):
    return glocal_jax.load(model, **options).extract(record(99)["text"])[0].text


@pytest.mark.slow
def test_a_folder_of_texts_and_keys_tunes_the_shipped_model(capsys, monkeypatch):
    # Each device takes its own batch, so on four an epoch of these few documents has too few steps.
    monkeypatch.setattr("jax.device_count", lambda: 1)
    Path("docs/keys").mkdir(parents=True)
    for n in range(20):
        Path(f"docs/{n}.txt").write_text(record(n)["text"])
        Path(f"docs/keys/{n}.key").write_text(
            f"{record(n)['keyphrases'][0]}\r\nabsent\r\n", "utf-16"
        )
    Path("docs/lone.txt").write_text("No key file.")
    call = ["train", "papers", "docs", "--out", "runs/a", "--from", "papers", "--epochs", "3"]
    assert main(call) == 1
    err = capsys.readouterr().err
    assert err.count("docs/lone.txt: no file named lone.key") == 1
    assert err.index("16 of 32 gold phrases (50%) can be reached") < err.index("epoch 1")
    assert err.index("analysing the documents") < err.index("can be reached")
    compared = re.search(r"F1: (\S+) for the starting model, (\S+) for the new", err)
    assert float(compared[1]) <= float(compared[2]) and "worse" not in err
    assert not glocal_jax.load("runs/a").multilingual
    assert {p.name for p in Path("runs/a").iterdir()} == {
        "arrays",
        "glocal.json",
        "learning-curve.png",
        "metrics.jsonl",
    }
    assert best("papers") != best("runs/a") == record(99)["keyphrases"][0]

    assert main(call) == 1
    assert "runs/a: already holds a model" in capsys.readouterr().err
    assert main(["evaluate", "data.jsonl", "--model", "runs/a", "--format", "json"]) == 0
    top = json.loads(capsys.readouterr().out)["top 5"]
    assert (top["precision"], top["recall"], top["documents"]) == (20, 100, 20)
    assert main(["evaluate", "data.jsonl", "--model", "runs/a"]) == 0
    assert capsys.readouterr().out.endswith("scored 20 documents\n")


@pytest.mark.slow
def test_a_killed_run_resumes_to_the_same_model(capsys):
    call = ["train", "papers", "data.jsonl", "--epochs", "3", "--out"]
    script = "from glocal_jax import cli; from glocal_jax.extraction import requests as r; "
    script += "r._CHECKPOINT_SECONDS = 0; cli.main()"
    prelude = f"import sys; sys.path.insert(0, {str(ROOT)!r}); "

    def start(out):
        return subprocess.Popen(
            [sys.executable, "-c", prelude + script, *call, out], stderr=subprocess.PIPE, text=True
        )

    with start("broken") as process:
        next(line for line in process.stderr if "epoch 1:" in line)
        process.kill()
    assert not Path("broken/glocal.json").exists()
    assert main([*call, "broken", "--seed", "1"]) == 1
    assert "unfinished run with other seed" in capsys.readouterr().err
    logs = [start(out).communicate()[1] for out in ("broken", "whole")]
    assert ["epoch 1:" in log for log in logs] == [False, True]
    assert models.read_header("broken") == models.read_header("whole")  # it has the checksums
    assert Path("broken/metrics.jsonl").read_text() == Path("whole/metrics.jsonl").read_text()


@pytest.mark.slow
@pytest.mark.parametrize("start", [[], ["--from", "posts"]])
def test_posts_train_and_evaluate(start, capsys):
    rows = (
        {"text": f"So glad, Thing{n} is here!", "keyphrases": ["glad"], "id": n} for n in range(30)
    )
    Path("posts.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    assert main(["train", "posts", "posts.jsonl", "--out", "m", "--epochs", "2", *start]) == 0
    assert main(["evaluate", "posts.jsonl", "--model", "m", "--format", "json"]) == 0
    assert json.loads(capsys.readouterr().out)["tagged"]["f1"] == 100


def test_further_training_adds_each_post_to_the_phrase_table_once():
    rows = (
        {"text": f"RT @user{copy}: zorblat is {n} today", "keyphrases": ["zorblat"], "id": n}
        for n in range(10)
        for copy in range(3)
    )
    Path("posts.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    arguments = ["posts.jsonl", "--from", "posts", "--out", "m", "--epochs", "1"]
    assert main(["train", "posts", *arguments]) == 0
    before, after = (glocal_jax.load(name).phrases for name in ("posts", "m"))
    assert set(before.keys.tolist()) < set(after.keys.tolist())
    assert after.counts[:, 1].sum() - before.counts[:, 1].sum() == 8  # two are held out


def test_gold_that_cannot_be_reached_and_a_used_folder_are_refused(capsys):
    Path("bad.jsonl").write_text(
        "".join(json.dumps(record(n) | {"keyphrases": ["x"]}) + "\n" for n in range(5))
    )
    assert main(["train", "papers", "bad.jsonl", "--out", "m"]) == 1
    assert "no gold phrase matches a candidate" in capsys.readouterr().err
    assert main(["train", "papers", "data.jsonl", "--out", "."]) == 1
    assert "not an empty folder" in capsys.readouterr().err


@pytest.fixture
def spacy():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        module = pytest.importorskip("spacy")
        import glocal_jax.models.spacy_component  # noqa: F401

        yield module


def test_the_spacy_component(spacy):
    nlp = spacy.blank("en")
    nlp.add_pipe("glocal", config={"top": 1, "options": {"min_words": 2, "style": "indexer"}})
    doc = nlp("A solar cell is one of many solar cells.")
    assert [span.text for span in doc.spans["keyphrases"]] == ["solar cell", "solar cells"]
    assert (
        spacy.tokens.Doc(nlp.vocab).from_bytes(doc.to_bytes())._.keyphrases[0]["text"]
        == "solar cell"
    )
    nlp.add_pipe("glocal", "terms", config={"options": {"vocabulary": ["panneau solaire"]}})
    french = nlp.get_pipe("terms")(nlp.make_doc("Les panneaux solaires réduisent la facture."))
    assert [span.text for span in french.spans["keyphrases"]] == ["panneaux solaires"]
    for component in (nlp.get_pipe("glocal"), pickle.loads(pickle.dumps(nlp.get_pipe("glocal")))):
        assert component.model.styles[0] == "indexer"
        assert component.model.extract("Osmosis.")[0].text == "Osmosis"


@pytest.mark.slow
def test_training_on_another_language_s_tags(spacy):
    nlp = spacy.blank("de")
    ruler = nlp.add_pipe("attribute_ruler")
    ruler.add([[{}]], {"POS": "NOUN"})
    ruler.add([[{"LOWER": {"IN": ["der", "ist", "hier"]}}]], {"POS": "DET"})
    nlp.to_disk("german")
    german = Path("data.jsonl").read_text().replace("The ", "Der ").replace(" is here", " ist hier")
    Path("data.jsonl").write_text(german)
    assert (
        main(["train", "papers", "data.jsonl", "--out", "m", "--spacy", "german", "--epochs", "1"])
        == 0
    )
    with pytest.raises(glocal_jax.InputError, match="pipeline german"):
        best("m")
    text = "Der Hund ist hier."
    assert [p.text for p in glocal_jax.load("m", spacy="german").extract(text)] == ["Hund"]
    for method in ("tfidf", "textrank"):
        assert [p.text for p in glocal_jax.load(method, spacy="german").extract(text)] == ["Hund"]
    nlp.add_pipe("glocal", config={"model": "m"})
    doc = nlp(text)
    assert [span.text for span in doc.spans["keyphrases"]] == ["Hund"]
