"""The docs' tables on posts."""

import itertools

import numpy as np
from scipy import stats

from experiments import attention_paper, published, tune_posts
from experiments.doc_tables.register import load, register, seeds
from experiments.runner.summary import spread
from glocal_jax.bench.report.markdown import table

PRF = ("precision", "recall", "f1")
CORPORA = ("election", "general")


@register
def shipped_posts() -> str:
    labels = {
        "general": "General-Twitter, test bucket",
        "tweeteval": "TweetEval's validation hashtags",
    }
    runs = load("shipped_posts")
    rows = [
        [label, f"{runs[name]['posts']:,}", *(f"{runs[name][k]:.1f}" for k in PRF)]
        for name, label in labels.items()
    ]
    return table(["", "posts", "P", "R", "F1"], rows)


@register
def attention_table2() -> str:
    rows = []
    for model in ("CRF", *attention_paper.TAGGERS, *attention_paper.CONTROLS):
        election, daily = (
            " ± ".join(map(str, published.ATTENTION_TABLE_2[c].get(model, ()))) for c in CORPORA
        )
        runs = [seeds("attention_paper", f"{corpus}/{model}") for corpus in CORPORA]
        ours = [spread([run["f1"] for run in own]) if own else "not run" for own in runs]
        rows.append([model, ours[0], election, ours[1], daily])
    labels = ["Tagger", "Election-Trec, ours", "Election-Trec, the paper's"]
    return table([*labels, "General-Twitter, ours", "Daily-Life, the paper's"], rows)


@register
def attention_table5() -> str:
    rows = []
    for model, (at, n) in itertools.product(("TextRank", "HATR"), enumerate((2, 5, 10))):
        election, daily = (published.ATTENTION_TABLE_5[c][model][at] for c in CORPORA)
        runs = [load("attention_paper")[f"{corpus}/{model}"][str(n)] for corpus in CORPORA]
        ours = ["/".join(f"{run[k]:.1f}" for k in PRF) for run in runs]
        rows.append([f"{model}, {n} words", ours[0], election, ours[1], daily])
    labels = ["Walk", "Election-Trec P/R/F1, ours", "Election-Trec F1, the paper's"]
    return table([*labels, "General-Twitter P/R/F1, ours", "Daily-Life F1, the paper's"], rows)


def _lead(corpus: str, model: str, other: str) -> str:
    """Give the mean difference in F1, paired by fold or seed, with its 95% interval."""
    runs = load("attention_paper")
    pairs = [[runs.get(f"{corpus}/{name}/{n}") for name in (model, other)] for n in range(5)]
    leads = [a["f1"] - b["f1"] for a, b in pairs if a and b]
    if len(leads) < 2:
        return "not run"
    low, high = stats.ttest_1samp(leads, 0).confidence_interval()
    return f"{np.mean(leads):+.1f} [{low:+.1f}, {high:+.1f}]"


@register
def gaze_effect() -> str:
    single = "HA-BiLSTM (single)"
    comparisons = {
        "no attention, single": (single, "BiLSTM (single)"),
        "unsupervised attention, single": (single, "A-BiLSTM (single)"),
        "unsupervised attention, joint": ("HA-BiLSTM (joint)", "A-BiLSTM (joint)"),
        "shuffled gaze, single": (single, f"{single}, shuffled"),
        "frequency alone, single": (single, f"{single}, frequency"),
    }
    rows = [[name, *(_lead(c, *pair) for c in CORPORA)] for name, pair in comparisons.items()]
    return table(["HA-BiLSTM's F1 minus that of", "Election-Trec", "General-Twitter"], rows)


@register
def shipped_posts_tuning() -> str:
    runs = load("tune_posts")
    rows = [
        [f"`{row.replace(', ', '`, `')}`", f"{runs[f'default/{row}']['f1']:.1f}"]
        for row in tune_posts.TABLES["default"].rows
    ]
    return table(["settings", "validation F1"], rows)
