"""Between spans of tokens and the five tags of Eq. 2."""

import enum
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from glocal_jax.extraction import Keyphrase
from glocal_jax.text.post_tokens import PostToken
from glocal_jax.text.tidying import tidy

MAX_SPAN = 8  # tokens, under constrained decoding
_LEAST_SHARE = 0.3  # of the probability, for a span after the best


class Label(enum.IntEnum):
    NOT = 0
    SINGLE = 1
    BEGIN = 2
    MIDDLE = 3
    END = 4


class Span(NamedTuple):
    start: int
    end: int
    score: float = 1.0


def label(
    tokens: Sequence[PostToken], spans: Iterable[tuple[int, int]]
) -> Int[np.ndarray, " token"]:
    """Tag the tokens under spans of characters, without the punctuation at their ends."""
    labels = np.zeros(len(tokens), np.int32)
    for start, end in spans:
        inside = [i for i, t in enumerate(tokens) if t.is_word and t.start < end and t.end > start]
        if inside and not labels[inside[0] : inside[-1] + 1].any():
            labels[inside[0] : inside[-1] + 1] = Label.MIDDLE
            labels[inside[0]] = Label.BEGIN
            labels[inside[-1]] = Label.END if len(inside) > 1 else Label.SINGLE
    return labels


def well_formed(labels: Iterable[int]) -> list[Span]:
    """Read off the runs that are Single, or Begin, any Middles and End."""
    return [Span(*run.span()) for run in re.finditer("1|23*4", "".join(map(str, labels)))]


def greedy_spans(log_probabilities: Float[np.ndarray, "token 5"]) -> list[Span]:
    """Take each token's likeliest tag. A span scores its tags' geometric mean probability."""
    best = log_probabilities.max(axis=1)
    spans = well_formed(log_probabilities.argmax(axis=1))
    return [Span(a, b, float(np.exp(best[a:b].mean()))) for a, b, _ in spans]


def constrained_spans(logits: Float[np.ndarray, "token length"]) -> list[Span]:
    """Take the likeliest span, then other likely ones clear of it. Scores are a softmax."""
    if not (logits > -1e8).any():
        return []
    shares = np.exp(logits - logits.max())
    shares /= shares.sum()
    spans: list[Span] = []
    for at in np.argsort(-shares, axis=None, kind="stable")[:3]:
        start, extra = divmod(int(at), shares.shape[1])
        span = Span(start, start + extra + 1, float(shares.flat[at]))
        clear = all(span.end <= other.start or other.end <= span.start for other in spans)
        if not spans or (clear and span.score >= _LEAST_SHARE):
            spans.append(span)
    return spans


def over_pieces(
    tokens: Sequence[PostToken],
    pieces: Sequence[tuple[list[Span], Float[np.ndarray, "token length"]]],
) -> list[Span]:
    """Rescore the `constrained_spans` of a long post's pieces by one softmax over all their logits.

    Spans that read the same pool their shares, so that a phrase loses nothing by recurring.
    """
    masses = np.array([np.logaddexp.reduce(logits, axis=None, dtype=float) for _, logits in pieces])
    shares = np.exp(masses - np.logaddexp.reduce(masses))
    totals: dict[str, float] = defaultdict(float)
    for (spans, _), share in zip(pieces, shares.tolist(), strict=True):
        for span in spans:
            totals[_reading(tokens, span)] += span.score * share
    every = (span for spans, _ in pieces for span in spans)
    return [span._replace(score=min(totals[_reading(tokens, span)], 1.0)) for span in every]


def _reading(tokens: Sequence[PostToken], span: Span) -> str:
    return " ".join(token.form for token in tokens[span.start : span.end])


def keyphrases(
    text: str, tokens: Sequence[PostToken], spans: Iterable[Span]
) -> Iterator[Keyphrase]:
    """Yield spans as phrases, best first. Those that read the same are one phrase."""
    found: dict[str, Keyphrase] = {}
    for span in sorted(spans, key=lambda span: -span.score):
        offsets = tokens[span.start].start, tokens[span.end - 1].end
        phrase = Keyphrase(tidy(text[slice(*offsets)]), span.score, [])
        found.setdefault(_reading(tokens, span), phrase).spans.append(offsets)
    for phrase in found.values():
        phrase.spans.sort()
        yield phrase
