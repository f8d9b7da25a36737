"""Find a document's headings and its reference lists."""

import numpy as np
from jaxtyping import Bool

from glocal_jax.text.tagging import Tag
from glocal_jax.text.tokens import Shape, Tokens

_HEADING = 10  # the most tokens in one


def headings(tokens: Tokens) -> tuple[Bool[np.ndarray, " line"], Bool[np.ndarray, " line"]]:
    """Mark the lines that look like headings, and those of them that start with a number."""
    opening = np.flatnonzero(tokens.opens_line)
    closing = np.append(opening[1:], len(tokens)) - 1
    short = (closing - opening < _HEADING) & (tokens.tags[closing] < Tag.NUMBER)
    numbered = short & (tokens.tags[opening] == Tag.NUMBER)
    return numbered | (short & tokens.has(Shape.CAPITAL)[opening]), numbered


_BLOCK = 150  # tokens judged at a time
_PROSE_SHARE = 0.035  # auxiliaries and pronouns: about 10% of prose, under 1% of citations


def in_references(tokens: Tokens) -> Bool[np.ndarray, " token"]:
    """Mark the tokens from each "References" heading to where prose resumes.

    So appendices and a book's later chapters count as body text.
    """
    n = len(tokens)
    marked = np.zeros(n, bool)
    line_bounds = np.append(np.flatnonzero(tokens.opens_line), n)
    is_prose = (tokens.tags == Tag.AUXILIARY) | (tokens.tags == Tag.PRONOUN)
    for at in np.flatnonzero(tokens.has(Shape.REFERENCES)):
        line = np.searchsorted(line_bounds, at, side="right")
        start, end = line_bounds[line - 1], line_bounds[line]
        alone = at - start <= 2 and end - at <= 2 and (tokens.tags[at + 1 : end] >= Tag.COMMA).all()
        if start == 0 or marked[at] or not alone:
            continue
        while end < n and is_prose[end : end + _BLOCK].sum() <= _PROSE_SHARE * _BLOCK:
            end += _BLOCK
        marked[start:end] = True
    return marked
