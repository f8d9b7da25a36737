"""Read one page of a PDF as runs of text.

PDFium gives single glyphs. They are turned upright, given their accents, and gathered into runs
without citation marks and line numbers.
"""

import ctypes
import itertools
import math
import statistics
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import pypdfium2
import pypdfium2.raw as pdfium

from glocal_jax.readers.prose import is_mark, raised_after
from glocal_jax.readers.symbol_font import in_font

UNNAMED = "\ufffd"  # stands for a glyph, such as a ligature, for which the font names no character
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
    """One character and its place on the upright page."""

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
    """Give a glyph's character, or `UNNAMED` where PDFium gives only its code in the font."""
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
    """Yield each glyph but spaces, with the direction in which its line runs."""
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


class Run(NamedTuple):
    """Text on one baseline with no wide gap in it."""

    text: str
    left: float
    right: float
    baseline: float  # down from the top of the page
    size: float  # the height of its line
    opens_block: bool = False


class Page(NamedTuple):
    """A page's height and its runs, in no order."""

    height: float
    runs: list[Run]


def _counts_lines(column: list[Run], runs: list[Run]) -> bool:
    """Say whether numbers count lines: they rise evenly, in a strip that is clear of prose."""
    column = sorted(column, key=lambda run: run.baseline)
    steps = Counter(int(b.text) - int(a.text) for a, b in itertools.pairwise(column))
    if max(steps[1], steps[5], steps[10]) < max(2, 0.7 * (len(column) - 1)):
        return False
    left, right = min(run.left for run in column), max(run.right for run in column)
    top, foot = column[0].baseline, column[-1].baseline
    words = [run for run in runs if not run.text.isdecimal()]
    beside = [run for run in words if top - 3 < run.baseline < foot + 3]
    prose = [run for run in beside if len(run.text) > 25]
    ends = {(round(run.baseline), x) for run in column for x in (run.left, run.right)}
    within = [
        run
        for run in words
        if run.left < right
        and run.right > left
        and ends.isdisjoint((round(run.baseline), x) for x in (run.left, run.right))
    ]
    return len(within) <= 0.15 * len(words) and len(prose) >= 0.3 * max(len(column), len(beside))


def line_numbers(numbers: Iterable[Run], runs: list[Run]) -> Iterator[Run]:
    """Pick, of the numbers that stand alone or at a run's end, those that count the lines."""
    columns: list[list[Run]] = []
    edge = float("-inf")
    for number in sorted(numbers, key=lambda run: run.left):
        if number.text.isdecimal():
            if number.left > edge:
                columns.append([])
            columns[-1].append(number)
            edge = max(edge, number.right)
    return (number for column in columns if _counts_lines(column, runs) for number in column)


_ACCENTS = dict(
    zip(
        "`\u00b4^\u02c6~\u02dc\u00af\u02c9\u02d8\u02d9\u00a8\u02da\u02dd\u02c7\u00b8\u02db",
        "\u0300\u0301\u0302\u0302\u0303\u0303\u0304\u0304\u0306\u0307\u0308\u030a\u030b\u030c"
        "\u0327\u0328",
        strict=True,
    )
)
_DOTLESS = {"\u0131": "i", "\u0237": "j"}


def _accented(letter: Glyph, accent: Glyph) -> str | None:
    """Give the one character that a letter makes with an accent over or under it."""
    is_over = letter.left < (accent.left + accent.right) / 2 < letter.right
    if not is_over or abs(letter.baseline - accent.baseline) > 0.45 * letter.size:
        return None
    base = _DOTLESS.get(letter.text, letter.text)
    composed = unicodedata.normalize("NFC", base + _ACCENTS[accent.text])
    return composed if len(composed) == 1 and base.isalpha() else None


