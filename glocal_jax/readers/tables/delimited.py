"""CSV and TSV."""

import itertools
from collections.abc import Iterator

from glocal_jax.errors import InputError
from glocal_jax.readers.documents import Document
from glocal_jax.readers.source import Source
from glocal_jax.readers.tables.rows import TableRow, split_rows
from glocal_jax.readers.tables.table import HEADER_ROWS, Table, is_full, is_header, no_header


def _header(top: list[str], source: Source) -> tuple[TableRow, str]:
    """Find the first row that names the text, and the delimiter that splits it most finely."""
    delimiters = "\t,;|" if ".tsv" in source.path else ",;\t|"
    splits = [(row, delimiter) for delimiter in delimiters for row in split_rows(top, delimiter)]
    splits.sort(key=lambda split: (split[0].number, -len(split[0].cells)))
    for _, group in itertools.groupby(splits, lambda split: split[0].number):
        of_one_line = list(group)
        for row, delimiter in of_one_line:
            if is_header(row.cells, source.how):
                return row, delimiter
        if any(is_full(row.cells) for row, _ in of_one_line):
            break
    first_line = next(filter(None, map(str.strip, top)), "")
    raise no_header(source.path, first_line, source.how)


def read(source: Source) -> Iterator[Document | InputError]:
    lines = source.lines()
    top = list(itertools.islice(lines, HEADER_ROWS))
    header, delimiter = _header(top, source)
    n_above = header.number + header.n_line - 1
    rows = split_rows(itertools.chain(top[n_above:], lines), delimiter, len(header.cells))
    numbered = (row._replace(number=n_above + row.number) for row in rows)
    return Table(header, source.how, source.path, "line").documents(numbered)
