"""Everything that follows from a text alone, before any table or weight is consulted."""

import dataclasses

import numpy as np
from jaxtyping import Float, Int, UInt64
from jraph import GraphsTuple

from glocal_jax.papers.candidates import Candidates, containment, find_candidates
from glocal_jax.papers.config import FeatureConfig, GraphConfig
from glocal_jax.papers.features import PHRASE_FEATURES, Source
from glocal_jax.papers.features.occurrences import Occurrences
from glocal_jax.papers.word_graph import find_passages, word_graph
from glocal_jax.text.layout import in_references
from glocal_jax.text.tagging import Tag
from glocal_jax.text.tokens import Tokens


@dataclasses.dataclass(frozen=True)
class Analysis:
    """A document as numbers, without its text."""

    n_token: int  # in the body
    graph: GraphsTuple  # see `word_graph`
    keys: UInt64[np.ndarray, " candidate"]
    length: Int[np.ndarray, " candidate"]
    count: Int[np.ndarray, " candidate"]  # in the body
    whole_count: Int[np.ndarray, " candidate"]  # of those, as a whole noun phrase
    words: Int[np.ndarray, "candidate word"]  # nodes; -1 past the end and for words with none
    first: Int[np.ndarray, " candidate"]  # the token
    # The rest is for the phrase scorer, which sees only the listed candidates.
    listed: Int[np.ndarray, " listed"]
    context: UInt64[np.ndarray, "listed 2"]  # the stems around the first occurrence
    pairs: Int[np.ndarray, "2 pair"]  # a listed candidate, and a shorter one within it
    features: Float[np.ndarray, "listed feature"] | None = None
    passages: Int[np.ndarray, "3 link"] | None = None  # see `find_passages`

    def promise(self) -> Float[np.ndarray, " candidate"]:
        """Guess cheaply at each candidate's chances: it is frequent, early and of several words."""
        weight = (self.count + self.whole_count) * np.where(self.length > 1, 3, 1)
        return weight / np.sqrt(self.first + 100)


def analyse(
    tokens: Tokens, config: GraphConfig, features: FeatureConfig | None = None
) -> tuple[Analysis, Candidates]:
    """Build the word graph and the candidates. Only the phrase scorer needs `features`."""
    in_body = ~in_references(tokens)
    graph, node_of_token = word_graph(tokens, in_body, config)
    candidates = find_candidates(tokens, in_body)
    positions, counted = candidates.positions(), in_body[candidates.start]

    def count(where: np.ndarray) -> np.ndarray:
        return np.bincount(candidates.owner[where], minlength=len(candidates)).astype(np.int32)

    a = Analysis(
        n_token=int(np.count_nonzero(in_body)),
        graph=graph,
        keys=candidates.keys,
        length=candidates.length.astype(np.int8),
        count=count(counted),
        whole_count=count(counted & candidates.whole),
        words=np.append(node_of_token, np.int32(-1)).astype(np.int32)[positions],
        first=positions[:, 0].astype(np.int32),
        listed=np.zeros(0, np.int32),
        context=np.zeros((0, 2), np.uint64),
        pairs=np.zeros((2, 0), np.int32),
    )
    if features is None or not len(candidates):
        return a, candidates
    if config.passages:
        passages = find_passages(tokens, np.where(in_body, node_of_token, -1))
        a = dataclasses.replace(a, passages=passages)
    return _described(a, tokens, in_body, candidates, features), candidates


def _described(
    a: Analysis,
    tokens: Tokens,
    in_body: np.ndarray,
    candidates: Candidates,
    features: FeatureConfig,
) -> Analysis:
    """Draw up the shortlist, and add what the text says of the candidates on it."""
    is_listed = np.ones(len(candidates), bool)
    if features.shortlist and len(candidates) > features.shortlist:
        is_listed[np.argsort(-a.promise(), kind="stable")[features.shortlist :]] = False
    listed = candidates.only(is_listed)
    pairs, word_counts = containment(tokens, listed), np.append(a.graph.nodes["count"], np.int64(0))
    evidence = Occurrences(tokens, in_body, listed, pairs, word_counts[a.words[is_listed]])
    columns = PHRASE_FEATURES.columns(features.phrases, Source.TEXT, evidence, len(listed))
    around = np.stack([a.first - 1, a.first + a.length], axis=1)[is_listed]
    word_keys = np.where(tokens.tags < Tag.COMMA, tokens.keys, np.uint64(0))
    return dataclasses.replace(
        a,
        listed=np.flatnonzero(is_listed).astype(np.int32),
        context=np.append(word_keys, np.uint64(0))[around],
        pairs=pairs,
        features=columns.astype(np.float16),
    )
