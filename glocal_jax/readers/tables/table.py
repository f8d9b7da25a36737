"""A table's rows as documents: a user's own, or an export from Scopus, OpenAlex and the like."""

import dataclasses
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from glocal_jax.errors import InputError
from glocal_jax.readers.documents import Document
from glocal_jax.readers.exports.export_text import plain_abstract
from glocal_jax.readers.fields import TITLES, field_key
from glocal_jax.readers.limits import MAX_CHARACTERS, too_long
from glocal_jax.readers.records import (
    ABSTRACTS,
    DATABASE_IDS,
    exported_record,
    is_export,
    own_record,
)
from glocal_jax.readers.source import Reading

HEADER_ROWS = 40  # the header is sought this far down


class TableRow(NamedTuple):
    number: int  # of its first line
    cells: list[str]
    n_line: int
    n_character: int


def is_header(cells: list[str], how: Reading) -> bool:
    """Say whether a row names the text's column or, if the user chose none, an export's."""
    names, column = list(map(field_key, cells)), field_key(how.text_column)
    return column in names or (column == Reading.text_column and is_export(names))


def is_full(cells: list[str]) -> bool:
    """Such a row is no title above the table, so a "text" below it is only a value."""
    return len(cells) > 2 and all(map(str.strip, cells))


def no_header(name: str, first_row: str, how: Reading) -> InputError:
    if not first_row:
        return InputError(f"{name}: the table is empty")
    return InputError(
        f'{name}: no column "{how.text_column}" in {first_row[:100]!r}; name one with --text-column'
    )


def _repeats_header(cells: list[str], names: list[str]) -> bool:
    """Say whether a row is the header again, as in joined files. A lone cell is always a text."""
    if not 1 < len(names) <= len(cells):
        return False
    pairs = zip(cells, names, strict=False)
    return all(len(cell) < 200 and field_key(cell) == name for cell, name in pairs)


def _with_funding_fitted(cells: list[str], names: list[str]) -> list[str]:
    """Scopus writes a cell for each funding text, however many columns its header gives them."""
    if "eid" not in names:
        return cells
    funding = [at for at, name in enumerate(names) if name.startswith("funding")]
    eids = [at for at, cell in enumerate(cells) if cell.startswith("2-s2.0-")]
    if not funding or not eids or names.index("eid") < funding[-1]:
        return cells
    n_extra = eids[-1] - names.index("eid")
    end = funding[-1] + 1 + n_extra  # of the row's funding cells
    if n_extra > 0:
        return [*cells[: funding[-1]], " ".join(cells[funding[-1] : end]), *cells[end:]]
    return [*cells[:end], *[""] * -n_extra, *cells[end:]] if end >= funding[0] else cells


@dataclasses.dataclass(frozen=True)
class Table:
    """What is known once the header is found."""

    header: TableRow
    how: Reading
    name: str  # of the file, and of the sheet if there are several
    row_word: str  # what a message calls a row: "line" or "row"

    def documents(self, rows: Iterable[TableRow]) -> Iterator[Document | InputError]:
        """Read the text column, named in any case. With none, read each title and abstract."""
        names, column = list(map(field_key, self.header.cells)), field_key(self.how.text_column)
        if names.count(column) > 1:
            raise InputError(f'{self._place(self.header)}: two columns are named "{column}"')
        text_columns = (column,) if column in names else TITLES + ABSTRACTS
        n_needed = 1 + max(at for at, name in enumerate(names) if name in text_columns)
        for row in rows:
            cells = _with_funding_fitted(row.cells, names)
            if row.n_character > MAX_CHARACTERS:
                yield too_long(self._place(row))
            elif not any(cell.strip(" \x1a") for cell in cells) or _repeats_header(cells, names):
                continue
            elif any(cells[len(names) :]) or len(cells) < n_needed:
                yield InputError(
                    f"{self._place(row)}: {len(cells)} fields under a header of {len(names)}"
                )
            else:
                record = dict(zip(names, cells, strict=False))
                yield _document(record, column, f"{self.name}:{row.number}")

    def _place(self, row: TableRow) -> str:
        return f"{self.name}, {self.row_word} {row.number}"


def _document(record: dict[str, str], column: str, default_id: str) -> Document:
    if column not in record:
        return exported_record(record, default_id)
    if "id" in record and column != "id":
        record["id"] = record["id"].strip()
    if column in TITLES + ABSTRACTS and record.keys() & DATABASE_IDS:
        record[column] = plain_abstract(record[column])
    return own_record(record, column, default_id)
