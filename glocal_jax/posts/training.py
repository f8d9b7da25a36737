"""Train and score the post tagger."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from glocal_jax.errors import InputError
from glocal_jax.extraction.scores import Counts, count_sets
from glocal_jax.posts.batches import Example, PostArrays
from glocal_jax.posts.epochs import PackedEpochs, PaddedEpochs
from glocal_jax.posts.gaze import GazeLexicon
from glocal_jax.posts.labelled import Post, plain
from glocal_jax.posts.model import PostModel, pieces
from glocal_jax.posts.spans import Span, label
from glocal_jax.posts.tagger import Tagger
from glocal_jax.text.post_tokens import PostToken, tokenise_post
from glocal_jax.training import Epoch, fit, timing
from glocal_jax.training.compiling import after_warming_up
from glocal_jax.training.steps import PureLoss

_LOSS = PureLoss(Tagger.loss)
_WARM_UP = 64  # validation posts: enough to need the shape that all of them will take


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


@timing.phase("validation")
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
    counted: Iterable[Post] = (),
    **options: Any,
) -> list[Epoch]:
    """Train a model in place, and keep the epoch with the best validation F1. See `fit`.

    The posts are added to the model's phrase table, but for those that it has `counted` already.
    An epoch shows each post `repeats` times.
    """
    config = model.config.training
    if model.config.tagger.attention == "human" and gaze is None:
        raise ValueError("human attention needs a gaze lexicon")
    with timing.phase("preprocessing"):
        arrays = _encoded(model, posts, gaze, counted)
        tokens = [tokenise_post(post.text) for post in validation]
        layout = PackedEpochs if model.network.wants_packed_posts else PaddedEpochs
        batches = layout(arrays, repeats, config, options.get("mesh")).epoch

    def validate(_: Any) -> float:
        return _evaluate(model, validation, tokens).micro().f1

    warm = after_warming_up(validate, lambda: model.tag(tokens[:_WARM_UP]))
    return fit(model.network, _LOSS, batches, warm, config, **options)


def _encoded(
    model: PostModel, posts: Iterable[Post], gaze: GazeLexicon | None, counted: Iterable[Post]
) -> PostArrays:
    """Encode the training posts, and add them to the model's phrase table."""
    examples = list(encode(posts, gaze))
    if not any(example.labels is not None and example.labels.any() for example in examples):
        raise InputError("no gold phrase occurs in its post, so nothing can be learned")
    arrays = PostArrays(examples, model.vectors)
    known = {tuple(example.words) for example in encode(counted)}
    is_new = [tuple(example.words) not in known for example in examples]
    del examples
    if model.phrases is not None:
        model.phrases = model.phrases.plus(itertools.compress(arrays.phrase_keys(), is_new))
        arrays.look_up(model.phrases)
    return arrays
