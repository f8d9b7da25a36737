"""The human attention paper's tables, with its recipe as written.

On Election-Trec, seed n trains and tests on fold n modulo 5.
"""

import argparse
import dataclasses

import jax
import numpy as np

from experiments import published
from experiments.inputs.documents import vectors_flag
from experiments.runner import Experiment, Job, Result, Row, Table
from experiments.runner.results import ROOT
from experiments.systems import post_walks, taggers
from experiments.systems.crf import CRF
from glocal_jax.errors import InputError

_CORPORA = ("election", "general")
_ATTENTION = {"BiLSTM": "none", "A-BiLSTM": "learned", "HA-BiLSTM": "human"}
TAGGERS = {
    f"{name} ({layers})": taggers.PAPER.but(tagger={"attention": kind, "joint": layers == "joint"})
    for layers in ("single", "joint")
    for name, kind in _ATTENTION.items()
}
CONTROLS = {
    f"HA-BiLSTM (single), {kind}": taggers.PAPER.but(data={"gaze": kind})
    for kind in ("shuffled", "frequency")
}


def _plot(job: Job) -> Result:
    from matplotlib.figure import Figure

    path = job.options.out / "attention.png"
    if path.exists() and b"glocal_jax" not in path.read_bytes():
        raise InputError(f"{path}: was not drawn by this experiment; move it, or change --out")
    figure, post = Figure(figsize=(8, 3), layout="constrained"), job.options.post
    axes = figure.subplots()
    for shift, name in ((-0.2, "A-BiLSTM"), (0.2, "HA-BiLSTM")):
        config = job.config.updated(tagger={"attention": _ATTENTION[name]})
        checkpoints = job.checkpoints / name if job.checkpoints else None
        own = dataclasses.replace(job, config=config, checkpoints=checkpoints)
        weights = taggers.trained(own).attention(post)
        heights = [word.weight for word in weights]
        axes.bar(np.arange(len(weights)) + shift, heights, 0.4, label=f"{name} (single)")
    axes.set_xticks(range(len(weights)), [post[w.start : w.end] for w in weights], parse_math=False)
    axes.set_ylabel("attention")
    figure.legend(loc="outside upper center", ncols=2)
    folders = [job.options.out, ROOT / "docs"] if job.options.publish else [job.options.out]
    for folder in folders if jax.process_index() == 0 else ():
        figure.savefig(folder / "attention.png", dpi=90, metadata={"Software": "glocal_jax"})
        print(folder / "attention.png")
    return {}


def _post_flag(parser: argparse.ArgumentParser) -> None:
    post = "what would the new climate bill mean for farmers ?"
    parser.add_argument("--post", default=post, help="the post to plot")


_PLOT: Row = dataclasses.replace(taggers.PAPER, run=_plot, seeds=0, kept=False)
_F1 = {"F1": ("f1",)}
TABLES = {
    "table2": Table(
        "the CRF and the six taggers; the paper's Daily-Life stands beside General-Twitter",
        {"CRF": CRF, **TAGGERS},
        _CORPORA,
        _F1,
        published.ATTENTION_TABLE_2,
    ),
    "controls": Table("gaze shuffled among words, and frequency alone", CONTROLS, _CORPORA, _F1),
    "table5": Table(
        "TextRank and HATR, by the number of words chosen",
        {"TextRank": post_walks.TEXTRANK, "HATR": post_walks.HATR},
        _CORPORA,
        {f"F1, {n} words": (str(n), "f1") for n in post_walks.WORDS},
        published.ATTENTION_TABLE_5,
        label="{corpus}/{row}",
    ),
    "plot": Table("A-BiLSTM's attention beside HA-BiLSTM's", {"plot": _PLOT}, ["election"], {}),
}
EXPERIMENT = Experiment("attention_paper", __doc__, TABLES, [vectors_flag, _post_flag])

if __name__ == "__main__":
    EXPERIMENT.main()
