"""The Glocal paper's Table 2, Table 3 and ablations, with its recipe as written."""

from typing import Any

import numpy as np

from experiments.inputs.documents import Corpora
from experiments.runner.results import Results, make_parser
from experiments.systems import word_models
from glocal_jax.papers.config import preset
from glocal_jax.papers.tables import gold_words

MAIN = ("tf.idf", "TextRank", "RNN", "GRU", "GCN", "GAT", "Glocal")
TABLES = {
    "table2": (("semeval", "schutz", "krapivin"), MAIN),
    "table3": (("semeval",), ("TextRank", "GAT", "Glocal")),
    "ablations": (("semeval",), tuple(word_models.VARIANTS)[4:]),
}


def gold_in_lower_half(corpora: Corpora, corpus: str) -> dict[str, Any]:
    """Find the share of validation gold words that TextRank puts in a document's lower half."""
    low = total = 0
    config = preset("paper").updated(graph={"max_nodes": 10**9})
    for analysis, gold in corpora.analysed(corpus, "validation", config):
        ranked = gold_words(analysis, gold)[np.argsort(analysis.graph.nodes["beta"], kind="stable")]
        low, total = low + ranked[: len(ranked) // 2].sum(), total + ranked.sum()
    return {"percent": float(100 * low / total)}


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("table", choices=TABLES)
    parser.add_argument("--vectors", help="a GloVe, word2vec or fastText file, or gensim-data name")
    arguments = parser.parse_args()
    if arguments.vectors and not arguments.out:
        parser.error("--vectors needs --out, so that its runs stay apart from the recorded ones")
    corpora, results = Corpora(arguments), Results("glocal_paper", arguments)
    names, variants = TABLES[arguments.table]
    for corpus in names:
        for variant in variants:
            repeated = corpus == "semeval" and variant not in word_models.UNSUPERVISED
            for seed in range(3 if repeated and not arguments.quick else 1):
                config = word_models.configure(corpora, corpus, variant, seed)
                name = f"{corpus}/{variant}/{seed}"
                run = results.once(name, word_models.run, corpora, corpus, variant, config)
                print(name, *(run["test"][f"f1@{k}"] for k in (5, 10, 15)), flush=True)
    for corpus in TABLES["table2"][0] if arguments.table == "ablations" else ():
        share = results.once(f"{corpus}/lower half", gold_in_lower_half, corpora, corpus)
        print(f"{corpus}: {share['percent']:.1f}% of gold words are in the lower half")


if __name__ == "__main__":
    main()
