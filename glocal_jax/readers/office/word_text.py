"""The text of a Word document's XML, with its tracked changes accepted."""

import itertools
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from glocal_jax.readers.markup.xml import Element, tag_of, text_of
from glocal_jax.readers.prose import Prose
from glocal_jax.readers.symbol_font import in_font

_CHARACTERS = {"tab": " ", "ptab": " ", "noBreakHyphen": "-", "br": "\n", "cr": "\n"}
# Deleted text, formulas, styling, reading aids, and a text box's second copy for old programs.
_SKIPPED = {"del", "moveFrom", "oMathPara", "pPr", "rPr", "rt", "Fallback"}
_PARAGRAPH = "\n\n"


class _Piece(NamedTuple):
    text: str
    raised: bool = False


def attribute(element: Element, name: str) -> str:
    """Give an attribute, in whichever namespace this version of the format has it."""
    return next((value for key, value in element.items() if key.rpartition("}")[2] == name), "")


def _is_on(switch: Element | None) -> bool:
    return switch is not None and attribute(switch, "val") not in ("0", "false", "off")


def _symbol(element: Element) -> str:
    code = attribute(element, "char")
    if not re.fullmatch(r"[0-9a-fA-F]{1,4}", code):
        return " "
    shown = in_font(chr(int(code, 16)), attribute(element, "font"))
    return shown if shown.isprintable() else " "


def _is_unseen(element: Element, tag: str) -> bool:
    """Know hidden text, and a form's prompt such as "Click here to enter text"."""
    if tag == "sdt":
        return _is_on(element.find("{*}sdtPr/{*}showingPlcHdr"))
    return tag in _SKIPPED


def _of_run(run: Element, embedded: Callable[[Element], str]) -> Iterator[_Piece]:
    style = {tag_of(setting): setting for setting in run.iterfind("{*}rPr/*")}
    is_prompt = "rStyle" in style and attribute(style["rStyle"], "val") == "PlaceholderText"
    if is_prompt or _is_on(style.get("vanish")):
        return
    raised = "vertAlign" in style and attribute(style["vertAlign"], "val") == "superscript"
    font = attribute(style["rFonts"], "ascii") if "rFonts" in style else ""
    for child in run:
        tag = tag_of(child)
        if tag == "t":
            yield _Piece(in_font(text_of(child).replace("\n", " "), font), raised)
        elif tag == "sym":
            yield _Piece(_symbol(child), raised)
        elif tag in _CHARACTERS:
            yield _Piece(_CHARACTERS[tag])
        else:
            yield from _pieces(child, embedded)


def _runs_on(paragraph: Element) -> bool:
    """A paragraph whose closing mark was deleted continues in the next."""
    mark = paragraph.find("{*}pPr/{*}rPr")
    return mark is not None and any(tag_of(change) in ("del", "moveFrom") for change in mark)


def _pieces(element: Element, embedded: Callable[[Element], str]) -> Iterator[_Piece]:
    tag = tag_of(element)
    if tag == "r":
        yield from _of_run(element, embedded)
    elif tag == "altChunk":
        yield _Piece(_PARAGRAPH + embedded(element) + _PARAGRAPH)
    elif not _is_unseen(element, tag):
        if tag == "txbxContent":
            yield _Piece(_PARAGRAPH)
        for child in element:
            yield from _pieces(child, embedded)
        if tag == "tc" or (tag == "p" and not _runs_on(element)):
            yield _Piece(_PARAGRAPH)


def word_text(root: Element, embedded: Callable[[Element], str] = lambda _: "") -> str:
    """Give an element's prose. `embedded` gives that of a file which an altChunk puts in."""
    prose = Prose()
    for raised, pieces in itertools.groupby(_pieces(root, embedded), lambda piece: piece.raised):
        text = "".join(piece.text for piece in pieces)
        if raised:
            prose.add_raised(text)
            continue
        for number, line in enumerate(text.split("\n")):
            if number:
                prose.end_line()
            prose.add(line)
    return prose.text()
