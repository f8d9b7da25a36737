"""TextRank on a post's words, plain or with human attention (HATR)."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from glocal_jax import graphs
from glocal_jax.extraction import Extractor, Keyphrase
from glocal_jax.graphs.convert.edge_lists import make_graph
from glocal_jax.posts.gaze import GazeLexicon
from glocal_jax.posts.spans import Span, keyphrases
from glocal_jax.text.post_tokens import PostToken, tokenise_post
from glocal_jax.text.tagging import Tag, tag

_WINDOW = 3  # nouns and adjectives this close in the post's list of them are joined
_LEAST_GAZE = 1e-3  # so that the most frequent word can still be reached


def word_scores(
    posts: Sequence[Sequence[PostToken]], gaze: GazeLexicon | None
) -> list[dict[str, float]]:
    """Score each post's nouns and adjectives, all posts in one walk. A post's scores sum to one.

    With `gaze`, an edge weighs the sum of its words' N-ATRT. A walk forgets its starting values,
    so where the paper starts it from N-ATRT, this one restarts from it.
    """
    if not posts:
        return []
    vocabularies, each = [], []
    for tokens in posts:
        words = [t.form for t in tokens if t.is_word and tag(t.form) <= Tag.ADJECTIVE]
        index = {word: i for i, word in enumerate(dict.fromkeys(words))}
        met = {
            (index[a], index[b])
            for gap in range(1, _WINDOW)
            for a, b in zip(words, words[gap:], strict=False)
        }
        pairs = sorted({pair for a, b in met if a != b for pair in ((a, b), (b, a))})
        senders, receivers = np.array(pairs, int).reshape(-1, 2).T
        values = gaze(list(index)).clip(_LEAST_GAZE) if gaze else np.ones(len(index), np.float32)
        edges = {"weight": values[senders] + values[receivers]}
        each.append(make_graph(len(index), senders, receivers, values, edges))
        vocabularies.append(index)
    batch = graphs.batch(each)
    scores = iter(graphs.pagerank(batch, batch.nodes).tolist())
    return [dict(zip(words, scores, strict=False)) for words in vocabularies]


def best_spans(tokens: Sequence[PostToken], scores: dict[str, float], n_word: int) -> list[Span]:
    """Take the best words, and join those that are next to each other into phrases."""
    best = set(sorted(scores, key=scores.__getitem__, reverse=True)[:n_word])
    spans = []
    for chosen, group in itertools.groupby(range(len(tokens)), lambda i: tokens[i].form in best):
        run = list(group)
        if chosen:
            spans.append(
                Span(run[0], run[-1] + 1, sum(scores[w] for w in {tokens[i].form for i in run}))
            )
    return sorted(spans, key=lambda span: -span.score)


class PostWalk(Extractor):
    """HATR, or without `gaze` plain TextRank. Phrases are made of a post's `n_word` best words."""

    for_posts = True

    def __init__(self, gaze: GazeLexicon | None, n_word: int = 5) -> None:
        self.gaze, self.n_word = gaze, n_word

    def _rank(self, texts: list[str]) -> list[Iterator[Keyphrase]]:
        posts = list(map(tokenise_post, texts))
        return [
            keyphrases(text, tokens, best_spans(tokens, scores, self.n_word))
            for text, tokens, scores in zip(
                texts, posts, word_scores(posts, self.gaze), strict=True
            )
        ]
