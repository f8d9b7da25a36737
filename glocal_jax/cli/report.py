"""The HTML report: each document with its phrases marked."""

import re
from collections.abc import Iterable, Iterator

from glocal_jax.cli.html_graph import graph_figure
from glocal_jax.cli.html_page import FOOT, HEAD, escaped
from glocal_jax.cli.output import Result
from glocal_jax.extraction import Keyphrase, WordWeight

_HARD_WRAP = re.compile(r"(?<=[^\r\n]{50})\r?\n(?=\S)")


def _wrapped(text: str, stretches: Iterable[tuple[int, int, str, str]]) -> str:
    """Put an element, with its attributes, around each of some ordered, separate stretches."""
    pieces, at = [], 0
    for start, end, element, attributes in stretches:
        pieces += [
            escaped(text[at:start]),
            f"<{element} {attributes}>{escaped(text[start:end])}</{element}>",
        ]
        at = end
    return "".join(pieces) + escaped(text[at:])


def _colour(rank: int) -> str:
    return f'style="--hue:{(48 + 137 * rank) % 360}"'


def _highlighted(text: str, phrases: list[Keyphrase]) -> str:
    """Mark each occurrence. Where two overlap, the earlier and then the longer wins."""
    found = sorted((a, -b, rank) for rank, phrase in enumerate(phrases) for a, b in phrase.spans)
    marks: list[tuple[int, int, str, str]] = []
    for start, minus_end, rank in found:
        if not marks or start >= marks[-1][1]:
            marks.append((start, -minus_end, "mark", _colour(rank)))
    flowed = _HARD_WRAP.sub(lambda end: " " * len(end[0]), text)
    return f'<div class="text">{_wrapped(flowed, marks)}</div>'


def _table(phrases: list[Keyphrase]) -> str:
    rows = "".join(
        f"<tr><td><mark {_colour(rank)}>{escaped(p.text)}</mark><td>{p.score:.2f}<td>{len(p.spans)}"
        for rank, p in enumerate(phrases)
    )
    return f"<table><tr><th>keyphrase<th>score<th>count{rows}</table>" if rows else "No keyphrases."


def _attention(text: str, weights: list[WordWeight]) -> str:
    most = max(max(w.weight for w in weights), 1e-9)
    spans = (
        (a, b, "span", f'style="--share:{w / most:.2f}" title="{w:.3f}"') for a, b, w in weights
    )
    caption = "<figcaption>Attention over the words</figcaption>"
    return f'<figure>{caption}<div class="text attention">{_wrapped(text, spans)}</div></figure>'


def as_html(results: Iterable[Result]) -> Iterator[str]:
    yield HEAD
    for r in results:
        left = _highlighted(r.text, r.phrases) + (
            _attention(r.text, r.attention) if r.attention else ""
        )
        right = _table(r.phrases) + (graph_figure(r.graph) if r.graph and r.graph.words else "")
        columns = f'<div class="columns"><div>{left}</div><div>{right}</div></div>'
        yield f"<section><h2>{escaped(r.id)}</h2>{columns}</section>\n"
    yield FOOT
