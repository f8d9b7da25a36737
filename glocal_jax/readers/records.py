"""Make a document of a record: a table's row, a JSON object or an entry of an export.

Every reader of records follows the one rule that is here. A record's text is what its fields
declare: the field that the user named, else "text", else a title and an abstract. If much more
prose would be left unread than is read, the record is refused with the option that settles it.
"""

import ast
import contextlib
import dataclasses
import re
import shlex
from collections import ChainMap, Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from glocal_jax.errors import InputError
from glocal_jax.readers.documents import Document
from glocal_jax.readers.exports.export_text import one_line, plain_abstract
from glocal_jax.readers.fields import TITLES, field_key, first_filled
from glocal_jax.readers.prose import is_prose

Fields = Collection[tuple[str, object]]  # names and values; a table may repeat a name

TEXT = "text"
# Vendors' names for a record's fields, best first, as `field_key` folds them.
_ABSTRACTS = ("abstract", "abstract note", "ab", "abstracttext", "abstract inverted index")
_VENDOR_IDS = ("eid", "ut", "ut (unique wos id)", "pmid", "doi", "item doi", "di", "lens id")
_KEYWORDS = ("keyphrases", "author keywords", "de", "keywords", "manual tags", "keyword")
_DATABASE_IDS = frozenset(_VENDOR_IDS) - {"doi"}  # which a user's own table would not have
_NO_ABSTRACT = re.compile(r"\[?no abstract( is)? available\.?\]?", re.IGNORECASE)

_MUCH_MORE = 2  # times as many characters
# Names by which a field declares that it is about the work, and is none of its text.
_METADATA = re.compile(
    r"author|affiliat|address|fund(?:ing|er)|acknowledg|referenc|citation|copyright|licen[cs]"
    r"|disclaimer|keyword|keyphrase|conference|assertion"
    r"|(?:title|name|journal|source|venue|publisher|editor|grant|sponsor|term|tag|mesh|right)s?$"
    r"|(?:institution|organi[sz]ation|school|companie|creator|contributor|serie|subject)s?$"
    r"|(?:\b|_)(?:file|attachment|path|pdf|url|group|event|user|user.description)s?$"
)
# In a database's export, so do its notes and its tags of two to four letters. N2 is an abstract.
_NOTES = re.compile(
    r"^(?!N2$)(?:..|[A-Z]{3,4})$|note|annot|comment|review|custom|extra|addendum|published|remark"
)
_REMARKS = re.compile(r"note|annot|comment|remark|reason")  # what a user writes beside an abstract
_LONGEST_REMARK = 100  # characters in such an export's other fields
_VALUE_KEYS = {"text", "value", "#text", "content"}  # of an object that labels a piece of text


class Reference(Document):
    """A record of an export. Many have no keywords, which is no fault of the file."""


def prose_by_field(fields: Fields) -> Counter[str]:
    """Count the characters of prose in each field, at any depth, leaving out metadata."""
    counts: Counter[str] = Counter()
    waiting = [(name, name, value) for name, value in fields]
    while waiting:
        field, name, value = waiting.pop()
        if not isinstance(value, str | list | dict) or _METADATA.search(name.lower()):
            continue
        if isinstance(value, dict):
            waiting += [(field, *pair) for pair in value.items()]
        elif isinstance(value, list):
            waiting += [(field, "", entry) for entry in value]
        elif is_prose(value):
            counts[field] += len(value)
    return counts


def is_much_more(n_unread: int, n_read: int) -> bool:
    """Say whether so many more characters are unread than read that a record is refused."""
    return n_unread > _MUCH_MORE * n_read


