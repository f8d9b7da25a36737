"""Read a user's list of terms or stop words: a line for each, a table, or a SKOS vocabulary."""

import io
import logging
import re
from collections.abc import Iterable

from glocal_jax.errors import InputError
from glocal_jax.readers.fields import field_key
from glocal_jax.readers.limits import MAX_ARCHIVE_BYTES
from glocal_jax.readers.source import Reading, opened
from glocal_jax.readers.tables.delimited import split_line, split_rows

_NO_ENTRY = re.compile(r"\s*(?:#(?:\W|$)|sep=|```)")  # a comment, but "#tag" is an entry
_BULLET = re.compile(r"\A\s*[-*\u2022]\s+")
_UNSEEN = re.compile(r"\x1b\[[\d;]*m|[\0\x1a\u200b\ufeff]")  # a terminal's colours among them

_URI = r"<\w+:[^\s<>]*>|(?:https?://|urn:)[^\s,;\"]+"
_AFTER_ID = re.compile(rf'\s*"?(?:{_URI}|(?:\d+|[A-Z]+[:_]?\d{{4,}})(?![\d ]|,\d))"?([\t,; ])')
# A table's header, as `field_key` folds it. Annif writes "uri", "notation" and "label_en".
_ID_COLUMN = re.compile(r"(?:concept |subject |term )?(?:uri|iri|url|id|code|notation)")
_LABEL_COLUMN = re.compile(
    r"(?:skos:)?(?:(?:pref(?:erred)?|alt) ?)?(?:label|term|name)s?(?:[ @].*)?"
)

_RDF_XML = re.compile(r"\s*<(?:\?xml|!DOCTYPE|!--|(?:\w+:)?RDF\b)")
_TURTLE = re.compile(
    rf"(?im)^\s*(?:(?:@?prefix +[\w.-]*:|@?base) *<|(?:{_URI}|_:\w+)\s+(?:a\s+)?<\w+:)"
)
_JSON = re.compile(r'\s*(?:\[\s*)?\{\s*"|\s*\[\s*"')
_LABELS = (
    "http://www.w3.org/2004/02/skos/core#prefLabel",
    "http://www.w3.org/2004/02/skos/core#altLabel",
    "http://www.w3.org/2008/05/skos-xl#literalForm",
)
_AS_A_LIST = "give SKOS as Turtle or RDF/XML, or a term on each line"


def _skos_labels(text: str, syntax: str, path: str) -> list[str]:
    """Give the preferred and the alternative labels of the concepts, in all their languages."""
    import rdflib

    # rdflib logs a traceback for each malformed date, though only labels are read here.
    log, nothing = logging.getLogger("rdflib.term"), logging.Filter("nothing")
    log.addFilter(nothing)
    try:
        graph = rdflib.Graph().parse(io.StringIO(text.lstrip()), format=syntax)
    except Exception as error:  # its parsers share no class of errors
        cause = " ".join(str(error).split())[:100]
        raise InputError(f"{path}: cannot be read as SKOS ({cause}); {_AS_A_LIST}") from error
    finally:
        log.removeFilter(nothing)
    schemes = set(graph.subjects(rdflib.RDF.type, rdflib.SKOS.ConceptScheme))
    labels = []
    for kind in _LABELS:
        pairs = graph.subject_objects(rdflib.URIRef(kind))
        labels += sorted(str(label) for subject, label in pairs if subject not in schemes)
    if not labels:
        raise InputError(f"{path}: holds no skos:prefLabel; {_AS_A_LIST}")
    return list(dict.fromkeys(labels))


def _labels_under_header(lines: list[str]) -> list[str] | None:
    """Give the labels of a table whose header names a column of ids and one of labels."""
    for delimiter in "\t,;":
        names = list(map(field_key, split_line(lines[0], delimiter)))
        columns = [at for at, name in enumerate(names) if _LABEL_COLUMN.fullmatch(name)]
        if columns and any(map(_ID_COLUMN.fullmatch, names)):
            rows = split_rows(lines[1:], delimiter, len(names))
            return [cell for row in rows for at in columns for cell in row.cells[at : at + 1]]
    return None


def _label_after_id(line: str) -> str:
    """Give the cell after the URI or the number with which a line starts."""
    if not (id_ := _AFTER_ID.match(line)):
        return line
    return split_line(line[id_.end() :], "\t" if id_[1] == " " else id_[1])[0]


def _first_column(lines: list[str], path: str) -> Iterable[str]:
    """Give each line's first cell. A list from a spreadsheet may have further columns."""
    if len(lines) == 1 and len(re.findall(r"[,;]\s*\w", lines[0])) > 1:
        raise InputError(f"{path}: the list is all on one line; put each entry on its own")
    if not path.lower().removesuffix(".gz").endswith(".csv"):
        return (split_line(line, "\t")[0] for line in lines)
    text = "".join(lines)
    found = re.search(r"\t", text) or re.search(";", text) or re.search(",(?! )", text)
    delimiter = found[0] if found else "\t"  # in "flats, tidal" the comma is part of the term
    return (row.cells[0] for row in split_rows(lines, delimiter))


def _cells(text: str, path: str) -> Iterable[str]:
    if _JSON.match(text):  # JSON-LD cannot be read without fetching its context from the web
        raise InputError(f"{path}: a list in JSON is not read; {_AS_A_LIST}")
    if _RDF_XML.match(text) or _TURTLE.search(text[:100_000]):
        return _skos_labels(text, "xml" if _RDF_XML.match(text) else "turtle", path)
    lines = [line for line in io.StringIO(text, newline=None) if line.strip()]
    if not (lines := [line for line in lines if not _NO_ENTRY.match(line)]):
        return []
    if (labels := _labels_under_header(lines)) is not None:
        return labels
    if 2 * sum(bool(_AFTER_ID.match(line)) for line in lines) >= len(lines):
        return map(_label_after_id, lines)
    return _first_column(lines, path)


def read_word_list(path: str, encoding: str | None = None) -> tuple[str, ...]:
    """Give the entries of a list, without blank lines and comments.

    Args:
        path: a file with an entry on each line or in a table's first column, a table of URIs and
            labels as Annif has, or SKOS as Turtle, N-Triples or RDF/XML.
        encoding: the file's, if it should not be detected.
    """
    with opened(path, Reading(encoding=encoding)) as source:
        text = _UNSEEN.sub("", source.text(MAX_ARCHIVE_BYTES))
    cells = (" ".join(_BULLET.sub("", cell).split()).rstrip(",; ") for cell in _cells(text, path))
    entries = tuple(filter(None, cells))
    if entries and all(re.fullmatch(rf"{_URI}|\d+", entry) for entry in entries) and "://" in text:
        raise InputError(f"{path}: holds URIs but no labels; put a label after each")
    return entries
