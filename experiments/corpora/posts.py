"""Data sets of posts, and their fixed splits. None is downloaded: their terms do not allow it."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from glocal_jax.errors import InputError
from glocal_jax.posts.labelled import Post, distinct, from_hashtag, from_token_run
from glocal_jax.readers.archives import numbered_lines

_TAGS = frozenset("OSBIME")
_PHRASE = re.compile("S|B[IM]*E")  # in a post's tags


class PostSplits(NamedTuple):
    train: list[Post]
    validation: list[Post]
    test: list[Post]


def read_general_twitter(path: str | Path) -> Iterator[Post]:
    """Read "tweet<TAB>keyphrase" lines. A tweet that does not hold its phrase is left out."""
    found = False
    for place, line in numbered_lines(path):
        text, tab, phrase = line.rstrip("\t").rpartition("\t")
        if line.strip() and not tab:
            raise InputError(f"{place}: expected a post, a tab and its keyphrase")
        if post := from_token_run(text, phrase):
            found = True
            yield post
    if not found:
        raise InputError(f"{path}: no line is a post, a tab and a keyphrase that the post holds")


def read_token_lines(path: str | Path) -> Iterator[Post]:
    """Read Election-Trec's layout: a token and last its tag on a line, and blank lines between."""
    words: list[str] = []
    tags = ""
    for place, line in numbered_lines(path, blank_at_end=True):
        if fields := line.split():
            if len(fields) < 2 or fields[-1] not in _TAGS:
                raise InputError(
                    f"{place}: expected a token, and last one of the tags O, S, B, I, E"
                )
            words.append(fields[0].lower())
            tags += fields[-1]
        elif words:
            spans = [
                (len(" ".join([*words[:a], ""])), len(" ".join(words[:b])))
                for a, b in (run.span() for run in _PHRASE.finditer(tags))
            ]
            yield Post(" ".join(words), tuple(spans))
            words, tags = [], ""


def read_raw_posts(path: str | Path) -> Iterator[Post]:
    """Read one post a line, and keep those that the paper's hashtag recipe can label."""
    return filter(None, (from_hashtag(line) for _, line in numbered_lines(path)))


def _split(posts: list[Post], is_test: Callable[[int], bool], validation: int) -> PostSplits:
    splits = PostSplits([], [], [])
    for post in distinct(posts):
        bucket = post.bucket
        splits[2 if is_test(bucket) else int(bucket == validation)].append(post)
    return splits


def split_by_bucket(posts: list[Post]) -> PostSplits:
    """Test on bucket 0 and validate on bucket 1."""
    return _split(posts, lambda bucket: bucket == 0, validation=1)


def split_fold(posts: list[Post], fold: int) -> PostSplits:
    """Test on the two buckets equal to `fold` modulo 5, and validate on the next bucket."""
    return _split(posts, lambda bucket: bucket % 5 == fold, validation=fold + 1)
