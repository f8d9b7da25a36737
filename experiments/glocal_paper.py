"""The Glocal paper's Table 2, Table 3 and ablations, with its recipe as written."""

import numpy as np

from experiments import published
from experiments.corpora.keyphrases import CORPORA
from experiments.inputs import documents as inputs
from experiments.inputs.kp20k import kp20k_flag
from experiments.runner import Experiment, Job, Result, Row, Table
from experiments.systems.copyrnn import runs as copyrnn
from experiments.systems.kpminer import KP_MINER
from experiments.systems.maui import MAUI
from experiments.systems.scoring import F1
from experiments.systems.word_models import GLOCAL, GRU, TEXTRANK, TFIDF
from glocal_jax.papers.config import preset
from glocal_jax.papers.tables import gold_words

THREE = ("semeval", "schutz", "krapivin")
ROWS = {
    "tf.idf": TFIDF,
    "TextRank": TEXTRANK,
    "KP-Miner": KP_MINER,
    "Maui": MAUI,
    "RNN": GRU.but(labeller={"gated": False}),
    "GRU": GRU,
    "CopyRNN": copyrnn.FULL_TEXT,
    "CopyRNN on abstracts": copyrnn.ABSTRACTS,
    "GCN": GLOCAL.but(network={"layer": "gcn"}),
    "GAT": GLOCAL.but(network={"layer": "gat"}),
    "Glocal": GLOCAL,
}
ABLATIONS = {name: ROWS[name] for name in ("GCN", "GAT", "Glocal")} | {
    "Glocal, additive": GLOCAL.but(network={"layer": "additive"}),
    "Glocal, normalised": GLOCAL.but(network={"layer": "normalised"}),
    "Glocal, PositionRank": GLOCAL.but(graph={"walk": "positionrank"}),
    "GCN, feature": GLOCAL.but(network={"layer": "gcn", "beta_feature": True}),
    "GAT, feature": GLOCAL.but(network={"layer": "gat", "beta_feature": True}),
    "GCN, scaled": GLOCAL.but(network={"layer": "gcn_beta"}),
}


def _whole_graphs(job: Job) -> list:
    documents = inputs.Corpora.of(job).splits[job.corpus].validation
    return list(inputs.analysed(documents, preset("paper").updated(graph={"max_nodes": 10**9})))


def _gold_in_lower_half(job: Job) -> Result:
    low = total = 0
    for analysis, gold in _whole_graphs(job):
        ranked = gold_words(analysis, gold)[np.argsort(analysis.graph.nodes["beta"], kind="stable")]
        low, total = low + ranked[: len(ranked) // 2].sum(), total + ranked.sum()
        job.examples += 1
    return {"percent": float(100 * low / max(total, 1))}


TABLES = {
    "table2": Table("the main comparison", ROWS, THREE, F1, published.TABLE_2),
    "table3": Table(
        "F1@15 by kind of gold",
        {name: ROWS[name] for name in published.TABLE_3["semeval"]},
        ["semeval"],
        {kind: ("test", kind, "f1@15") for kind in ("author", "reader")},
        published.TABLE_3,
    ),
    "ablations": Table("other ways to use β", ABLATIONS, ["semeval"], F1, published.TABLE_2),
    "lower_half": Table(
        "the share of validation gold words that TextRank puts in a document's lower half",
        {"lower half": Row(_gold_in_lower_half, inputs.identity, _whole_graphs, seeds=0)},
        THREE,
        {"percent": ("percent",)},
        {corpus: {"lower half": (16.0,)} for corpus in THREE},
        label="{corpus}/{row}",
    ),
}
EXPERIMENT = Experiment(
    "glocal_paper", __doc__, TABLES, [inputs.vectors_flag, kp20k_flag], list(CORPORA)
)

if __name__ == "__main__":
    EXPERIMENT.main()
