"""A PDF page's glyphs, gathered into runs of text with their accents on and their marks off."""

import itertools
import statistics
import unicodedata
from collections.abc import Iterator

import pypdfium2

from glocal_jax.readers.marks import is_mark, raised_after
from glocal_jax.readers.pdf.glyphs import Glyph, upright_glyphs
from glocal_jax.readers.pdf.page import Page, Run, line_numbers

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
    """TeX sets an accent as a glyph of its own, which PDFium may put anywhere in the line."""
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
    height, glyphs = upright_glyphs(page)
    stretches = list(_stretches(_with_accents(glyphs)))
    runs = list(map(_run, stretches))
    numbers = {_run(digits): digits for stretch in stretches for digits in _end_numbers(stretch)}
    if unread := {glyph for run in line_numbers(numbers, runs) for glyph in numbers[run]}:
        kept = ([glyph for glyph in stretch if glyph not in unread] for stretch in stretches)
        runs = list(map(_run, filter(None, kept)))
    return Page(height, runs)
