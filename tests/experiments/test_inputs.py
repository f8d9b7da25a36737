import json
import re
import runpy
import sys
from pathlib import Path

import pytest

from experiments import attention_paper, glocal_paper, readings, shipped, tune_paper
from experiments.inputs.kp20k import read_kp20k
from experiments.inputs.own import own_splits
from experiments.runner import settings
from glocal_jax import InputError
from glocal_jax.readers.documents import Document

ROOT = Path(__file__).parents[2]


def test_own_files_are_split_by_their_text_wherever_they_lie(papers):
    lines = Path(papers).read_text().splitlines()
    Path("reversed.jsonl").write_text("\n".join(reversed(lines)))
    splits = own_splits(papers)
    assert list(map(len, splits)) == [16, 4, 4] and own_splits("reversed.jsonl") == splits


def test_given_splits_are_kept_and_a_leak_is_dropped(papers, tmp_path):
    lines = Path(papers).read_text().splitlines()
    for name, own in {"train": lines[:10], "validation": lines[10:12], "test": lines[9:10]}.items():
        Path(f"{name}.jsonl").write_text("\n".join(own))
    splits = own_splits(str(tmp_path))
    assert list(map(len, splits)) == [9, 2, 1]
    assert splits.test[0].text == json.loads(lines[9])["text"]


@pytest.mark.parametrize("pattern", ["{}.{}.jsonl", "{}-0000{}-of-00003.jsonl", "{}_{}.jsonl"])
def test_every_part_of_a_split_is_read_and_other_files_are_named(papers, pattern, capsys):
    lines = Path(papers).read_text().splitlines()
    parts = {"train": (0, 5, 10), "validation": (15,), "test": (18, 21)}
    Path("own").mkdir()
    for split, starts in parts.items():
        for n, start in enumerate(starts):
            own = lines[start : start + (5 if split == "train" else 3)]
            Path("own", pattern.format(split, n)).write_text("\n".join(own))
    Path("own/test_old.jsonl").write_text(lines[0])
    assert list(map(len, own_splits("own"))) == [15, 3, 6]
    assert "test_old.jsonl: left out" in capsys.readouterr().err


def test_too_few_or_unlabelled_documents_are_refused(papers):
    Path("few.jsonl").write_text(Path(papers).read_text().splitlines()[0])
    Path("bare.jsonl").write_text(Path(papers).read_text() + '{"text": "No labels."}\n')
    for name, cause in (("few.jsonl", "too few"), ("bare.jsonl", "keyphrases")):
        with pytest.raises(InputError, match=f"{name}.*{cause}"):
            own_splits(name)


def test_a_missing_corpus_gives_its_address(gaze_data):
    with pytest.raises(InputError, match=r"Put your copy in .*general-twitter.*http://qizhang"):
        attention_paper.EXPERIMENT.run(["--corpora", "general", "--data", gaze_data])


def test_kp20k_is_read_in_both_of_its_layouts():
    texts = {"title": "Tides", "abstract": "They turn."}
    records = [texts | {"keyword": "tidal turbines;tides"}, texts | {"keywords": ["tides"]}]
    Path("kp20k.json").write_text("\n".join(map(json.dumps, records)) + "\n")
    first, second = read_kp20k("kp20k.json")
    assert first.text == "Tides\n\nThey turn."
    assert (first.gold, second.gold) == ((("tidal turbin",), ("tide",)), (("tide",),))
    Path("kp20k.json").write_text(json.dumps(texts))
    with pytest.raises(InputError, match=r"kp20k\.json, line 1: expected"):
        list(read_kp20k("kp20k.json"))
    Path("kp20k.json").write_text("\n")
    with pytest.raises(InputError, match=r"kp20k\.json: holds no document"):
        list(read_kp20k("kp20k.json"))


def test_settings_of_every_type_are_read():
    configs = [glocal_paper.ROWS["Glocal"].config]
    assignments = ["graph.weighted=False", "ranking.max_words=2, 3", "network.layer=gcn"]
    assert settings.parse(assignments, configs) == {
        "graph": {"weighted": False},
        "ranking": {"max_words": (2, 3)},
        "network": {"layer": "gcn"},
    }
    with pytest.raises(InputError, match="the nearest is gat"):
        settings.parse(["network.layer=gatt"], configs)


def test_baselines_find_what_a_text_repeats(papers):
    arguments = ["--corpora", papers, "--rows", "KP-Miner", "Maui", "tf.idf"]
    runs = glocal_paper.EXPERIMENT.run(arguments).values()
    assert [run["test"]["f1@5"] for run in runs] == [33.33] * 3  # one gold phrase among five


def test_lenient_readings_score_no_less_than_the_exact_one(papers):
    [run] = readings.EXPERIMENT.run(["--corpora", papers, "--rows", "TextRank"]).values()
    [plain] = glocal_paper.EXPERIMENT.run(["--corpora", papers, "--rows", "TextRank"]).values()
    assert run["exact"] == plain["test"] == run["present gold"]
    assert run["partial match"]["f1@5"] == 33.33 >= run["exact"]["f1@5"] > 0


def test_a_keyword_line_is_spelt_as_the_text_is():
    gold = (("tidal turbin",), ("ocean",))
    document = Document(0, "Tidal turbines\n1. INTRODUCTION\n", gold, {"author": gold})
    expected = "Tidal turbines\nKeywords\nTidal turbines, ocean\n\n1. INTRODUCTION\n"
    assert readings.with_keywords(document).text == expected


def test_the_search_follows_the_published_scores_to_the_preset(capsys):
    recorded = json.loads((ROOT / "experiments/results/tune_paper.json").read_text())
    table = tune_paper.TABLES["search"]
    found = {name: [recorded[name]] for name in table.rows}
    while more := table.then(found):
        found |= {name: [recorded[name]] for name in more}
    assert list(found) == list(recorded)
    assert "=0.0, scale=mean, filtered=False, window=2, weighted=True" in capsys.readouterr().out


def test_a_model_is_never_trained_over_a_folder(papers):
    with pytest.raises(InputError, match="a folder that does not exist yet"):
        shipped.EXPERIMENT.run(["train", "--model", ".", "--corpora", papers])


@pytest.mark.parametrize(
    ("module", "arguments"),
    [
        (shipped, ["ablations", "--set=ranking.min_count=2"]),
        (glocal_paper, ["--rows", "Glocal", "--set=network.members=5"]),
    ],
    ids=["scorer", "classifier"],
)
def test_a_setting_that_the_network_would_ignore_is_refused(papers, gensim, module, arguments):
    with pytest.raises(InputError, match="only the"):
        module.EXPERIMENT.run([*arguments, "--corpora", papers])


def test_the_docs_experiment_runs(papers, monkeypatch, capsys):
    page = (ROOT / "docs" / "experiments.md").read_text(encoding="utf-8")
    Path("new.py").write_text(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1])
    monkeypatch.setattr(sys, "argv", ["new.py", "--corpora", papers, "--rows", "0"])
    runpy.run_path("new.py", run_name="__main__")
    assert "yours" in capsys.readouterr().out
