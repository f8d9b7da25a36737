"""Write the HTML report: each document with its phrases marked, and its word graph.

The report is one page, which has no script and fetches nothing.
"""

import html
import math
import re
from collections.abc import Iterable, Iterator

from glocal_jax.cli.output.printing import Result, field_text
from glocal_jax.extraction import Keyphrase, WordGraph, WordWeight

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
# Overrides, embeddings and isolates, which would turn the text that follows them on the page.
_DIRECTION = re.compile("[\u202a-\u202e\u2066-\u2069]")
HEAD = """<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Keyphrases</title><style>
body { font: 15px/1.55 system-ui, sans-serif; color: #1d2430; background: #fff; max-width: 1200px;
  margin: 0 auto; padding: 0 20px }
section, header, nav { border-bottom: 1px solid #d8dde5; padding-bottom: 20px }
a, small, .about span { unicode-bidi: isolate }
h1 { font-size: 24px }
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
small, .about, summary { color: #5b6575; font-size: 13px }
.about { margin: -10px 0 12px; overflow-wrap: anywhere } .about span { margin-right: 14px }
.chart { table-layout: fixed } .chart td { overflow-wrap: anywhere }
.chart tr > :nth-child(1) { width: 32% } .chart tr > :nth-child(3) { width: 6em }
.chart tr > :nth-child(2) { text-align: left; white-space: nowrap }
.bar { display: inline-block; height: .9em; margin-right: 8px; background: #2f62b8;
  border-radius: 0 3px 3px 0; vertical-align: -1px }
summary { cursor: pointer; margin-top: 8px }
nav ol { max-height: 70vh; overflow-y: auto; padding-left: 4em; overflow-wrap: anywhere }
nav small { display: block; margin-bottom: 4px } a { color: #2f62b8; text-decoration: none }
</style></head><body>
"""
FOOT = "</body></html>\n"


def escaped(text: object) -> str:
    """Escape text, in ASCII so that the page is right whatever the encoding of stdout."""
    plain = _DIRECTION.sub("", _CONTROL.sub(" ", str(text)))
    return html.escape(plain).encode("ascii", "xmlcharrefreplace").decode()


_STRONGEST = 45  # edges drawn
_RADIUS = 165

_Point = tuple[float, float]


def _ring_order(n: int, edges: list[tuple[int, int, float]]) -> list[int]:
    """Order nodes depth first along the strongest edges, so that linked words lie close."""
    order: list[int] = []
    stack = list(reversed(range(n)))
    while stack:
        if (node := stack.pop()) not in order:
            order.append(node)
            stack += [a + b - node for a, b, _ in reversed(edges) if node in (a, b)]
    return order


def _edge(start: _Point, end: _Point, weight: float) -> str:
    """Curve an edge towards the centre."""
    (x, y), (u, v) = start, end
    curve = f"M{x:.0f} {y:.0f}Q{(x + u) / 4:.0f} {(y + v) / 4:.0f} {u:.0f} {v:.0f}"
    return f'<path d="{curve}" stroke-width="{0.5 + 6 * weight:.1f}"/>'


def _place(angle: float) -> _Point:
    return _RADIUS * math.cos(angle), _RADIUS * math.sin(angle)


def _node(word: str, angle: float, beta: float, highest_beta: float) -> str:
    """Draw a word pointing away from the centre. On the left it is turned, to stay upright."""
    (x, y), degrees = _place(angle), math.degrees(angle)
    if x >= 0:
        side = f'x="{_RADIUS + 18}" transform="rotate({degrees:.0f})"'
    else:
        side = f'x="{-_RADIUS - 18}" text-anchor="end" transform="rotate({degrees + 180:.0f})"'
    return (
        f'<circle cx="{x:.0f}" cy="{y:.0f}" r="{1 + 11 * beta / highest_beta:.1f}">'
        f"<title>&beta; {beta:.2f}</title></circle>"
        f'<text {side} y="4">{escaped(word[:16])}</text>'
    )


def graph_figure(graph: WordGraph) -> str:
    one_way = {frozenset(edge[:2]): edge for edge in reversed(graph.edges)}  # the stronger of two
    edges = sorted(one_way.values(), key=lambda edge: -edge[2])[:_STRONGEST]
    order = _ring_order(len(graph.words), edges)
    angles = {node: 2 * math.pi * place / len(order) for place, node in enumerate(order)}
    shapes = [_edge(_place(angles[a]), _place(angles[b]), weight) for a, b, weight in edges]
    for node, word in enumerate(graph.words):
        shapes.append(_node(word, angles[node], graph.beta[node], max(graph.beta)))
    caption = "Words sized by &beta;, with the strongest attention between them"
    drawing = f'<svg viewBox="-280 -280 560 560" role="img">{"".join(shapes)}</svg>'
    return f"<figure><figcaption>{caption}</figcaption>{drawing}</figure>"


_BLANK_LINES = re.compile(r"\n(?: *+\n){2,} *+")  # as Markdown's code leaves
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
    marked = _BLANK_LINES.sub("\n\n", _wrapped(flowed, marks)).lstrip()
    return f'<div class="text">{marked}</div>'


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


def _heading(result: Result) -> str:
    """Give a document's title, and below it its id and the fields that were asked for."""
    about = {"id": result.id} if result.title else {}
    about |= {name: field_text(value) for name, value in result.fields.items()}
    items = "".join(
        f"<span><b>{escaped(name)}</b> {escaped(value)}</span> "
        for name, value in about.items()
        if value not in ("", result.title)
    )
    title = f"<h2>{escaped(result.title or result.id)}</h2>"
    return title + (f'<p class="about">{items}</p>' if items else "")


def section(result: Result, number: int) -> str:
    left, right = _highlighted(result.text, result.phrases), _table(result.phrases)
    if result.attention:
        left += _attention(result.text, result.attention)
    if result.graph and result.graph.words:
        right += graph_figure(result.graph)
    columns = f'<div class="columns"><div>{left}</div><div>{right}</div></div>'
    return f'<section id="document-{number}">{_heading(result)}{columns}</section>\n'


def as_html(results: Iterable[Result]) -> Iterator[str]:
    yield HEAD
    for number, result in enumerate(results, 1):
        yield section(result, number)
    yield FOOT
