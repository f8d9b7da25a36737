"""Labelled posts: made from hashtags or gold phrases, de-duplicated and put in buckets."""

import hashlib
import itertools
import re
from collections.abc import Iterable
from typing import NamedTuple

from glocal_jax.text.post_tokens import HASHTAG, split_hashtag, tokenise_post
from glocal_jax.text.tidying import MARKS

_WORDS = re.compile(rf"[^\W_](?:.*[^\W_])?[{MARKS}]*")
_PLACE = re.compile(r"\s@ .*$", re.DOTALL)  # the "@ Central Park" that check-ins end with


class Post(NamedTuple):
    """Lower-cased and with single spaces, since case and spacing give a split hashtag away."""

    text: str
    spans: tuple[tuple[int, int], ...]  # of its gold phrases

    @property
    def phrases(self) -> list[str]:
        return [plain(self.text[start:end]) for start, end in self.spans]

    @property
    def key(self) -> str:
        """Give its purely alphabetic tokens, which templated posts share; in other scripts, all."""
        if not re.search("[a-z]", self.text):
            return self.text
        return " ".join(filter(str.isalpha, self.text.split()))

    @property
    def bucket(self) -> int:
        digest = hashlib.sha256(self.key.encode("utf-8", "surrogatepass")).digest()
        return int.from_bytes(digest) % 10


def plain(phrase: str) -> str:
    """Give the form that phrases are compared in: lower-cased, with no punctuation at the ends."""
    words = _WORDS.search(" ".join(phrase.lower().split()))
    return words[0] if words else ""


def from_token_run(text: str, phrase: str) -> Post | None:
    """Label the first run of space-separated tokens that is the phrase, if there is one."""
    text, phrase = (" ".join(s.lower().split()) for s in (text, phrase))
    at = f" {text} ".find(f" {phrase} ")
    return Post(text, ((at, at + len(phrase)),)) if phrase and at >= 0 else None


def squeezed(phrase: str) -> str:
    """Give the form that users' labels are compared in, so "New York" matches "#NewYork"."""
    return "".join(token.form for token in tokenise_post(plain(phrase)))


def from_phrases(text: str, phrases: Iterable[str]) -> Post | None:
    """Label each phrase's first occurrence outside mentions and links. Give None if none occurs."""
    text = " ".join(_without_hashes(text).lower().split())
    tokens = tokenise_post(text)
    joined = "".join(token.form for token in tokens)
    bounds = list(itertools.accumulate((len(token.form) for token in tokens), initial=0))
    starts = {at: token.start for at, token in zip(bounds, tokens, strict=False) if token.is_word}
    ends = {at: token.end for at, token in zip(bounds[1:], tokens, strict=True)}
    spans = set()
    for wanted in filter(None, map(squeezed, phrases)):
        found = (at for at in starts if joined.startswith(wanted, at) and at + len(wanted) in ends)
        if (at := next(found, None)) is not None:
            spans.add((starts[at], ends[at + len(wanted)]))
    return Post(text, tuple(sorted(spans))) if spans else None


def _hashtags(text: str) -> list[re.Match[str]]:
    starts = dict.fromkeys(token.hashtag for token in tokenise_post(text) if token.hashtag >= 0)
    return [match for at in starts if (match := re.compile(HASHTAG).match(text, at))]


def _spelled_out(hashtag: re.Match[str]) -> str:
    return " ".join(hashtag[0][1:][a:b] for a, b in split_hashtag(hashtag[0][1:]))


def _without_hashes(text: str) -> str:
    for hashtag in reversed(_hashtags(text)):
        text = text[: hashtag.start()] + _spelled_out(hashtag) + text[hashtag.end() :]
    return text


def from_hashtag(text: str) -> Post | None:
    """Apply the paper's recipe: a post with exactly one hashtag, inside it, has that as its gold.

    "Inside" means that a word comes before it and after it, a check-in's place not counted.
    """
    hashtags = _hashtags(text)
    if len(hashtags) != 1:
        return None
    before, after = text[: hashtags[0].start()], text[hashtags[0].end() :]
    if not all(any(t.is_word for t in tokenise_post(s)) for s in (before, _PLACE.sub("", after))):
        return None
    before, phrase, after = (
        re.sub(r"\s+", " ", s.lower()) for s in (before, _spelled_out(hashtags[0]), after)
    )
    start = len(before.lstrip())
    return Post(before.lstrip() + phrase + after.rstrip(), ((start, start + len(phrase)),))


def distinct(posts: Iterable[Post], held_out: Iterable[Post] = ()) -> list[Post]:
    """Keep the first post of each key, and none with the key of a held-out post."""
    first: dict[str, Post | None] = dict.fromkeys(post.key for post in held_out)
    for post in posts:
        first.setdefault(post.key, post)
    return [post for post in first.values() if post]
