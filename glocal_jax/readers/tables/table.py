"""Read the rows below a table's header as documents, from CSV, a workbook or a page."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping
from types import MappingProxyType
from typing import NamedTuple

from glocal_jax.errors import InputError, Note
from glocal_jax.readers.documents import Document
from glocal_jax.readers.fields import field_key
from glocal_jax.readers.limits import MAX_CHARACTERS, too_long
from glocal_jax.readers.prose import is_prose
from glocal_jax.readers.records import TEXT, read_record, text_fields
from glocal_jax.readers.source import Reading

HEADER_ROWS = 40  # the header is sought this far down


class TableRow(NamedTuple):
    """A row's cells, and its place and size in the file."""

    number: int  # of its first line
    cells: list[str]
    n_line: int
    n_character: int
    # By column, what a cell holds that cannot be read, as "the error #N/A".
    faults: Mapping[int, str] = MappingProxyType({})


def is_header(cells: list[str], how: Reading) -> bool:
    """Say whether a row names the text's column or, if the user chose none, an export's."""
    return bool(text_fields(cells, how.text_column))


def is_full(cells: list[str]) -> bool:
    """Say whether a row fills three cells or more, and so is no title above a table."""
    return len(cells) > 2 and all(map(str.strip, cells))


def no_header(name: str, first_row: str, how: Reading) -> InputError:
    """Make the error for a table in which no row names a column of text."""
    if not first_row:
        return InputError(f"{name}: the table is empty")
    missing = f'no column "{how.text_column or TEXT}" in {first_row[:100]!r}'
    return InputError(f"{name}: {missing}; name one with --text-column")


def _repeats_header(cells: list[str], names: list[str]) -> bool:
    """Say whether a row is the header again, as in joined files. A lone cell is always a text."""
    if not 1 < len(names) <= len(cells):
        return False
    pairs = zip(cells, names, strict=False)
    return all(len(cell) < 200 and field_key(cell) == name for cell, name in pairs)


def _with_funding_fitted(cells: list[str], names: list[str]) -> list[str]:
    """Fit a row of Scopus's to its header. It has a cell for each of its funding texts."""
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
    """A table whose header has been found."""

    header: TableRow
    how: Reading
    name: str  # of the file, and of the sheet if there are several
    row_word: str  # what a message calls a row: "line" or "row"

    def documents(
        self, above: Iterable[TableRow], below: Iterable[TableRow]
    ) -> Iterator[Document | InputError]:
        """Yield a document or an error for each row below the header that is not blank."""
        names = list(map(field_key, self.header.cells))
        text_names = text_fields(names, self.how.text_column)
        if len(text_names) == 1 and names.count(text_names[0]) > 1:
            raise InputError(f'{self._place(self.header)}: two columns are named "{text_names[0]}"')
        if lost := [row for row in above if any(map(is_prose, row.cells))]:
            yield Note(f"{self._place(lost[0])}: what stands above the header is left out")
        of_text = {at for at, name in enumerate(names) if name in text_names}
        for row in below:
            cells = _with_funding_fitted(row.cells, names)
            is_blank = not any(cell.strip(" \x1a") for cell in cells)
            if row.n_character > MAX_CHARACTERS:
                yield too_long(self._place(row))
            elif row.faults and (is_blank or of_text & row.faults.keys()):
                at = min(of_text & row.faults.keys() or row.faults)
                yield InputError(f"{self._place(row)}: {_fault(names, row, at)}")
            elif is_blank or _repeats_header(cells, names):
                continue
            elif any(cells[len(names) :]) or len(cells) <= max(of_text):
                yield InputError(
                    f"{self._place(row)}: {len(cells)} fields under a header of {len(names)}"
                )
            else:
                yield self._document(row._replace(cells=cells), names)

    def _document(self, row: TableRow, names: list[str]) -> Document | InputError:
        pairs = zip(names, row.cells, strict=False)
        fields = [(name, cell.strip() if name == "id" else cell) for name, cell in pairs]
        default_id = f"{self.name}:{row.number}"
        document = read_record(fields, self.how.text_column, self._place(row), default_id)
        if isinstance(document, InputError) or not row.faults:
            return document
        faults = [_fault(names, row, at) for at in row.faults]
        return dataclasses.replace(document, warnings=(*document.warnings, *faults))

    def _place(self, row: TableRow) -> str:
        return f"{self.name}, {self.row_word} {row.number}"


def _fault(names: list[str], row: TableRow, at: int) -> str:
    cell = f'the cell under "{names[at]}"' if any(names[at : at + 1]) else "a cell"
    return f"{cell} holds {row.faults[at]}"
