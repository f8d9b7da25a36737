import re

import numpy as np
import pytest

from experiments.corpora.keyphrases import read_corpus
from experiments.evaluation.significance import paired_bootstrap
from glocal_jax.extraction.scores import Counts, count_matches, official_score, present_gold
from glocal_jax.text.documents import stem_gold


def test_the_protocol_on_a_worked_example():
    golds = [(("a",), ("a",), ("b", "c"), ("absent",)), (("x",),)]
    counts = count_matches([["a", "a", "wrong", "c", "late"], ["y"]], golds, 3)
    assert counts.matches.tolist() == [3, 0]
    assert counts.micro() == pytest.approx((50, 60, 600 / 11))
    assert counts.macro_f1() == pytest.approx(300 / 7)


def test_present_gold_needs_whole_stems_in_a_row():
    gold = stem_gold(["real time system", "time systems", "system real", "eal time"])
    assert present_gold("Real-time systems.", gold) == gold[:2]


@pytest.mark.parametrize("name", ["tfidf", "gold_padded", "gold_unpadded"])
def test_the_official_scorer_s_outputs_are_reproduced(data, name):
    folder = data / "semeval2010"
    documents = read_corpus("semeval", folder).test
    lines = (folder / "scorer_fixtures" / f"{name}.stm").read_text().splitlines()
    answers = {id_: listed.split(",") for id_, listed in (line.split(" : ") for line in lines)}
    rankings = [answers[d.id] for d in documents]
    golds = [[d.gold_by[kind] for d in documents] for kind in ("author", "reader")]
    golds.append([d.gold for d in documents])
    ours = [x for gold in golds for k in (5, 10, 15) for x in official_score(rankings, gold, k)]
    expected = (folder / "scorer_fixtures" / f"{name}.expected.txt").read_text()
    assert ours == [float(x) for x in re.findall(r"([\d.]+)%", expected)]


def test_the_bootstrap_agrees_with_the_normal_approximation():
    random, size = np.random.default_rng(0), np.full(400, 10)
    theirs = random.integers(1, 8, 400)
    gain = random.integers(-1, 2, 400)
    difference = paired_bootstrap([Counts(theirs + gain, size, size)], [Counts(theirs, size, size)])
    margin = 1.96 * 10 * gain.std() / 20
    assert difference.mean == pytest.approx(10 * gain.mean())
    assert difference[1:3] == pytest.approx(
        (difference.mean - margin, difference.mean + margin), abs=0.05
    )
    assert (
        paired_bootstrap([Counts(theirs + 1, size, size)], [Counts(theirs, size, size)]).p < 0.001
    )
    assert paired_bootstrap([Counts(theirs, size, size)], [Counts(theirs, size, size)]).p == 1
