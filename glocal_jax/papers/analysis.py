"""Everything that follows from a text alone, before any table or weight is consulted."""

import dataclasses

import numpy as np
from jaxtyping import Float, Int, UInt64
from jraph import GraphsTuple

from glocal_jax.papers.candidates import Candidates, containment, find_candidates
from glocal_jax.papers.config import GraphConfig
from glocal_jax.papers.features import phrase_features
from glocal_jax.papers.word_graph import word_graph
from glocal_jax.text.references import in_references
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
    context: UInt64[np.ndarray, "candidate 2"]  # the stems around the first occurrence
    pairs: Int[np.ndarray, "2 pair"]  # a candidate, and a shorter one within it
    features: Float[np.ndarray, "candidate feature"] | None


def analyse(
    tokens: Tokens, config: GraphConfig, with_features: bool = True
) -> tuple[Analysis, Candidates]:
    """Build the word graph and the candidates. Only the phrase scorer needs `with_features`."""
    in_body = ~in_references(tokens)
    graph, node_of_token = word_graph(tokens, in_body, config)
    candidates = find_candidates(tokens, in_body)
    positions, pairs = candidates.positions(), containment(tokens, candidates)
    words = np.where(positions >= 0, node_of_token[positions], -1).astype(np.int32)
    features = None
    if with_features and len(candidates):
        word_counts = np.append(graph.nodes["count"], 0)[words]
        features = phrase_features(tokens, in_body, candidates, pairs, word_counts)
        features = features.astype(np.float16)

    def count(where: np.ndarray) -> np.ndarray:
        return np.bincount(candidates.owner[where], minlength=len(candidates)).astype(np.int32)

    around = np.stack([positions[:, 0] - 1, positions[:, 0] + candidates.length], axis=1)
    word_keys = np.where(tokens.tags < Tag.COMMA, tokens.keys, np.uint64(0))
    analysis = Analysis(
        n_token=int(in_body.sum()),
        graph=graph,
        keys=candidates.keys,
        length=candidates.length.astype(np.int8),
        count=count(in_body[candidates.start]),
        whole_count=count(in_body[candidates.start] & candidates.whole),
        words=words,
        context=np.append(word_keys, np.uint64(0))[around],
        pairs=pairs,
        features=features,
    )
    return analysis, candidates
