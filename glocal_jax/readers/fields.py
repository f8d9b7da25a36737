"""Find a document's title, year, DOI or any other field, whatever its format calls it."""

import json
import re
from collections.abc import Iterable, Mapping

from glocal_jax.readers.documents import Document

# Vendors' column names and tags for the fields that every format shares, best first.
TITLES = ("title", "document title", "article title", "item title", "display name", "ti")
_SHARED = {
    "title": TITLES,
    "year": (
        *("year", "publication year", "pub year", "py", "yr", "y1", "%d", "dp", "da"),
        *("date", "publication date", "issued", "published", "created at", "createdat"),
    ),
    "doi": ("doi", "item doi", "do", "di", "lid", "aid", "%r", "m3"),
    "authors": ("authors", "author", "author names", "fau", "af", "au", "a1", "%a"),
    "journal": (
        *("journal", "source title", "publication title", "journal/book", "container title"),
        *("journaltitle", "jt", "jf", "jo", "t2", "so", "%j"),
    ),
}
_SOURCE_FILE = ("source", "source file", "file", "path")
ALWAYS_KNOWN = frozenset({*_SHARED, *_SOURCE_FILE, "id"})

DOI = re.compile(r"\b10\.\d+/[^\s\"]*[^\s\".,;]")
YEAR = re.compile(r"(?<![\d.])(?:1[5-9]|20)\d\d(?!\d)")
_PATTERNS = {"year": YEAR, "doi": DOI}


def field_key(name: str) -> str:
    """Fold a field's name, so that "Cited by" and "cited_by" are one."""
    return " ".join(re.sub(r"[_\ufeff-]", " ", name).lower().split())


def first_filled(fields: Mapping[str, object], names: Iterable[str]) -> str:
    """Give the first of these fields that holds text. A list gives a line for each entry."""
    for name in names:
        value = fields.get(name)
        entries = value if isinstance(value, list) else [value]
        text = "\n".join(str(entry) for entry in entries if isinstance(entry, str | int))
        if text.strip():
            return text
    return ""


def field_of(document: Document, name: str) -> object:
    """Give a field's value, or None. The record's own field of that name comes first."""
    key = field_key(name)
    spellings = {field_key(own): own for own in document.fields}
    for candidate in _SHARED.get(key, (key,)):
        value = document.fields[spellings[candidate]] if candidate in spellings else None
        if value is None or value == "":
            continue
        is_own = candidate == key and not isinstance(value, dict | list)
        if key == "year" and re.fullmatch(r"\d{4}\.0", str(value)):  # as pandas writes it
            return str(value)[:4]
        if is_own or key not in _PATTERNS:
            return value
        within = value if isinstance(value, str) else json.dumps(value)
        if found := _PATTERNS[key].search(within):
            return found[0]
    if key in _SOURCE_FILE and key not in spellings:
        return document.source
    return document.id if key == "id" else None
