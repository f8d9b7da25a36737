"""Read a PDF as one document: its text in reading order, its title and its DOI."""

import contextlib
import itertools
import re
import statistics
import threading
from collections.abc import Callable

import pypdfium2

from glocal_jax.errors import InputError
from glocal_jax.readers.documents import Document
from glocal_jax.readers.fields import DOI
from glocal_jax.readers.limits import MAX_BINARY_BYTES, check_length
from glocal_jax.readers.pdf.order import joined, reading_order, without_headers
from glocal_jax.readers.pdf.page import UNNAMED, Page, read_page
from glocal_jax.readers.source import Source

_LIGATURES = ("fi", "fl", "ff", "ffi", "ffl", "ti", "tt", "ft", "tti", "tf", "Th")
_GAPPED_WORD = re.compile(rf"(?<![^\W\d_])[^\W\d_]*+{UNNAMED}(?:[^\W\d_]|{UNNAMED})*+")
_MOST_IN_A_WORD = 3
_MOST_WORDS = 5000  # that are tried; with more, the whole font is unnamed

IsWord = Callable[[str], bool]


def _restored(word: str, is_word: IsWord) -> str:
    """Choose the ligatures that spell a word, if any do."""
    pieces = word.split(UNNAMED)
    if len(pieces) > 1 + _MOST_IN_A_WORD:
        return word
    for ligatures in itertools.product(_LIGATURES, repeat=len(pieces) - 1):
        pairs = itertools.zip_longest(pieces, ligatures, fillvalue="")
        spelled = "".join(piece + ligature for piece, ligature in pairs)
        if is_word(spelled) or is_word(spelled.removesuffix("s")):
            return spelled
    return word


def _gapped_words(text: str) -> list[str]:
    """List the words with unnamed glyphs. With no small letter, it is a bullet or a formula."""
    words = dict.fromkeys(_GAPPED_WORD.findall(text)) if UNNAMED in text else {}
    return [word for word in words if len(word) > 2 and any(map(str.islower, word))]


def with_ligatures(text: str, is_word: IsWord | None) -> str:
    """Restore the ligatures, such as "fi", for which the fonts name no characters."""
    if is_word is None or not (words := _gapped_words(text)):
        return text
    restored = {word: _restored(word, is_word) for word in words[:_MOST_WORDS]}
    return _GAPPED_WORD.sub(lambda word: restored.get(word[0], word[0]), text)


def gap_warnings(text: str) -> tuple[str, ...]:
    """Give a warning if any word still has an unnamed glyph."""
    if not (words := _gapped_words(text)):
        return ()
    return (
        f"its fonts name no letters for some ligatures or signs, which leaves gaps in "
        f"{len(words):,} of its words, as in {words[0][:40]!r}",
    )


_PDFIUM = threading.Lock()  # PDFium crashes if two threads use it, even on different files
_LEAST_A_PAGE = 20  # characters, on average
# What programs store as the title when nobody has typed one.
_NO_TITLE = re.compile(r"(?i)untitled.*|microsoft \w+ - .*|.*\.\w{3,4}|doi:.*|\S*\d\S*|\W*")


def _pages(data: bytes, name: str) -> tuple[list[Page], str]:
    """Give the pages, and the title in the file's metadata."""
    pages, length = [], 0
    try:
        with _PDFIUM, pypdfium2.PdfDocument(data) as document:
            for page in document:
                with contextlib.closing(page):
                    pages.append(read_page(page))
                length += sum(len(run.text) for run in pages[-1].runs)
                check_length(length, name)
            title = ""
            with contextlib.suppress(UnicodeError):
                title = document.get_metadata_value("Title")
    except pypdfium2.PdfiumError as error:
        locked = "password" in str(error).lower() or "security" in str(error).lower()
        raise InputError(
            f"{name}: the PDF is {'locked with a password' if locked else 'damaged'}"
        ) from error
    return pages, " ".join(title.split())


def _largest_text(page: Page) -> str:
    """Give the words in a page's largest type, if that is larger than most."""
    runs = sorted((run for run in page.runs if len(run.text) > 3), key=lambda run: run.baseline)
    sizes = [run.size for run in runs]
    if not sizes or max(sizes) < 1.15 * statistics.median_low(sizes):
        return ""
    return " ".join(run.text for run in runs if run.size > 0.95 * max(sizes))[:300]


def _paired_surrogates(text: str) -> str:
    """Join the two halves in which PDFium gives a character beyond U+FFFF."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def read(source: Source) -> Document:
    """Extract the text. A word broken across lines keeps its hyphen, which the tokeniser mends."""
    data, name = source.data(MAX_BINARY_BYTES), source.path
    if b"%PDF-" not in data[:1024]:
        raise InputError(f"{name}: not a PDF, despite its name")
    pages, title = _pages(data, name)
    text = "".join(joined([list(reading_order(runs)) for runs in without_headers(pages)]))
    # A scan often has a cover page, or a stamp on each page, that is real text.
    is_sparse = len(pages) > 3 and len(text) < _LEAST_A_PAGE * len(pages)
    if is_sparse or not any(map(str.isalpha, text)):
        raise InputError(f"{name}: the PDF has little or no text; if it is scanned, run OCR on it")
    if _NO_TITLE.fullmatch(title):
        title = with_ligatures(_paired_surrogates(_largest_text(pages[0])), source.how.is_word)
    doi = DOI.search(" ".join(run.text for run in pages[0].runs))
    text = with_ligatures(_paired_surrogates(text), source.how.is_word)
    fields = {"title": title, "doi": doi and doi[0]}
    return Document(name, text + "\n", fields=fields, warnings=gap_warnings(text))
