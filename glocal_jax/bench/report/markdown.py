"""Markdown tables, and text that stays text in them."""

import html
import re
from collections.abc import Iterable, Sequence

_MARKUP = re.compile(r"[\\`*\[\]|~#$]|(?<![^\W_])_|_(?![^\W_])")  # "_" inside a word is plain


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Lay out rows, with all columns but the first to the right."""
    lines = [header, ["---", *["---:"] * (len(header) - 1)], *rows]
    return "\n".join(f"| {' | '.join(map(str, cells))} |" for cells in lines)


def escaped(text: str) -> str:
    """Write a name or a message so that it shows as it is, on one line."""
    line = "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
    return html.escape(_MARKUP.sub(r"\\\g<0>", line), quote=False)
