"""Train and score the post tagger."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from glocal_jax.errors import InputError
from glocal_jax.evaluation.scores import Counts, count_sets
from glocal_jax.graphs.epochs import send
from glocal_jax.graphs.prefetch import prefetched
from glocal_jax.posts.batches import Batch, Example, by_length, keys_of, make_batch
from glocal_jax.posts.data import Post, plain
from glocal_jax.posts.gaze import GazeLexicon
from glocal_jax.posts.model import PostModel, pieces
from glocal_jax.posts.spans import Span, label
from glocal_jax.posts.tagger import Tagger
from glocal_jax.text.post_tokens import PostToken, tokenise_post
from glocal_jax.training import Epoch, fit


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
    tokens = [tokenise_post(post.text) for post in posts]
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
    if model.phrases is not None:
        model.phrases = model.phrases.plus(keys_of(examples, model.vectors))
    examples *= repeats
    mesh = options.get("mesh")
    n_shard = 1 if mesh is None else mesh.size

    def batches(epoch: int) -> Iterator[Batch]:
        random = np.random.default_rng([config.seed, epoch])
        order = random.permutation(len(examples)).tolist()
        groups = list(by_length(examples, order, config.batch_size * n_shard))
        for number in random.permutation(len(groups)):
            whole = make_batch(
                [examples[i] for i in groups[number]],
                config.batch_size * n_shard,
                model.vectors,
                model.phrases,
            )
            yield send(_shards(whole, n_shard).__getitem__, mesh)

    def validate(_: Any) -> float:
        return evaluate(model, validation).micro().f1

    return fit(
        model.network, Tagger.loss, lambda n: prefetched(batches(n), 2), validate, config, **options
    )


def _shards(batch: Batch, n_shard: int) -> list[Batch]:
    """Deal out the posts. Each shard keeps the whole table of types."""
    per_post = {k: v for k, v in batch._asdict().items() if k not in ("rows", "spelling")}
    return [
        batch._replace(**{k: v[n::n_shard] for k, v in per_post.items()}) for n in range(n_shard)
    ]
