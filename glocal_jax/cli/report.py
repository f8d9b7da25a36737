"""One self-contained HTML page: no script, and nothing fetched."""

import html
import math
import re
from collections.abc import Iterable, Iterator

from glocal_jax.cli.output import Result
from glocal_jax.extraction import Keyphrase, WordGraph, WordWeight

_STRONGEST = 45  # edges drawn
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_HARD_WRAP = re.compile(r"(?<=[^\r\n]{50})\r?\n(?=\S)")
_HEAD = """<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Keyphrases</title><style>
body { font: 15px/1.55 system-ui, sans-serif; color: #1d2430; background: #fff; max-width: 1200px;
  margin: 0 auto; padding: 0 20px }
section { border-bottom: 1px solid #d8dde5; padding-bottom: 20px }
h2 { font-size: 18px; overflow-wrap: anywhere }
.columns { display: flex; flex-wrap: wrap; gap: 28px }
.columns > div { flex: 1 1 400px; min-width: 0 }
.text { white-space: pre-wrap; overflow-wrap: anywhere; max-height: 800px; overflow-y: auto }
mark { background: hsl(var(--hue) 85% 86%); color: inherit; border-radius: 3px }
.attention span { background: rgb(255 150 40 / var(--share)); border-radius: 3px }
table { border-collapse: collapse; width: 100% }
td, th { padding: 1px 10px 1px 0; text-align: right; font-variant-numeric: tabular-nums }
td:first-child, th:first-child { text-align: left }
th, figcaption { color: #5b6575; font-size: 13px; font-weight: normal }
figure { margin: 12px 0 0 }
svg { width: 100%; max-height: 520px; font-size: 12px }
circle { fill: #2f62b8 } path { fill: none; stroke: #e07b1a; stroke-opacity: .6 }
</style></head><body>
"""


def _escaped(text: object) -> str:
    """Escape text, in ASCII so that the page is right whatever the encoding of stdout."""
    return html.escape(_CONTROL.sub(" ", str(text))).encode("ascii", "xmlcharrefreplace").decode()


def _wrapped(text: str, stretches: Iterable[tuple[int, int, str, str]]) -> str:
    """Put an element, with its attributes, around each of some ordered, separate stretches."""
    pieces, at = [], 0
    for start, end, element, attributes in stretches:
        pieces += [
            _escaped(text[at:start]),
            f"<{element} {attributes}>{_escaped(text[start:end])}</{element}>",
        ]
        at = end
    return "".join(pieces) + _escaped(text[at:])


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
        f"<tr><td><mark {_colour(rank)}>{_escaped(p.text)}</mark>"
        f"<td>{p.score:.2f}<td>{len(p.spans)}"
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


def _ring_order(n: int, edges: list[tuple[int, int, float]]) -> list[int]:
    """Order nodes depth first along the strongest edges, so that linked words lie close."""
    order: list[int] = []
    stack = list(reversed(range(n)))
    while stack:
        if (node := stack.pop()) not in order:
            order.append(node)
            stack += [a + b - node for a, b, _ in reversed(edges) if node in (a, b)]
    return order


def _graph(graph: WordGraph) -> str:
    one_way = {frozenset(edge[:2]): edge for edge in reversed(graph.edges)}  # the stronger of two
    edges, most = sorted(one_way.values(), key=lambda e: -e[2])[:_STRONGEST], max(graph.beta)
    angles = {
        n: 2 * math.pi * i / len(graph.words)
        for i, n in enumerate(_ring_order(len(graph.words), edges))
    }
    at = {n: (165 * math.cos(angle), 165 * math.sin(angle)) for n, angle in angles.items()}
    shapes = [
        f'<path d="M{x:.0f} {y:.0f}Q{(x + u) / 4:.0f} {(y + v) / 4:.0f} {u:.0f} {v:.0f}" '
        f'stroke-width="{0.5 + 6 * weight:.1f}"/>'
        for a, b, weight in edges
        for (x, y), (u, v) in [(at[a], at[b])]
    ]
    for node, (word, beta) in enumerate(zip(graph.words, graph.beta, strict=True)):
        (x, y), degrees = at[node], math.degrees(angles[node])
        side = f'x="183" transform="rotate({degrees:.0f})"'
        side = (
            side
            if x >= 0
            else f'x="-183" text-anchor="end" transform="rotate({degrees + 180:.0f})"'
        )
        shapes.append(
            f'<circle cx="{x:.0f}" cy="{y:.0f}" r="{1 + 11 * beta / most:.1f}">'
            f"<title>&beta; {beta:.2f}</title></circle>"
            f'<text {side} y="4">{_escaped(word[:16])}</text>'
        )
    caption = (
        "<figcaption>Words sized by &beta;, with the strongest attention between them</figcaption>"
    )
    drawing = f'<svg viewBox="-280 -280 560 560" role="img">{"".join(shapes)}</svg>'
    return f"<figure>{caption}{drawing}</figure>"


def as_html(results: Iterable[Result]) -> Iterator[str]:
    yield _HEAD
    for r in results:
        left = _highlighted(r.text, r.phrases) + (
            _attention(r.text, r.attention) if r.attention else ""
        )
        right = _table(r.phrases) + (_graph(r.graph) if r.graph and r.graph.words else "")
        columns = f'<div class="columns"><div>{left}</div><div>{right}</div></div>'
        yield f"<section><h2>{_escaped(r.id)}</h2>{columns}</section>\n"
    yield "</body></html>\n"
