"""Documents from the fields of a record: a user's own, or a bibliographic one."""

import ast
import contextlib
import re
from collections import ChainMap
from collections.abc import Mapping

from glocal_jax.readers.documents import Document
from glocal_jax.readers.exports.export_text import one_line, plain_abstract
from glocal_jax.readers.fields import TITLES, first_filled

# Vendors' names for a record's fields, best first, as `field_key` folds them.
VENDOR_IDS = ("eid", "ut", "ut (unique wos id)", "pmid", "doi", "item doi", "di", "lens id")
DATABASE_IDS = frozenset(VENDOR_IDS) - {"doi"}  # which a user's own table would not have
ABSTRACTS = ("abstract", "abstract note", "ab", "abstracttext")
_KEYWORDS = ("keyphrases", "author keywords", "de", "keywords", "manual tags", "keyword")
_NO_ABSTRACT = re.compile(r"\[?no abstract( is)? available\.?\]?", re.IGNORECASE)


class Reference(Document):
    """A record of an export. Many have no keywords, which is no fault of the file."""


def _listed(cell: str) -> object:
    """Read phrases separated by ";", or a list as pandas writes it."""
    if cell.lstrip().startswith("["):
        with contextlib.suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return ast.literal_eval(cell.strip())
    return cell.split(";")


def own_record(record: Mapping[str, object], column: str, default_id: str) -> Document:
    """Take a record's text, "id" and "keyphrases". Raise a ValueError if it has no text."""
    text = record.get(column)
    if not isinstance(text, str):
        raise ValueError(f'expected a string under "{column}"')
    id_ = default_id if record.get("id") in (None, "") else record["id"]
    if not isinstance(id_, str | int):
        raise ValueError('"id" must be a string or a whole number')
    listed = record.get("keyphrases")
    if isinstance(listed, str):
        listed = _listed(listed)
    if isinstance(listed, list) and all(isinstance(phrase, str) for phrase in listed):
        return Document(id_, text, phrases=tuple(listed), fields=record)
    return Document(id_, text, fields=record)


def _keywords(field: str, commas: int) -> tuple[str, ...]:
    """Split at line ends or ";". Failing those, split at commas if there are `commas` of them.

    A single comma may be part of a term, as in "Stress, Psychological".
    """
    lines = "; ".join(map(one_line, field.splitlines()))
    listed = _listed(lines)
    entries = list(map(str, listed)) if isinstance(listed, list) else [lines]
    if len(entries) == 1 and entries[0].count(",") >= commas:
        entries = re.split(r",(?!\d|[^(),]*(?:,[^(),]*){0,9}\))", entries[0])
    return tuple(filter(None, (entry.strip("* ") for entry in entries)))


def reference(
    id_: str,
    title: str,
    abstract: str,
    keywords: str,
    fields: Mapping[str, object],
    commas: int = 2,
) -> Reference:
    """Make a document of a title and an abstract."""
    title, abstract = one_line(title), plain_abstract(abstract)
    if _NO_ABSTRACT.fullmatch(abstract):
        abstract = ""
    phrases = _keywords(keywords, commas)
    cleaned = {"title": title, "abstract": abstract, "keywords": "; ".join(phrases)}
    if "keywords" in fields:
        del cleaned["keywords"]
    return Reference(
        " ".join(id_.split()),
        "\n\n".join(filter(None, (title, abstract))),
        phrases=phrases or None,
        fields=ChainMap(cleaned, fields),  # type: ignore[arg-type]  # it is only read
    )


def is_export(names: Mapping[str, object] | list[str]) -> bool:
    """Say whether columns or keys of these names are those of a bibliographic record."""
    present = set(names).intersection
    return bool(present(TITLES) and present(ABSTRACTS + VENDOR_IDS))


def exported_record(record: Mapping[str, object], default_id: str) -> Reference:
    """Make a document of a table's row or a JSON object for which `is_export` holds."""
    is_web_of_science = "ti" in record  # its column ID holds keywords
    ids = VENDOR_IDS if is_web_of_science else ("id", "key", *VENDOR_IDS)
    return reference(
        first_filled(record, ids) or default_id,
        first_filled(record, TITLES),
        first_filled(record, ABSTRACTS),
        first_filled(record, _KEYWORDS),
        record,
    )
