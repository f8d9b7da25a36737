"""Documents from the fields of a record: a user's own, or a bibliographic one."""

import ast
import contextlib
import re
from collections.abc import Mapping
from typing import Any

from glocal_jax.documents import Document

_INLINE_TAG = re.compile(r"</?(?:i|b|u|em|strong|sub|sup|inf|italic|bold|scp)>", re.IGNORECASE)
_NO_ABSTRACT = re.compile(r"\[?no abstract( is)? available\.?\]?", re.IGNORECASE)


class Reference(Document):
    """A record of an export. Many have no keywords, which is no fault of the file."""


def _listed(cell: str) -> Any:
    """Read phrases separated by ";", or a list as pandas writes it."""
    if cell.lstrip().startswith("["):
        with contextlib.suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return ast.literal_eval(cell.strip())
    return cell.split(";")


def own_record(record: Mapping[str, Any], column: str, default_id: str) -> Document:
    """Take a record's text, "id" and "keyphrases". Raise a ValueError if it has no text."""
    if not isinstance(record.get(column), str):
        raise ValueError(f'expected a string under "{column}"')
    id_ = default_id if record.get("id") in (None, "") else record["id"]
    if not isinstance(id_, str | int):
        raise ValueError('"id" must be a string or a whole number')
    phrases = record.get("keyphrases")
    phrases = _listed(phrases) if isinstance(phrases, str) else phrases
    is_list = isinstance(phrases, list) and all(isinstance(phrase, str) for phrase in phrases)
    return Document(id_, record[column], phrases=tuple(phrases or ()) if is_list else None)


def _plain(field: str) -> str:
    return " ".join(_INLINE_TAG.sub("", field).split())


def reference(id_: str, title: str, abstract: str, keywords: str, commas: int = 2) -> Reference:
    """Make a document of a title and an abstract.

    Keywords are separated by line ends or ";". Failing those they are split at commas, if there are
    `commas` of them: a single one may be part of a term, as in "Stress, Psychological".
    """
    parts = (part for part in map(_plain, (title, abstract)) if not _NO_ABSTRACT.fullmatch(part))
    listed = _listed(keywords.replace("\n", ";"))
    listed = list(map(str, listed)) if isinstance(listed, list) else [keywords]
    if len(listed) == 1 and listed[0].count(",") >= commas:
        listed = re.split(r",(?!\d|[^(),]*(?:,[^(),]*){0,9}\))", listed[0])
    phrases = tuple(filter(None, (_plain(phrase).strip("* ") for phrase in listed)))
    return Reference(_plain(id_), "\n\n".join(filter(None, parts)), phrases=phrases or None)
