"""A PDF page's glyphs, with the page turned so that most of them are upright."""

import ctypes
import math
import statistics
import unicodedata
from collections.abc import Callable, Iterator
from typing import NamedTuple

import pypdfium2
import pypdfium2.raw as pdfium

from glocal_jax.readers.pdf.ligatures import UNNAMED
from glocal_jax.readers.symbol_font import in_font

_LINE_END_HYPHENS = "\x02\ufffe"  # as PDFium marks them
_CALIBRI_LIGATURES = "\u019f\u01ab\u01a9"  # Word writes these letters for "ti", "tti" and "tt"
_SLANT = 0.1  # of a quarter turn; a scanned line leans less, and a watermark more
# By the text's quarter turns: page coordinates to ones that grow along a line, and down the lines.
_TURNS: list[Callable[[float, float], tuple[float, float]]] = [
    lambda x, y: (x, -y),
    lambda x, y: (-y, -x),
    lambda x, y: (-x, y),
    lambda x, y: (y, x),
]


class Glyph(NamedTuple):
    text: str
    left: float
    right: float
    baseline: float  # down from the top of the page
    size: float  # the height of its line
    spaced: bool  # whether a space comes before it


class _Written(NamedTuple):
    at: int  # its index on PDFium's page of text
    character: str
    turns: int | None  # quarter turns of its line, clockwise; None if it is slanted
    spaced: bool  # whether a space comes before it


def _font_name(textpage: pypdfium2.PdfTextPage, at: int) -> str:
    """Give it without the tag of a subset, as in "ABCDEF+SymbolMT"."""
    name = ctypes.create_string_buffer(128)
    pdfium.FPDFText_GetFontInfo(textpage, at, name, len(name), None)
    return name.value.decode("latin_1").rpartition("+")[2]


def _character(textpage: pypdfium2.PdfTextPage, at: int) -> str:
    """Where a font names no character, PDFium gives the glyph's code: TeX's "fi" is a form feed."""
    character = chr(min(pdfium.FPDFText_GetUnicode(textpage, at), 0x10FFFF))
    if " " <= character <= "~" or character in "\t\n\xa0":
        return character
    if character == "\r":  # PDFium ends its lines with it, and it is TeX's "fl"
        return UNNAMED if pdfium.FPDFText_HasUnicodeMapError(textpage, at) else character
    if character in _LINE_END_HYPHENS:
        return "-"
    if "\uf020" <= character <= "\uf0ff":  # Word's codes for the Symbol font
        return in_font(character, _font_name(textpage, at))
    if character in _CALIBRI_LIGATURES or unicodedata.category(character) in ("Cc", "Co"):
        return UNNAMED
    is_code = not character.isalpha() and pdfium.FPDFText_HasUnicodeMapError(textpage, at)
    return UNNAMED if is_code and unicodedata.category(character) != "Sk" else character


def _written(textpage: pypdfium2.PdfTextPage) -> Iterator[_Written]:
    """A line runs where the matrix takes the x axis. The y axis may be slanted or mirrored."""
    matrix, spaced = pdfium.FS_MATRIX(), False
    for at in range(textpage.count_chars()):
        character = _character(textpage, at)
        if not character.isspace():
            pdfium.FPDFText_GetMatrix(textpage.raw, at, matrix)
            angle = math.atan2(-matrix.b, matrix.a) / (math.pi / 2)
            is_square = math.isfinite(angle) and abs(angle - round(angle)) < _SLANT
            yield _Written(at, character, round(angle) % 4 if is_square else None, spaced)
        spaced = character.isspace()


def upright_glyphs(page: pypdfium2.PdfPage) -> tuple[float, list[Glyph]]:
    """Give the page's height and its glyphs. Those at another angle are a stamp or a label."""
    textpage = page.get_textpage()
    written = list(_written(textpage))
    turns = statistics.mode([glyph.turns for glyph in written if glyph.turns is not None] or [None])
    upright = [glyph for glyph in written if glyph.turns == turns]
    is_reversed = bool(upright) and pdfium.FPDFText_GetFontSize(textpage, upright[0].at) < 0
    turn, bounds = _TURNS[((turns or 0) + 2 * is_reversed) % 4], page.get_bbox()
    top, foot = sorted((turn(*bounds[:2])[1], turn(*bounds[2:])[1]))
    box, x, y = pdfium.FS_RECTF(), ctypes.c_double(), ctypes.c_double()
    glyphs = []
    for glyph in upright:
        pdfium.FPDFText_GetLooseCharBox(textpage.raw, glyph.at, box)
        pdfium.FPDFText_GetCharOrigin(textpage.raw, glyph.at, x, y)
        start, bottom = turn(box.left, box.bottom)
        end, upper = turn(box.right, box.top)
        baseline = turn(x.value, y.value)[1] - top
        size = max(abs(bottom - upper), 1.0)
        glyphs.append(
            Glyph(glyph.character, min(start, end), max(start, end), baseline, size, glyph.spaced)
        )
    return max(foot - top, 1), glyphs
