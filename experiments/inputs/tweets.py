"""The post data sets and gaze lexicons as the experiments use them."""

import itertools
from collections.abc import Iterable, Sequence
from pathlib import Path

from experiments.corpora import posts as readers
from experiments.corpora.downloads import locate
from experiments.corpora.posts import PostSplits
from experiments.inputs.own import given_splits, labelled_documents, own_digest
from experiments.runner import Job
from experiments.runner.cache import cached
from glocal_jax.errors import InputError
from glocal_jax.posts.gaze import (
    GazeLexicon,
    frequency_lexicon,
    gaze_lexicon,
    read_frequencies,
    read_reading_times,
)
from glocal_jax.posts.labelled import Post, distinct, from_phrases
from glocal_jax.readers.archives import numbered_lines
from glocal_jax.storage.digests import content_digest
from glocal_jax.text.post_tokens import tokenise_post

FOLDS = 5
FOLDERS = {"election": "election-trec", "general": "general-twitter"}
_QUICK_POSTS = 48
# None of them is downloaded: their terms do not allow it, or are not known.
_SOURCES = {
    "general-twitter": "testTweet, in http://qizhang.info/paper/data/keyphrase_dataset.tar.gz",
    "election-trec": "with its authors, who no longer offer it at https://github.com/yan-xinyi/AKE",
    "tweeteval": "datasets/emoji, in https://github.com/cardiffnlp/tweeteval",
    "geco": "extract_human_fixations/data/geco, in https://github.com/beinborn/relative_importance",
    "bnc": "https://www.kilgarriff.co.uk/BNClists/all.num.gz, saved as kilgarriff.num.gz, and "
    "bnc-raw.num of https://github.com/ssharoff/robust",
}


def find(job: Job, folder: str, pattern: str = "") -> Path:
    """Give a data set's folder, or the file in it that matches `pattern`."""
    try:
        root = locate(folder, (), job.options.data)
        if pattern and not any(root.rglob(pattern)):
            raise InputError(f"{root}: no file is named {pattern}.")
    except InputError as error:
        raise InputError(f"{str(error).rstrip('.')}. It is {_SOURCES[folder]}") from error
    return min(root.rglob(pattern)) if pattern else root


def _path(job: Job, corpus: str) -> Path:
    return find(job, FOLDERS[corpus]) if corpus in FOLDERS else Path(corpus)


def identity(job: Job, *folders: str) -> object:
    """Identify a job's posts and vectors, and any other data sets that it reads, for its key."""
    others = [*(find(job, folder) for folder in folders), getattr(job.options, "vectors", None)]
    return [_digest(job, job.corpus), *map(content_digest, others)]


def _digest(job: Job, corpus: str) -> str | None:
    return content_digest(_path(job, corpus)) if corpus in FOLDERS else own_digest(corpus)


def _own_splits(path: str) -> PostSplits:
    def read(*sources: str | Path) -> list[Post]:
        found = (from_phrases(d.text, d.phrases or ()) for d in labelled_documents(*sources))
        return list(filter(None, found))

    if given := {split: read(*parts) for split, parts in given_splits(path).items()}:
        test, train = distinct(given["test"]), given["train"]
        held = distinct(given.get("validation") or (p for p in train if p.bucket == 1), test)
        found = PostSplits(distinct(train, held + test), held, test)
    else:
        found = readers.split_by_bucket(read(path))
    if empty := [name for name, split in found._asdict().items() if not split]:
        raise InputError(f"{path}: too few posts hold their gold to leave any for {empty[0]}")
    return found


def splits(job: Job, corpus: str = "", fold: int | None = None) -> PostSplits:
    """Give a corpus's splits. Election-Trec's are those of the fold that the seed numbers."""
    corpus = corpus or job.corpus
    path = _path(job, corpus)
    fold = (job.seed if fold is None else fold) % FOLDS if corpus == "election" else 0

    def read() -> PostSplits:
        if corpus == "election":
            return readers.split_fold(list(readers.read_token_lines(path)), fold)
        if corpus == "general":
            return readers.split_by_bucket(list(readers.read_general_twitter(path)))
        return _own_splits(corpus)

    found = cached("posts", (_digest(job, corpus), FOLDERS.get(corpus), fold), read)
    return PostSplits(*map(_few, found)) if job.options.quick else found


def _few(posts: Sequence[Post]) -> list[Post]:
    """Take posts that are padded alike, if there are any, so that one compilation serves all."""
    alike = (post for post in posts if 9 <= len(tokenise_post(post.text)) <= 12)
    return list(itertools.islice(alike, _QUICK_POSTS)) or list(posts[:_QUICK_POSTS])


def _limited(job: Job, posts: Iterable[Post]) -> list[Post]:
    return _few(list(itertools.islice(posts, 10 * _QUICK_POSTS))) if job.options.quick else [*posts]


def hashtagged(job: Job, split: str) -> list[Post]:
    """Give TweetEval's "train" or "val" tweets that the hashtag recipe can label."""
    path = find(job, "tweeteval", f"{split}_text.txt*")
    posts = cached("hashtagged", content_digest(path), lambda: [*readers.read_raw_posts(path)])
    return distinct(_limited(job, posts))


def unlabelled(job: Job) -> list[Post]:
    lines = numbered_lines(find(job, "tweeteval", "train_text.txt*"))
    return _limited(job, (Post(line.lower(), ()) for _, line in lines))


def gaze(job: Job, kind: str = "gaze", predict_unseen: bool = False) -> GazeLexicon:
    """Give N-ATRT from GECO and the BNC, or the "shuffled" or "frequency" control."""
    geco = find(job, "geco")
    times = cached("geco", content_digest(geco), lambda: read_reading_times(geco))
    # Predicting unseen words needs their counts, which only the full list has.
    per_million = read_frequencies(
        find(job, "bnc", "bnc-raw*" if predict_unseen else "kilgarriff*")
    )
    if kind == "frequency":
        return frequency_lexicon(list(times), per_million)
    lexicon = gaze_lexicon(times, per_million, predict_unseen)
    return lexicon.shuffled(job.seed) if kind == "shuffled" else lexicon