def _objection(others: Fields, n_read: int, read: Sequence[str], is_database: bool) -> str:
    """Say why a record should not be read without its `others`, or give an empty string."""
    if is_database:
        others = [(name, value) for name, value in others if not _NOTES.search(name)]
        n_read = max(n_read, _LONGEST_REMARK // _MUCH_MORE)
    unread = prose_by_field(others)
    if not is_much_more(unread.total(), n_read):
        return ""
    [(most, _)] = unread.most_common(1)
    return (
        f'most of its prose is in "{most}", which is not read; choose with '
        f"--text-column {shlex.quote(most)} or --text-column {shlex.quote(','.join(read))}"
    )


def _pieces(value: object) -> Iterator[str]:
    """Yield the strings of a field, without labels such as that of {"lang": "en", "text": ...}."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for entry in value:
            yield from _pieces(entry)
    elif isinstance(value, dict):
        has_labels = not _VALUE_KEYS.isdisjoint(map(str.lower, value))
        for key, entry in value.items():
            is_text = not has_labels or key.lower() in _VALUE_KEYS
            yield from (piece for piece in _pieces(entry) if is_text or is_prose(piece))


def _words_in_order(index: dict) -> list[str]:
    """Undo an index of words by position, which is how OpenAlex gives an abstract."""
    words = {
        position: word
        for word, positions in index.items()
        if isinstance(positions, list)
        for position in positions
        if isinstance(position, int)
    }
    return [words[position] for position in sorted(words)]


def _text_of(value: object) -> str:
    """Give a field's text, which may be a list of words or paragraphs, or an object of sections."""
    pieces = list(_pieces(value)) or (_words_in_order(value) if isinstance(value, dict) else [])
    return ("\n\n" if any(" " in piece for piece in pieces) else " ").join(pieces)


def _folded(fields: Fields) -> dict[str, object]:
    """Fold the names. Of two that become one, neither hides the other's title or abstract."""
    record: dict[str, object] = {}
    for name, value in fields:
        key = field_key(name)
        if record.get(key) in (None, "", value):
            record[key] = value
        elif value not in (None, ""):
            record[key] = [record[key], value] if key in TITLES + _ABSTRACTS else value
    return record


def _named(column: str | None, keys: Collection[str]) -> list[str]:
    """Give the fields that `--text-column` names: one, or several with commas between them."""
    key = field_key(column or TEXT)
    return [key] if key in keys else [part.strip() for part in key.split(",")]


def text_fields(names: Iterable[str], column: str | None) -> list[str]:
    """Pick, of a record's or a header's names, those that declare its text. They come folded."""
    keys = set(map(field_key, names))
    named = _named(column, keys)
    if keys.issuperset(named):
        return named
    is_export = keys.intersection(TITLES) and keys.intersection(_ABSTRACTS + _VENDOR_IDS)
    return [key for key in TITLES + _ABSTRACTS if key in keys and is_export and named == [TEXT]]


def _listed(cell: str) -> object:
    """Read phrases separated by ";", or a list as pandas writes it."""
    if cell.lstrip().startswith("["):
        with contextlib.suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return ast.literal_eval(cell.strip())
    return cell.split(";")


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


@dataclasses.dataclass(frozen=True)
class Entry:
    """The parts of a bibliographic record, as its format declares them."""

    id: str
    title: str
    abstract: str
    keywords: str
    fields: Mapping[str, object]
    commas: int = 2  # with fewer, the keywords are not split at commas

    def reference(self) -> Reference:
        """Make a document of the title and the abstract, without markup and notices."""
        title, abstract = one_line(self.title), plain_abstract(self.abstract)
        if _NO_ABSTRACT.fullmatch(abstract):
            abstract = ""
        phrases = _keywords(self.keywords, self.commas)
        cleaned = {"title": title, "abstract": abstract, "keywords": "; ".join(phrases)}
        if "keywords" in self.fields:
            del cleaned["keywords"]
        return Reference(
            " ".join(self.id.split()),
            "\n\n".join(filter(None, (title, abstract))),
            phrases=phrases or None,
            fields=ChainMap(cleaned, self.fields),  # type: ignore[arg-type]  # it is only read
        )


def read_entry(
    entry: Entry, column: str | None, place: str, written: Fields | None = None
) -> Document | InputError:
    """Make a document of an entry of BibTeX, RIS or another format of exports.

    Args:
        entry: its parts.
        column: the fields that the user named. If the entry has them, they replace its abstract.
        place: what to call the entry in an error.
        written: its fields as the file has them, where `entry.fields` is slow to read.
    """
    if column is None:
        fields = entry.fields.items() if written is None else written
        others = [(name, value) for name, value in fields if name not in _ABSTRACTS]
        objection = _objection(others, len(entry.abstract), ("title", "abstract"), True)
        return InputError(f"{place}: {objection}") if objection else entry.reference()
    names = {field_key(name): name for name in entry.fields}
    named = [names[key] for key in _named(column, names) if key in names and key not in TITLES]
    abstract = _text_of([entry.fields[name] for name in named]) or entry.abstract
    return dataclasses.replace(entry, abstract=abstract).reference()


def _exported(
    fields: Fields, record: dict[str, object], keys: list[str], column: str | None, default_id: str
) -> Reference:
    """Read a row or an object whose `keys` are a title and then its abstract."""
    texts = {key: text for key in keys if (text := _text_of(record[key])).strip()}
    title = next((key for key in texts if key in TITLES), keys[0])
    below = [key for key in texts if key not in TITLES]
    read = [title, *(below if column else below[:1])]
    abstract = "\n\n".join(texts[key] for key in read[1:])
    is_web_of_science = "ti" in record  # its column ID holds keywords
    objection = ""
    if column is None:
        others = [(key, value) for name, value in fields if (key := field_key(name)) not in read]
        is_database = is_web_of_science or not record.keys().isdisjoint(
            {*_DATABASE_IDS, "abstract note"}
        )
        if objection := _objection(others, len(abstract), read, is_database):
            # In a list of abstracts, some records have only a title, and perhaps a remark.
            n_title = 0 if record.keys().isdisjoint(_ABSTRACTS) else len(texts.get(title, ""))
            rest = [(name, value) for name, value in others if not _REMARKS.search(name)]
            if not texts or _objection(rest, n_title + len(abstract), read, is_database):
                raise ValueError(objection)
    record.pop("abstract inverted index", None)
    ids = _VENDOR_IDS if is_web_of_science else ("id", "key", *_VENDOR_IDS)
    id_, keywords = first_filled(record, ids) or default_id, first_filled(record, _KEYWORDS)
    reference = Entry(id_, texts.get(title, ""), abstract, keywords, record).reference()
    return dataclasses.replace(reference, warnings=(objection,)) if objection else reference


def _own(record: Mapping[str, object], text: str, default_id: str) -> Document:
    """Give a user's own record its "id" and "keyphrases"."""
    id_ = default_id if record.get("id") in (None, "") else record["id"]
    if not isinstance(id_, str | int):
        raise ValueError('"id" must be a string or a whole number')
    listed = record.get("keyphrases")
    if isinstance(listed, str):
        listed = _listed(listed)
    if isinstance(listed, list) and all(isinstance(phrase, str) for phrase in listed):
        return Document(id_, text, phrases=tuple(listed), fields=record)
    return Document(id_, text, fields=record)


def _document(fields: Fields, column: str | None, default_id: str) -> Document:
    record, keys = dict(fields), [column or TEXT]
    if keys[0] not in record:  # as it is spelled
        record = _folded(fields)
        keys = text_fields(record, column)
    if not keys:
        raise ValueError(f'no "{column or TEXT}"; name the field of text with --text-column')
    if keys[0] in TITLES and keys != [field_key(column or TEXT)]:
        return _exported(fields, record, keys, column, default_id)
    values = [record[key] for key in keys]
    text = _text_of(values)
    if not all(isinstance(value, str) for value in values) and not (column and text):
        raise ValueError(f'expected a string under "{column or TEXT}"')
    if keys[0] in TITLES + _ABSTRACTS and record.keys() & _DATABASE_IDS:
        text = plain_abstract(text)
    document = _own(record, text, default_id)
    if column is not None:
        return document
    others = [(name, value) for name, value in fields if value is not values[0]]
    if not (objection := _objection(others, len(text.strip()), keys, False)):
        return document
    if not text.strip():
        raise ValueError(objection)
    # Whoever names a field "text" has declared it, so such a record is read all the same.
    return dataclasses.replace(document, warnings=(objection,))


def read_record(
    fields: Fields, column: str | None, place: str, default_id: str
) -> Document | InputError:
    """Make a document of a table's row or a JSON object.

    Args:
        fields: its names and values, in order.
        column: the fields of text that the user named, if any.
        place: what to call the record in an error.
        default_id: its id if it has none.
    """
    try:
        return _document(fields, column, default_id)
    except ValueError as error:
        return InputError(f"{place}: {error}")
    except RecursionError:
        return InputError(f"{place}: it is nested too deeply")
