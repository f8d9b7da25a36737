"""Score ranked keyphrases as the docs' tables have them."""

from collections.abc import Callable, Iterable, Sequence

from experiments.runner import Result
from glocal_jax.extraction.scores import CUTOFFS, Counts, count_matches, present_gold
from glocal_jax.papers.training import keyed_gold
from glocal_jax.readers.documents import Document, Gold
from glocal_jax.text.scanning import split
from glocal_jax.text.stemming import stem
from glocal_jax.text.tokens import stem_key

Hits = dict[int, Counts]  # by cut-off
F1 = {f"F1@{k}": ("test", f"f1@{k}") for k in CUTOFFS}  # a table's columns


def summarise(hits: Hits, per_document: bool = False) -> Result:
    """Give F1 at each cut-off and, for a paired test, each document's counts."""
    summary: Result = {f"f1@{k}": round(c.micro().f1, 2) for k, c in hits.items()}
    summary |= {f"macro f1@{k}": round(c.macro_f1(), 2) for k, c in hits.items()}
    if per_document:
        summary |= {"matches@15": hits[15].matches.tolist(), "gold": hits[15].gold.tolist()}
    return summary


def phrase_of(stemmed: str) -> tuple[int, ...]:
    """Give a phrase as its words' keys."""
    return tuple(map(stem_key, split(stemmed)))


def word_hits(rankings: Sequence, golds: Iterable[Gold], count: Callable = count_matches) -> Hits:
    """Match rankings of `phrase_of`s."""
    keyed = [[list(map(phrase_of, forms)) for forms in gold] for gold in golds]
    return {k: count(rankings, keyed, k) for k in CUTOFFS}


def key_hits(rankings: Sequence[Sequence[int]], golds: Iterable[Gold]) -> Hits:
    """Match rankings of `phrase_key`s."""
    keyed = list(map(keyed_gold, golds))
    return {k: count_matches(rankings, keyed, k) for k in CUTOFFS}


def score_test(documents: Sequence[Document], hits: Callable[[list[Gold]], Hits]) -> Result:
    """Score against all the gold and, where there are two kinds, against each."""
    kinds = documents[0].gold_by if len(documents[0].gold_by) > 1 else {}
    result = summarise(hits([d.gold for d in documents]), per_document=bool(kinds))
    return result | {kind: summarise(hits([d.gold_by[kind] for d in documents])) for kind in kinds}


def score_phrases(documents: Sequence[Document], phrases: Iterable[Sequence[str]]) -> Result:
    """Score phrases as an extractor spells them, and also against present gold only."""
    rankings = [list(map(stem, ranking)) for ranking in phrases]

    def hits(golds: list[Gold]) -> Hits:
        return {k: count_matches(rankings, golds, k) for k in CUTOFFS}

    present = [present_gold(d.text, d.gold) for d in documents]
    return score_test(documents, hits) | {"present": summarise(hits(present))}
