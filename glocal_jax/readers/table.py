"""CSV and TSV: a user's own table, or an export from Scopus, Web of Science and the like."""

import itertools
from collections.abc import Iterator, Mapping

from glocal_jax.documents import Document
from glocal_jax.errors import InputError
from glocal_jax.readers.records import own_record, reference
from glocal_jax.readers.limits import MAX_CHARACTERS, too_long
from glocal_jax.readers.rows import TableRow, split_rows
from glocal_jax.readers.source import Reading, Source

_DELIMITERS = ",;\t|"
_HEADER_LINES = 40  # the header is sought this far down

# Vendors' names for a record's fields, best first.
_VENDOR_IDS = ("eid", "ut", "ut (unique wos id)", "pmid", "doi", "item doi", "di")
_IDS = ("id", "key", *_VENDOR_IDS)
_TITLES = ("title", "document title", "article title", "item title", "ti")
_ABSTRACTS = ("abstract", "abstract note", "ab")
_KEYWORDS = ("keyphrases", "author keywords", "de", "keywords", "manual tags")


def _names(cells: list[str]) -> list[str]:
    return [" ".join(cell.lstrip("\ufeff").split()).lower() for cell in cells]


def _is_export(names: list[str]) -> bool:
    present = set(names).intersection
    return bool(present(_TITLES) and present(_ABSTRACTS + _VENDOR_IDS))


def _header(top: list[str], path: str, column: str, exports: bool) -> tuple[TableRow, str]:
    """Find the first row that names the text, and the delimiter that splits it most finely."""
    rows = [(row, d) for d in _DELIMITERS for row in split_rows(top, d)]
    rows.sort(key=lambda r: (r[0].number, -len(r[0].cells), not (r[1] == "\t" and ".tsv" in path)))
    for _, at_line in itertools.groupby(rows, lambda pair: pair[0].number):
        readings = [(row, delimiter, _names(row.cells)) for row, delimiter in at_line]
        for row, delimiter, names in readings:
            if column in names or (exports and _is_export(names)):
                return row, delimiter
        if any(len(names) > 2 and all(names) for *_, names in readings):
            break  # a full row is the header, not a title, and a later "text" is only a value
    if not (first := next(filter(None, map(str.strip, top)), "")):
        raise InputError(f"{path}: the table is empty")
    raise InputError(
        f'{path}: no column "{column}" in {first[:100]!r}; name one with --text-column'
    )


def _exported(record: Mapping[str, str], default_id: str) -> Document:
    def first(names: tuple[str, ...]) -> str:
        return next((record[name] for name in names if record.get(name, "").strip()), "")

    ids = _VENDOR_IDS if "ti" in record else _IDS  # Web of Science's ID column holds keywords
    return reference(first(ids) or default_id, first(_TITLES), first(_ABSTRACTS), first(_KEYWORDS))


def read(source: Source) -> Iterator[Document | InputError]:
    """Read the text column, named in any case. With none, read each title and abstract."""
    path, lines = source.path, source.lines()
    [column] = _names([source.how.text_column])
    top = list(itertools.islice(lines, _HEADER_LINES))
    header, delimiter = _header(top, path, column, exports=column == Reading.text_column)
    names, above = _names(header.cells), header.number + header.n_line - 1
    if names.count(column) > 1:
        raise InputError(f'{path}, line {header.number}: two columns are named "{column}"')
    own = column in names
    needed = max(
        i for i, n in enumerate(names) if n in ((column,) if own else _TITLES + _ABSTRACTS)
    )
    for row in split_rows(itertools.chain(top[above:], lines), delimiter, len(names)):
        number, cells = above + row.number, row.cells
        if row.n_character > MAX_CHARACTERS:
            yield too_long(f"{path}, line {number}")
        elif not any(cell.strip(" \x1a") for cell in cells) or _repeats(cells, names):
            continue
        elif any(cells[len(names) :]) or len(cells) <= needed:
            yield InputError(
                f"{path}, line {number}: {len(cells)} fields under a header of {len(names)}"
            )
        elif own:
            record = dict(zip(names, cells, strict=False))
            record["id"] = record.get("id", "") if column == "id" else record.get("id", "").strip()
            yield own_record(record, column, f"{path}:{number}")
        else:
            yield _exported(dict(zip(names, cells, strict=False)), f"{path}:{number}")


def _repeats(cells: list[str], names: list[str]) -> bool:
    """Say whether a row is the header again, as in joined files. A lone cell is always a text."""
    last = len(names) - 1
    return 0 < last < len(cells) and all(
        len(cell) < 200 and _names([cell]) == [name]
        for cell, name in zip(cells, names, strict=False)
    )