def _with_accents(glyphs: list[Glyph]) -> list[Glyph]:
    """Put accents on their letters. TeX sets each as a glyph, which may come anywhere."""
    used = set()
    for at in [at for at, glyph in enumerate(glyphs) if glyph.text in _ACCENTS]:
        near = (i for step in range(1, 120) for i in (at + step, at - step) if 0 <= i < len(glyphs))
        for i in near:
            if composed := _accented(glyphs[i], glyphs[at]):
                glyphs[i] = glyphs[i]._replace(text=composed)
                used.add(at)
                break
    kept: list[Glyph] = []
    for at, glyph in enumerate(glyphs) if used else ():
        if at - 1 in used and kept:  # the spaces around an accent are PDFium's guesses
            glyph = glyph._replace(spaced=glyph.left - kept[-1].right > 0.12 * glyph.size)
        if at not in used:
            kept.append(glyph)
    return kept or glyphs


def _stretches(glyphs: list[Glyph]) -> Iterator[list[Glyph]]:
    """Cut wherever the baseline changes or a wide gap opens."""
    stretch: list[Glyph] = []
    baseline = size = 0.0
    for glyph in glyphs:
        if stretch:
            gap = glyph.left - stretch[-1].right
            if abs(glyph.baseline - baseline) >= 0.7 * size or not -size < gap < size:
                yield stretch
                stretch = []
        if not stretch or (
            len(stretch) < 4 and size < glyph.size < 2 * size
        ):  # it opened with a mark
            baseline, size = glyph.baseline, glyph.size
        stretch.append(glyph)
    if stretch:
        yield stretch


def _spelled(glyphs: list[Glyph]) -> str:
    return "".join([" " + glyph.text if glyph.spaced else glyph.text for glyph in glyphs])


def _run(glyphs: list[Glyph]) -> Run:
    baseline = statistics.median_high([glyph.baseline for glyph in glyphs])
    size = statistics.median_high([glyph.size for glyph in glyphs])
    line = baseline - 0.17 * size
    parts = [
        (up, list(part)) for up, part in itertools.groupby(glyphs, lambda g: g.baseline < line)
    ]
    pieces = [_spelled(part) for _, part in parts]
    for i, (raised, part) in enumerate(parts):
        after = pieces[i + 1] if i + 1 < len(pieces) else ""
        if not raised:
            continue
        touches = i > 0 and part[0].left - parts[i - 1][1][-1].right < 0.1 * size
        if touches and is_mark(pieces[i - 1], pieces[i]):
            pieces[i] = " " * after[:1].isalnum()
        elif touches:
            pieces[i] = raised_after(pieces[i - 1], pieces[i])
        elif after[:3].isalpha() and len(after) > 2 and is_mark("word", pieces[i]):
            pieces[i] += " "  # it opens a footnote or an address, where ¹⁴C would have no word
    return Run("".join(pieces).strip(), glyphs[0].left, glyphs[-1].right, baseline, size)


def _end_numbers(glyphs: list[Glyph]) -> Iterator[list[Glyph]]:
    """Yield the digits that open or close a stretch, if more than a space sets them off."""
    for inwards in (glyphs[:7], glyphs[:-8:-1]):
        digits = list(itertools.takewhile(lambda glyph: glyph.text.isdecimal(), inwards[:5]))
        beyond = inwards[len(digits) : len(digits) + 1]
        if digits and all(
            max(g.left - digits[-1].right, digits[-1].left - g.right) > 0.5 * g.size for g in beyond
        ):
            yield sorted(digits, key=lambda glyph: glyph.left)


def read_page(page: pypdfium2.PdfPage) -> Page:
    """Gather a page's glyphs into runs, without its line numbers."""
    height, glyphs = upright_glyphs(page)
    stretches = list(_stretches(_with_accents(glyphs)))
    runs = list(map(_run, stretches))
    numbers = {_run(digits): digits for stretch in stretches for digits in _end_numbers(stretch)}
    if unread := {glyph for run in line_numbers(numbers, runs) for glyph in numbers[run]}:
        kept = ([glyph for glyph in stretch if glyph not in unread] for stretch in stretches)
        runs = list(map(_run, filter(None, kept)))
    return Page(height, runs)
