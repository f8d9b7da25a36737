"""What the features of a document's own text are computed from."""

from functools import cached_property

import numpy as np
from jaxtyping import Bool, Int

from glocal_jax.papers.candidates import Candidates, neighbour_tags
from glocal_jax.text.tagging import Tag
from glocal_jax.text.tokens import Shape, Tokens, stem_key

TITLE = 30  # the most tokens in a title
SLICES = 10  # equal parts of the body
_FRONT_MATTER = 600  # an "Abstract" heading is sought this far


class Occurrences:
    """The candidates' occurrences in the body, and sums over them for each candidate."""

    def __init__(
        self,
        tokens: Tokens,
        in_body: Bool[np.ndarray, " token"],
        candidates: Candidates,
        pairs: Int[np.ndarray, "2 pair"],
        word_counts: Int[np.ndarray, "candidate word"],
    ) -> None:
        self.tokens, self.candidates = tokens, candidates
        self.pairs, self.word_counts = pairs, word_counts
        body = in_body[candidates.start]
        self.n, self.n_body = len(candidates), max(int(np.count_nonzero(in_body)), 1)
        self.owner, self.start = candidates.owner[body], candidates.start[body]
        self.whole = candidates.whole[body]
        self.end = self.start + candidates.length[self.owner]
        self.at = self.start - np.flatnonzero(~in_body).searchsorted(self.start)  # within the body
        self.relative = self.at / self.n_body
        self.before, self.after = neighbour_tags(tokens, self.start, self.end)
        self.count = np.bincount(self.owner, minlength=self.n)
        self.first = np.cumsum(self.count) - self.count  # each candidate's first occurrence
        self.capital = tokens.has(Shape.CAPITAL)

    def total(self, where: Bool[np.ndarray, " occurrence"]) -> np.ndarray:
        return np.bincount(self.owner[where], minlength=self.n)

    def log_total(self, where: Bool[np.ndarray, " occurrence"]) -> np.ndarray:
        return np.log1p(self.total(where))

    def share(self, where: Bool[np.ndarray, " occurrence"]) -> np.ndarray:
        return self.total(where) / self.count

    def histogram(self, classes: np.ndarray, size: int) -> Int[np.ndarray, "class candidate"]:
        cells = classes.astype(int, copy=False) * self.n + self.owner
        return np.bincount(cells, minlength=size * self.n).reshape(size, -1)

    def distinct(self, labels: Int[np.ndarray, " occurrence"]) -> np.ndarray:
        pairs = np.sort((self.owner << 32) + labels)
        return np.bincount(pairs[np.append(True, pairs[1:] != pairs[:-1])] >> 32, minlength=self.n)

    @cached_property
    def title_end(self) -> int:
        breaks = np.flatnonzero(self.tokens.opens_paragraph[1:TITLE]) + 1
        lines = np.flatnonzero(self.tokens.opens_line[5:TITLE]) + 5
        return min([*breaks[:1], *lines[:1], TITLE if len(breaks) else TITLE // 2])

    @cached_property
    def abstract_start(self) -> int:
        named = self.tokens.keys[:_FRONT_MATTER] == stem_key("abstract")
        return int(np.argmax(named & self.tokens.opens_line[:_FRONT_MATTER])) or self.title_end

    def in_abstract(self, n_token: int) -> Bool[np.ndarray, " occurrence"]:
        return (self.at >= self.abstract_start) & (self.at < self.abstract_start + n_token)

    @cached_property
    def slices(self) -> Int[np.ndarray, "slice candidate"]:
        return self.histogram(self.relative * SLICES, SLICES)

    @cached_property
    def line(self) -> Int[np.ndarray, " occurrence"]:
        return np.cumsum(self.tokens.opens_line)[self.start] - 1

    @cached_property
    def sentence_of_token(self) -> Int[np.ndarray, " token"]:
        return np.cumsum((self.tokens.tags == Tag.STOP) | self.tokens.opens_paragraph)

    @cached_property
    def positions(self) -> Int[np.ndarray, "word candidate"]:
        return np.ascontiguousarray(self.candidates.positions().T)

    @cached_property
    def shapes(self) -> Int[np.ndarray, "word candidate"]:
        """Give the shapes of the first occurrence's tokens, then zeros."""
        return self.tokens.shapes[self.positions] * (self.positions >= 0)
