"""Checks on the documents of one command as a whole: their fields, ids and warnings."""

import contextlib
import itertools
import sqlite3
from collections import Counter
from collections.abc import Generator, Iterable, Iterator, Sequence

from glocal_jax.cli.options import UsageError
from glocal_jax.cli.output.printing import Result, complain
from glocal_jax.cli.parallel import Item
from glocal_jax.readers.documents import Document
from glocal_jax.readers.fields import ALWAYS_KNOWN, field_key
from glocal_jax.readers.files import Unread

_LOOKED_AT = 200  # documents, for the fields that were asked for
_NAMED = 20  # documents for one warning; the rest are only counted
_REPEATED = "the id is repeated; each document is kept"


def with_fields_checked(items: Iterator[Item], names: Sequence[str]) -> Iterator[Item]:
    """Refuse a field that no document has. In a long input, a later one may, so only warn."""
    unseen = [name for name in names if field_key(name) not in ALWAYS_KNOWN]
    first: list[Item] = []
    known: dict[str, None] = dict.fromkeys(("title", "year", "doi", "authors", "journal", "file"))
    n_document = 0
    while unseen and len(first) < _LOOKED_AT and (item := next(items, None)):
        first.append(item.read() if isinstance(item, Unread) else item)
        if isinstance(document := first[-1], Document):
            n_document += 1
            known |= dict.fromkeys(map(field_key, document.fields))
            unseen = [name for name in unseen if field_key(name) not in known]
    if unseen and n_document:
        message = f"a field {unseen[0]!r}; the fields are {', '.join(filter(None, known))}"
        if len(first) < _LOOKED_AT:
            raise UsageError(f"--fields: no document has {message}")
        complain(f"warning: none of the first {n_document} documents has {message}")
    return itertools.chain(first, items)


def with_warnings_printed(results: Iterable[Result]) -> Generator[Result, None, None]:
    """Print each document's warnings, and one for an id that comes again.

    The ids are kept in a temporary database, so that memory does not grow with them.
    """
    counts: Counter[str] = Counter()
    with contextlib.closing(sqlite3.connect("")) as seen:
        seen.execute("CREATE TABLE ids (id PRIMARY KEY) WITHOUT ROWID")
        for result in results:
            id_ = str(result.id).encode(errors="surrogatepass")
            is_new = seen.execute("INSERT OR IGNORE INTO ids VALUES (?)", [id_]).rowcount
            for warning in result.warnings if is_new else [*result.warnings, _REPEATED]:
                counts[warning] += 1
                if counts[warning] <= _NAMED:
                    complain(f"{result.id}: warning: {warning}")
            yield result
    for warning, count in counts.items():
        if count > _NAMED:
            complain(f"warning: for {count:,} documents in all: {warning}")
