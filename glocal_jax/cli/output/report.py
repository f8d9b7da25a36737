"""The HTML report: each document with its phrases marked."""

import re
from collections.abc import Iterable, Iterator

from glocal_jax.cli.output.html_graph import graph_figure
from glocal_jax.cli.output.html_page import FOOT, HEAD, escaped
from glocal_jax.cli.output.printing import Result, field_text
from glocal_jax.extraction import Keyphrase, WordWeight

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
    """A document goes by its title. Its id and the fields that were asked for stand below."""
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
