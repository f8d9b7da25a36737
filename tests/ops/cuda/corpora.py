"""Tiny made-up corpora, in the layouts that the experiments read."""

import json

import numpy as np

from glocal_jax.graphs import Dataset
from glocal_jax.graphs.convert.edge_lists import make_graph

TOPICS = [
    f"{first} {second}"
    for first in ("tidal", "quantum", "neural", "solar", "protein", "graph")
    for second in ("turbin", "network", "filter", "sensor")
]
FILLER = ["method", "result", "system", "table", "value", "model", "study", "sample", "figure"]


def _text(number, sentences):
    """Give a text that keeps returning to its topic."""
    topic = TOPICS[number % len(TOPICS)]
    words = np.random.default_rng(number).choice(FILLER, (sentences, 4))
    return " ".join(f"The {a} of a {b} is {topic}, as {c} in {d}." for a, b, c, d in words)


def labelled(folder, sentences, copies=1):
    """Write texts with their keyphrases: one sentence makes a post, and several a paper."""
    path = folder / "labelled.jsonl"
    records = [
        {"text": _text(n, sentences), "keyphrases": [t]} for n, t in enumerate(TOPICS * copies)
    ]
    path.write_text("\n".join(map(json.dumps, records)))
    return str(path)


def semeval(folder):
    """Make a folder of corpora that has one in SemEval's layout."""
    for split, numbers in {"train": range(20), "test": range(20, 24)}.items():
        part = folder / "semeval2010" / split
        part.mkdir(parents=True)
        for number in numbers:
            (part / f"C-{number}.txt.final").write_text(_text(number, 6))
        gold = "".join(f"C-{number} : {TOPICS[number]}\n" for number in numbers)
        for kind in ("author", "reader", "combined"):
            (part / f"{split}.{kind}.stem.final").write_text(gold)
    return str(folder)


def ring(n_node, degree=1):
    """Give a graph whose nodes have features, two classes and three splits."""
    index = np.arange(n_node)
    nodes = {"features": np.eye(6, dtype=np.float32)[index % 6], "label": np.int32(index % 2)}
    nodes |= {split: index % 3 == n for n, split in enumerate(("train", "validation", "test"))}
    senders = index.repeat(degree)
    receivers = (senders + 2 + np.arange(len(senders)) % degree) % n_node
    return make_graph(n_node, senders, receivers, nodes)


def citations(folder):
    Dataset([ring(30)]).save(folder / "graph")
    return str(folder / "graph")
