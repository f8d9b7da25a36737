"""Find a document's headings."""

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
