import json

import jax
import numpy as np
import pytest
from jax.experimental.compilation_cache import compilation_cache

_UNOPTIMISED = "jax_disable_most_optimizations"
TOPICS = [
    f"{first} {second}"
    for first in ("tidal", "quantum", "neural", "solar", "protein", "graph")
    for second in ("turbine", "network", "membrane", "compiler")
]
FILLER = ["method", "result", "system", "table", "value", "model", "study", "sample", "figure"]


def write_lines(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return str(path)


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    """The runner writes below the working folder, and names a compilation cache.

    These tests spend their time compiling, so XLA is told not to optimise.
    """
    monkeypatch.chdir(tmp_path)
    names = "jax_compilation_cache_dir", "jax_persistent_cache_min_compile_time_secs"
    before = {name: jax.config.values[name] for name in (*names, _UNOPTIMISED)}
    jax.config.update(_UNOPTIMISED, True)
    monkeypatch.setenv(_UNOPTIMISED.upper(), "1")
    yield
    for name, value in before.items():
        jax.config.update(name, value)
    compilation_cache.reset_cache()


@pytest.fixture(scope="session")
def papers(tmp_path_factory):
    """Labelled texts, each of which keeps returning to its one keyphrase."""
    random = np.random.default_rng(0)

    def text(topic):
        words = random.choice(FILLER, (6, 6))
        return " ".join(
            "The {} of a {} is {topic}, as {} {} in {} {}.".format(*w, topic=topic) for w in words
        )

    records = ({"text": text(topic), "keyphrases": [topic]} for topic in TOPICS)
    return write_lines(tmp_path_factory.mktemp("own") / "papers.jsonl", records)


@pytest.fixture(scope="session")
def posts(tmp_path_factory):
    random = np.random.default_rng(0)
    records = (
        {"text": " ".join([*random.choice(FILLER, 7), topic]), "keyphrases": [topic]}
        for topic in TOPICS * 3
    )
    return write_lines(tmp_path_factory.mktemp("own") / "posts.jsonl", records)


@pytest.fixture(scope="session")
def gaze_data(tmp_path_factory):
    """A folder of corpora that has reading times and word counts, and nothing else."""
    root = tmp_path_factory.mktemp("data")
    times = "".join(f"0,{n},{word},{100 + 10 * n}\n" for n, word in enumerate(FILLER))
    counts = "".join(f"{word}\t{1000 * (n + 1)}\n" for n, word in enumerate(FILLER))
    files = {"geco/pp1-relfix.csv": "sentence_id,word_id,word,TRT\n" + times}
    for name, text in (files | {"bnc/kilgarriff.tsv": counts, "bnc/bnc-raw.num": counts}).items():
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text(text)
    return str(root)


@pytest.fixture(scope="session")
def nodes(tmp_path_factory):
    """A saved graph whose nodes' features tell their two classes apart."""
    from glocal_jax.graphs import Dataset
    from glocal_jax.graphs.convert.edge_lists import make_graph

    random, index = np.random.default_rng(0), np.arange(30)
    features = (random.random((30, 6)) < 0.3) | (np.arange(6)[None] == index[:, None] % 2)
    fields = {"features": features.astype(np.float32), "label": index.astype(np.int32) % 2}
    fields |= {split: index % 3 == n for n, split in enumerate(("train", "validation", "test"))}
    folder = tmp_path_factory.mktemp("own") / "graph"
    Dataset([make_graph(30, index, (index + 2) % 30, fields)]).save(folder)
    return str(folder)
