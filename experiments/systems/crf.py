"""The CRF baseline for posts, on the tagger's tokens and tags."""

from collections.abc import Sequence

from glocal_jax.errors import require
from glocal_jax.evaluation.scores import Counts
from glocal_jax.posts.data import Post
from glocal_jax.posts.spans import label, well_formed
from glocal_jax.posts.training import count_spans
from glocal_jax.text.post_tokens import PostToken, tokenise_post


def _features(tokens: Sequence[PostToken]) -> list[list[str]]:
    """Describe a token by the words within two of it, its two bigrams, its ends and its length."""
    words = ["<s>", "<s>", *(token.form for token in tokens), "</s>", "</s>"]
    return [
        [
            *(f"{offset}={words[i + offset]}" for offset in range(-2, 3)),
            f"before={words[i - 1]} {word}",
            f"after={word} {words[i + 1]}",
            f"prefix={word[:3]}",
            f"suffix={word[-3:]}",
            f"length={min(len(word), 12)}",
        ]
        for i, word in enumerate(words[2:-2], 2)
    ]


def crf_counts(train: Sequence[Post], test: Sequence[Post]) -> Counts:
    crf = require("sklearn_crfsuite", extra="bench").CRF(c1=0.05, c2=0.05, max_iterations=60)
    tokens = [tokenise_post(post.text) for post in train]
    tags = [list(map(str, label(own, post.spans))) for own, post in zip(tokens, train, strict=True)]
    crf.fit(list(map(_features, tokens)), tags)
    tokens = [tokenise_post(post.text) for post in test]
    return count_spans(
        test, tokens, (well_formed(crf.predict_single(_features(t))) for t in tokens)
    )
