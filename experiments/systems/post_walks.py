"""TextRank and HATR on posts. Nothing is trained, so Election-Trec is scored whole."""

import functools

from experiments.inputs import tweets
from experiments.runner import Job, Result, Row
from glocal_jax.posts.gaze import GazeLexicon
from glocal_jax.posts.hatr import best_spans, word_scores
from glocal_jax.posts.labelled import Post
from glocal_jax.posts.training import count_spans
from glocal_jax.text.post_tokens import tokenise_post

WORDS = (2, 5, 10)  # how many are chosen


def _prepare(with_gaze: bool, job: Job) -> tuple[list[Post], GazeLexicon | None]:
    folds = range(tweets.FOLDS if job.corpus == "election" else 1)
    posts = [post for fold in folds for post in tweets.splits(job, fold=fold).test]
    return posts, tweets.gaze(job) if with_gaze else None


def _run(with_gaze: bool, job: Job) -> Result:
    posts, gaze = _prepare(with_gaze, job)
    job.examples, tokens = len(posts), [tokenise_post(post.text) for post in posts]
    scores = word_scores(tokens, gaze)

    def score(n: int) -> Result:
        spans = (best_spans(own, s, n) for own, s in zip(tokens, scores, strict=True))
        return count_spans(posts, tokens, spans).micro()._asdict()

    return {str(n): score(n) for n in WORDS}


def _row(*folders: str) -> Row:
    run, prepare = (functools.partial(step, bool(folders)) for step in (_run, _prepare))
    return Row(run, lambda job: tweets.identity(job, *folders), prepare, seeds=0)


TEXTRANK, HATR = _row(), _row("geco", "bnc")
