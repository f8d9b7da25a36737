"""Train and score the post tagger."""

import functools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from jax.sharding import Mesh

from glocal_jax.errors import InputError
from glocal_jax.extraction.scores import Counts, count_sets
from glocal_jax.graphs.batching.epochs import Batches, Tally, n_shard, send
from glocal_jax.graphs.batching.prefetch import prefetched
from glocal_jax.posts.batches import LENGTHS, Example, PackedPosts
from glocal_jax.posts.gaze import GazeLexicon
from glocal_jax.posts.labelled import Post, plain
from glocal_jax.posts.model import PostModel, pieces
from glocal_jax.posts.spans import Span, label
from glocal_jax.posts.tagger import Tagger
from glocal_jax.text.post_tokens import PostToken, tokenise_post
from glocal_jax.training import Epoch, TrainConfig, fit


def encode(posts: Iterable[Post], gaze: GazeLexicon | None = None) -> Iterator[Example]:
    for post in posts:
        tokens = tokenise_post(post.text)
        labels = label(tokens, post.spans)
        for piece in pieces(tokens):
            words = [tokens[i].form for i in piece]
            yield Example(words, labels[piece], gaze(words) if gaze else None)


def count_spans(
    posts: Sequence[Post], tokens: Iterable[Sequence[PostToken]], spans: Iterable[Iterable[Span]]
) -> Counts:
    """Match whole phrases, lower-cased and without the punctuation at their ends."""
    found = [
        [plain(post.text[own[span.start].start : own[span.end - 1].end]) for span in chosen]
        for post, own, chosen in zip(posts, tokens, spans, strict=True)
    ]
    return count_sets(found, [post.phrases for post in posts])


def evaluate(model: PostModel, posts: Sequence[Post]) -> Counts:
    return _evaluate(model, posts, [tokenise_post(post.text) for post in posts])


def _evaluate(model: PostModel, posts: Sequence[Post], tokens: list[list[PostToken]]) -> Counts:
    return count_spans(posts, tokens, (spans for spans, _ in model.tag(tokens)))


def train(
    model: PostModel,
    posts: Iterable[Post],
    validation: Sequence[Post],
    gaze: GazeLexicon | None,
    repeats: int = 1,
    **options: Any,
) -> list[Epoch]:
    """Train a model in place, and keep the epoch with the best validation F1. See `fit`.

    The posts are added to the model's phrase table, and an epoch shows each `repeats` times.
    """
    config = model.config.training
    if model.config.tagger.attention == "human" and gaze is None:
        raise ValueError("human attention needs a gaze lexicon")
    examples = list(encode(posts, gaze))
    if not any(example.labels is not None and example.labels.any() for example in examples):
        raise InputError("no gold phrase occurs in its post, so nothing can be learned")
    packed = PackedPosts(examples, model.vectors)
    del examples
    if model.phrases is not None:
        model.phrases = model.phrases.plus(packed.phrase_keys())
        packed.look_up(model.phrases)
    batches = functools.partial(_epoch, packed, repeats, config, options.get("mesh"))
    tokens = [tokenise_post(post.text) for post in validation]

    def validate(_: Any) -> float:
        return _evaluate(model, validation, tokens).micro().f1

    return fit(model.network, Tagger.loss, batches, validate, config, **options)


def _epoch(
    posts: PackedPosts, repeats: int, config: TrainConfig, mesh: Mesh | None, number: int
) -> Batches:
    """Shuffle the posts, group those of like length, and shuffle the groups."""
    random, n_post = np.random.default_rng([config.seed, number]), config.batch_size * n_shard(mesh)
    order = random.permutation(len(posts.lengths) * repeats) % len(posts.lengths)
    order = order[np.searchsorted(LENGTHS, posts.lengths[order]).argsort(stable=True)]
    groups = np.split(order, range(n_post, len(order), n_post))
    padded = sum(math.prod(posts.shape(group, n_post)) for group in groups)

    def batch(group: np.ndarray) -> Any:
        return send(lambda n: posts.batch(group, n_post, slice(n, None, n_shard(mesh))), mesh)

    batches = (batch(groups[at]) for at in random.permutation(len(groups)))
    tally = Tally(len(order), int(posts.lengths[order].sum()), padded)
    return Batches(prefetched(batches, 2), tally, mesh)
