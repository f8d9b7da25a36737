"""YAKE and KeyBERT on SemEval, by our scorer, each at the setting that is best on validation."""

import functools
import importlib.metadata
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from experiments.corpora.keyphrases import CORPORA
from experiments.inputs import documents as inputs
from experiments.runner import Experiment, Job, Result, Row, Table
from experiments.systems.scoring import score_phrases
from glocal_jax.errors import require
from glocal_jax.extraction.scores import CUTOFFS

_ASKED = 40  # more than 15, since phrases with equal stems count once


@functools.cache
def _keybert() -> Any:
    return require("keybert", extra="peers").KeyBERT("sentence-transformers/all-MiniLM-L6-v2")


def keybert(texts: list[str], words: int, least_count: int) -> list[list[str]]:
    """KeyBERT ranks by similarity alone, so it gains from being offered repeated phrases only."""
    from sklearn.feature_extraction.text import CountVectorizer

    found = []
    for text in texts:
        vectorizer = CountVectorizer(ngram_range=(1, words), stop_words="english")
        counts = vectorizer.fit_transform([text]).toarray()[0]
        offered = vectorizer.get_feature_names_out()[counts >= least_count].tolist()
        vectorizer.set_params(vocabulary=offered)
        pairs = _keybert().extract_keywords(text, vectorizer=vectorizer, top_n=_ASKED)
        found.append([phrase for phrase, _ in pairs])
    return found


def yake(texts: list[str], words: int, language: str = "en") -> list[list[str]]:
    extractor = require("yake", extra="bench").KeywordExtractor(lan=language, n=words, top=_ASKED)
    return [[phrase for phrase, _ in extractor.extract_keywords(text)] for text in texts]


PEERS: dict[str, tuple[Callable, list[dict[str, int]]]] = {
    "yake": (yake, [{"words": n} for n in (1, 2, 3)]),
    "keybert": (
        keybert,
        [{"words": n, "least_count": c} for n, c in ((1, 3), (2, 3), (2, 8), (3, 8))],
    ),
}


def _row(name: str, split: str, setting: dict[str, int]) -> Row:
    def documents(job: Job) -> list:
        return getattr(inputs.Corpora.of(job).splits[job.corpus], split)

    def run(job: Job) -> Result:
        job.examples = len(own := documents(job))
        scores = score_phrases(own, PEERS[name][0]([d.text for d in own], **setting))
        return {"setting": setting, "version": importlib.metadata.version(name), "scores": scores}

    return Row(run, lambda job: (inputs.identity(job), setting), documents, seeds=0)


def _tests(found: Mapping[str, Sequence[Result]]) -> dict[str, Row]:
    rows = {}
    for name in (name for name in PEERS if f"{name}/test" not in found):
        tried = (runs[0] for row, runs in found.items() if row.startswith(name))
        best = max(tried, key=lambda run: run["scores"]["f1@15"])
        rows[f"{name}/test"] = _row(name, "test", best["setting"])
    return rows


_TRIED = {
    f"{name}/validation/{setting}": _row(name, "validation", setting)
    for name, (_, settings) in PEERS.items()
    for setting in settings
}
_F1 = {f"F1@{k}": ("scores", f"f1@{k}") for k in CUTOFFS}
TABLES = {"peers": Table("other extractors", _TRIED, ["semeval"], _F1, label="{row}", then=_tests)}
EXPERIMENT = Experiment("peers", __doc__, TABLES, corpora=list(CORPORA))

if __name__ == "__main__":
    EXPERIMENT.main()
