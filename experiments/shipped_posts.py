"""The `posts` model: its scores, and its training on General-Twitter and TweetEval's hashtags."""

import dataclasses

from experiments.inputs import tweets
from experiments.inputs.documents import vectors_flag
from experiments.runner import Experiment, Job, Result, Row, Table
from experiments.systems import saved, taggers
from glocal_jax.extraction.scores import count_sets
from glocal_jax.posts.labelled import Post, plain
from glocal_jax.storage.digests import digest


def _posts(job: Job) -> list[Post]:
    return tweets.hashtagged(job, "val") if job.corpus == "tweeteval" else tweets.splits(job).test


def _score(job: Job) -> Result:
    model, posts = saved.opened(job, "posts"), _posts(job)
    job.examples, found = len(posts), model.extract_many(post.text for post in posts)
    counts = count_sets(([plain(p.text) for p in ps] for ps in found), (p.phrases for p in posts))
    described = {"model": dataclasses.asdict(model.config), "posts": len(posts)}
    return described | counts.micro()._asdict()


_SCORE = Row(
    _score, lambda job: (digest(_posts(job)), saved.model_digest(job, "posts")), _posts, seeds=0
)
_TRAIN = saved.saving(taggers.SHIPPED, taggers.trained)
TABLES = {
    "score": Table(
        "a saved model, through `extract_many`",
        {"shipped": _SCORE},
        ("general", "tweeteval"),
        taggers.PRF,
        label="{corpus}",
    ),
    "train": Table("train it, and save it to --model", {"train": _TRAIN}, ["general"], {}),
}
EXPERIMENT = Experiment(
    "shipped_posts", __doc__, TABLES, [saved.model_flag, vectors_flag], corpora=["election"]
)

if __name__ == "__main__":
    EXPERIMENT.main()
