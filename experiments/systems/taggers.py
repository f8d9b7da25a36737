"""The post taggers: the human attention paper's, and the recipe of the shipped `posts` model."""

import dataclasses
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from experiments.inputs import tweets
from experiments.runner import Job, Result, Row
from experiments.runner.cache import cached
from glocal_jax.posts.config import Config, preset
from glocal_jax.posts.gaze import GazeLexicon
from glocal_jax.posts.labelled import Post, distinct
from glocal_jax.posts.model import PostModel
from glocal_jax.posts.training import evaluate, train
from glocal_jax.posts.vocabulary import starting_vectors
from glocal_jax.settings import Checked
from glocal_jax.storage.digests import content_digest, digest
from glocal_jax.text.post_tokens import tokenise_post
from glocal_jax.text.vectors import WordVectors

PRF = {"P": ("precision",), "R": ("recall",), "F1": ("f1",)}  # a table's columns


@dataclasses.dataclass(frozen=True)
class DataConfig(Checked):
    gaze: Literal["gaze", "shuffled", "frequency"] = "gaze"  # N-ATRT, or one of its controls
    posts: int = 0  # train on the first so many; 0 for all
    tweeteval: bool = False  # also train on TweetEval's hashtags, and the vectors on all its tweets


@dataclasses.dataclass(frozen=True)
class Settings(Config):
    data: DataConfig = DataConfig()


class _Prepared(NamedTuple):
    train: list[Post]
    validation: list[Post]
    vectors: WordVectors
    gaze: GazeLexicon | None


def _rounded_up(vectors: WordVectors) -> WordVectors:
    """Add unused rows up to a round number, so that the folds share their compilations."""
    spare = -len(vectors.keys) % 2048
    return WordVectors(
        np.pad(vectors.keys, (0, spare), constant_values=np.iinfo(np.uint64).max),
        np.pad(vectors.codes, ((0, spare), (0, 0))),
        np.pad(vectors.scales, (0, spare)),
    )


def _with_tweeteval(
    job: Job, posts: Sequence[Post], held_out: Sequence[Post]
) -> tuple[list[Post], list[Post]]:
    """Give labelled and unlabelled posts, none of which repeats a validation or test post."""
    held_out = [*held_out, *tweets.hashtagged(job, "val")]
    labelled = distinct([*posts, *tweets.hashtagged(job, "train")], held_out)
    # An unlabelled tweet keeps its "#", which changes its key, so hashtags' words are left out too.
    held_out += [
        Post(post.text[: post.spans[0][0]] + "#" + post.text[post.spans[0][0] :], ())
        for post in held_out
        if post.spans
    ]
    return labelled, distinct(tweets.unlabelled(job), held_out)


def prepare(job: Job) -> _Prepared:
    tagger, data, source = job.config.tagger, job.config.data, getattr(job.options, "vectors", None)
    posts, validation, test = tweets.splits(job)
    posts = posts[: data.posts or None]
    posts, others = (
        _with_tweeteval(job, posts, validation + test) if data.tweeteval else (posts, [])
    )
    texts = [post.text for post in posts + others]

    def vectors() -> WordVectors:
        sentences = [[token.form for token in tokenise_post(text)] for text in texts]
        return starting_vectors(sentences, tagger, source)

    settings = tagger.vector_width, tagger.subwords, tagger.min_count, content_digest(source)
    start = _rounded_up(cached("post-vectors", (digest(*texts), settings), vectors))
    human = tagger.attention == "human"
    gaze = tweets.gaze(job, data.gaze, tagger.predict_unseen) if human else None
    return _Prepared(posts, validation, start, gaze)


def identity(job: Job) -> object:
    gaze = ("geco", "bnc") if job.config.tagger.attention == "human" else ()
    return tweets.identity(job, *gaze, *["tweeteval"] * job.config.data.tweeteval)


def trained(job: Job) -> PostModel:
    posts, validation, vectors, gaze = prepare(job)
    config = Config(job.config.tagger, job.config.training)
    model = PostModel(job.on_each_device(config), vectors)
    job.set_up(model.network)
    job.history = train(model, posts, validation, gaze, **job.fit_options)
    model.config = config
    return model


def tested(job: Job) -> Result:
    return evaluate(trained(job), tweets.splits(job).test).micro()._asdict()


def validated(job: Job) -> Result:
    return evaluate(trained(job), tweets.splits(job).validation).micro()._asdict()


_QUICK: dict[str, Any] = {
    "tagger": {"hidden": 8, "dropout": 0.0, "word_dropout": 0.0},
    "training": {"epochs": 1, "batch_size": 16},
}
PAPER = Row(
    tested,
    identity,
    prepare,
    Settings(**vars(preset("paper"))),
    by_corpus={
        "election": {"training": {"batch_size": 16}},  # a fold needs more, smaller steps
        "general": {"tagger": {"prior_attention": False}},  # as its published runs have it
    },
    quick=_QUICK,
    seeds={"election": tweets.FOLDS, "general": 3},
)
SHIPPED = Row(tested, identity, prepare, Settings(data=DataConfig(tweeteval=True)), quick=_QUICK)
