"""The CRF baseline for posts, on the tagger's tokens and tags."""

import dataclasses
from collections.abc import Sequence

from experiments.inputs import tweets
from experiments.runner import Job, Result, Row
from glocal_jax.errors import require
from glocal_jax.posts.spans import label, well_formed
from glocal_jax.posts.training import count_spans
from glocal_jax.settings import Checked, Count, Sections
from glocal_jax.text.post_tokens import PostToken, tokenise_post


@dataclasses.dataclass(frozen=True)
class CrfConfig(Checked):
    c1: float = 0.05  # L1
    c2: float = 0.05  # L2
    max_iterations: Count = 60


@dataclasses.dataclass(frozen=True)
class Settings(Sections):
    crf: CrfConfig = CrfConfig()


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


def run(job: Job) -> Result:
    train, _, test = tweets.splits(job)
    crf = require("sklearn_crfsuite", extra="bench").CRF(**vars(job.config.crf))
    tokens = [tokenise_post(post.text) for post in train]
    tags = [list(map(str, label(own, post.spans))) for own, post in zip(tokens, train, strict=True)]
    crf.fit(list(map(_features, tokens)), tags)
    job.examples, tokens = len(train), [tokenise_post(post.text) for post in test]
    spans = (well_formed(crf.predict_single(_features(own))) for own in tokens)
    return count_spans(test, tokens, spans).micro()._asdict()


# It has no randomness, so only folds differ.
CRF = Row(run, tweets.identity, tweets.splits, Settings(), seeds={"election": tweets.FOLDS})
