"""One reader for each keyphrase corpus. They take files by name, at any depth."""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath

from glocal_jax.errors import InputError
from glocal_jax.readers.decoding import decode
from glocal_jax.readers.documents import Document, Gold
from glocal_jax.text.documents import stem_gold

Files = Mapping[PurePosixPath, bytes]
Entry = tuple[str | None, Document]  # the official split, where there is one

_MARKERS = {"T": "", "A": "\n", "B": "\n", "R": "\nReferences\n", "TR": "", "CTR": "", "": ""}
_MARKER = re.compile(r"^--(T|A|B|R|TR|CTR|)[ \t]*\n", re.MULTILINE)


class _Named:
    """Files by their base name."""

    def __init__(self, files: Files) -> None:
        self.files = files
        self.paths = {path.name: path for path in files}

    def ids(self, suffix: str) -> list[str]:
        return sorted(name.removesuffix(suffix) for name in self.paths if name.endswith(suffix))

    def text(self, name: str) -> str:
        if name not in self.paths:
            raise InputError(f"{name} is missing")
        path = self.paths[name]
        return re.sub(r"\r\n?", "\n", decode(self.files[path], str(path)))


def read_semeval_phrases(text: str, name: str) -> dict[str, Gold]:
    """Parse SemEval's "id : p1,p2,a+b" lines, where "+" joins two forms of one phrase."""
    phrases = {}
    for number, line in enumerate(text.splitlines(), 1):
        if not line.strip():
            continue
        id_, colon, listed = line.partition(" : ")
        if not colon:
            raise InputError(f'{name}, line {number}: expected "id : phrase,phrase"')
        phrases[id_.strip()] = tuple(
            tuple(re.split(r"(?<=[^+\s])\+(?=[^+\s])", entry.strip()))
            for entry in listed.split(",")
            if entry.strip()
        )
    return phrases


def read_semeval(files: Files) -> Iterator[Entry]:
    """Read SemEval-2010. Its trial papers are copies of training papers and are left out."""
    named = _Named(files)
    for split in ("train", "test"):
        names = {kind: f"{split}.{kind}.stem.final" for kind in ("author", "reader", "combined")}
        gold = {kind: read_semeval_phrases(named.text(name), name) for kind, name in names.items()}
        if empty := [names[kind] for kind in gold if not gold[kind]]:
            raise InputError(f"{empty[0]} holds no keyphrases")
        for id_, combined in gold["combined"].items():
            kinds = {kind: gold[kind].get(id_, ()) for kind in ("author", "reader")}
            yield split, Document(id_, named.text(f"{id_}.txt.final"), combined, kinds)


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]


def _gold(phrases: list[str], source: str) -> Gold:
    """Stem a document's gold. With none, all that is extracted from it would count as wrong."""
    if not (gold := stem_gold(phrases)):
        raise InputError(f"{source} holds no keyphrases")
    return gold


def _authored(id_: str, text: str, phrases: list[str]) -> Entry:
    gold = _gold(phrases, f"{id_}.key")
    return None, Document(id_, text, gold, {"author": gold}, tuple(phrases))


def read_krapivin(files: Files) -> Iterator[Entry]:
    """Read Krapivin 2009, with its marker lines turned into plain layout."""
    named = _Named(files)
    for id_ in named.ids(".key"):
        text = _MARKER.sub(lambda marker: _MARKERS[marker[1]], named.text(f"{id_}.txt"))
        yield _authored(id_, text, _lines(named.text(f"{id_}.key")))


def read_schutz(files: Files) -> Iterator[Entry]:
    """Read Schutz 2008. Only a key file's first block is gold; the second is a system's output."""
    named = _Named(files)
    for id_ in named.ids(".key"):
        authors = named.text(f"{id_}.key").lstrip().partition("\n\t")[0]
        yield _authored(id_, named.text(f"{id_}.txt"), _lines(authors))


def read_keyed(files: Files) -> Iterator[Document]:
    """Read texts that each have a key file with one phrase a line."""
    named = _Named(files)
    for id_ in named.ids(".key"):
        gold = _gold(_lines(named.text(f"{id_}.key")), f"{id_}.key")
        yield Document(id_, named.text(f"{id_}.txt"), gold)


def read_inspec(files: Files) -> Iterator[Entry]:
    """Read Inspec with its uncontrolled terms as gold."""
    named = _Named(files)
    splits = {"training": "train", "validation": "validation", "test": "test"}
    for id_ in named.ids(".abstr"):
        folder = named.paths[f"{id_}.abstr"].parent.name
        if folder.lower() not in splits:
            raise InputError(f"{id_}.abstr is not in a Training, Validation or Test folder")
        title, _, abstract = named.text(f"{id_}.abstr").replace("\n\t", " ").partition("\n")
        gold = _gold(named.text(f"{id_}.uncontr").split(";"), f"{id_}.uncontr")
        yield (
            splits[folder.lower()],
            Document(id_, f"{title}\n\n{abstract}", gold, {"reader": gold}),
        )


def read_duc(files: Files) -> Iterator[Entry]:
    """Read DUC-2001's news articles."""
    named = _Named(files)
    try:
        references = json.loads(named.text("test.reader.json"))
    except json.JSONDecodeError as error:
        raise InputError(f"test.reader.json, line {error.lineno}: {error.msg}") from error
    for id_, phrases in references.items():
        gold = _gold(phrases, f"test.reader.json: {id_}")
        yield None, Document(id_, named.text(id_), gold, {"reader": gold})
