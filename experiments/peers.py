"""YAKE and KeyBERT on SemEval, by our scorer, each at the setting that is best on validation."""

import functools
import importlib.metadata
from collections.abc import Callable
from typing import Any

from experiments.inputs.documents import Corpora
from experiments.runner.results import Results, make_parser
from experiments.shipped import score_phrases

_ASKED = 40  # more than 15, since phrases with equal stems count once


@functools.cache
def _keybert() -> Any:
    from keybert import KeyBERT

    return KeyBERT("sentence-transformers/all-MiniLM-L6-v2")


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


def yake(texts: list[str], words: int) -> list[list[str]]:
    from yake import KeywordExtractor

    extractor = KeywordExtractor(lan="en", n=words, top=_ASKED)
    return [[phrase for phrase, _ in extractor.extract_keywords(text)] for text in texts]


PEERS: dict[str, tuple[Callable, list[dict[str, int]]]] = {
    "yake": (yake, [{"words": n} for n in (1, 2, 3)]),
    "keybert": (
        keybert,
        [{"words": n, "least_count": c} for n, c in ((1, 3), (2, 3), (2, 8), (3, 8))],
    ),
}


def main() -> None:
    arguments = make_parser(__doc__).parse_args()
    splits, results = Corpora(arguments).splits["semeval"], Results("peers", arguments)

    def run(name: str, split: str, setting: dict[str, int]) -> dict[str, Any]:
        documents = getattr(splits, split)
        phrases = PEERS[name][0]([document.text for document in documents], **setting)
        version = importlib.metadata.version(name)
        return {"config": setting, "version": version, "scores": score_phrases(documents, phrases)}

    for name, (_, settings) in PEERS.items():
        tried = [
            results.once(f"{name}/validation/{s}", run, name, "validation", s) for s in settings
        ]
        best = max(tried, key=lambda result: result["scores"]["f1@15"])["config"]
        print(name, best, results.once(f"{name}/test", run, name, "test", best)["scores"]["f1@15"])


if __name__ == "__main__":
    main()
