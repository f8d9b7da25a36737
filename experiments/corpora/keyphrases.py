"""The five keyphrase corpora and their fixed splits."""

import dataclasses
import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple, TypeVar

from experiments.corpora import readers
from experiments.corpora.downloads import Remote, locate
from experiments.corpora.leaks import find_duplicates, strip_keyword_list
from glocal_jax.errors import InputError
from glocal_jax.readers.archives import read_files
from glocal_jax.readers.documents import Document

T = TypeVar("T")


class Splits(NamedTuple):
    train: list[Document]
    validation: list[Document]
    test: list[Document]


@dataclasses.dataclass(frozen=True)
class Corpus:
    folder: str  # under the data folder
    read: Callable[[readers.Files], Iterator[readers.Entry]]
    remotes: tuple[Remote, ...]
    n_test: int = 0  # for a corpus with no official test split


_KIM = "https://github.com/snkim/AutomaticKeyphraseExtraction/raw/master"
_LIAAD = "https://github.com/LIAAD/KeywordExtractor-Datasets/raw/master/datasets"
_DUC = "https://github.com/boudinfl/duc-2001-pre/raw/50d432bc3e02e65500fe0ff78a1025e39a43c9a7"

CORPORA = {
    "semeval": Corpus("semeval2010", readers.read_semeval, (Remote(f"{_KIM}/SemEval2010.tar.gz"),)),
    "krapivin": Corpus(
        "krapivin2009", readers.read_krapivin, (Remote(f"{_LIAAD}/Krapivin2009.zip"),), n_test=460
    ),
    "schutz": Corpus(
        "schutz2008", readers.read_schutz, (Remote(f"{_LIAAD}/Schutz2008.zip"),), n_test=246
    ),
    "inspec": Corpus(
        "inspec",
        readers.read_inspec,
        (
            Remote(
                f"{_KIM}/Hulth2003.tar.gz",
                "0cca8dbc5ec28e6638cf75a38263f341d94743259252e6b7fff2f02e6028610f",
            ),
        ),
    ),
    "duc": Corpus(
        "duc2001",
        readers.read_duc,
        (
            Remote(
                f"{_DUC}/src/raw-txt.zip",
                "f7af044bb1de28dba2d10e4faa27fa0a28fda2333115c7061c331ef44f268353",
            ),
            Remote(
                f"{_DUC}/references/test.reader.json",
                "cf4c279234786dce4cda73f4976aad2c82c12103a91d2cb26f7a67095f88f879",
            ),
        ),
        n_test=100,
    ),
}


def split_entries(entries: Iterable[readers.Entry], n_test: int = 0) -> Splits:
    """Keep official splits. Make the others in the order of each id's SHA-256."""
    groups: dict[str, list[Document]] = {name: [] for name in Splits._fields}
    for split, document in sorted(
        entries, key=lambda e: hashlib.sha256(str(e[1].id).encode()).digest()
    ):
        groups[split or "train"].append(document)
    rest, validation, test = groups.values()
    if not test:
        test, rest = rest[:n_test], rest[n_test:]
    if not validation:
        validation, rest = rest[: len(rest) // 5], rest[len(rest) // 5 :]
    return Splits(rest, validation, test)


def _without_keyword_list(document: Document) -> Document:
    """Only the corpora that print their authors' keywords keep `phrases`."""
    if not document.phrases:
        return document
    return dataclasses.replace(document, text=strip_keyword_list(document.text, document.phrases))


def read_all(name: str, path: str | Path, read: Callable[[readers.Files], Iterable[T]]) -> list[T]:
    """Run a reader over an archive or folder. Its errors name the path, as does finding nothing."""
    files = read_files(Path(path).resolve())
    try:
        found = list(read(files))
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    if not found:
        raise InputError(f"{path}: holds no {name} documents")
    return found


def read_corpus(name: str, path: str | Path, keyword_lists: bool = False) -> Splits:
    """Read a corpus from its archive or an unpacked folder. Duplicates are still in it.

    With `keyword_lists`, Krapivin's and Schutz's texts keep the printed lists that leak their gold.
    """
    corpus = CORPORA[name]
    entries = read_all(name, path, corpus.read)
    if not keyword_lists:
        entries = [(split, _without_keyword_list(document)) for split, document in entries]
    return split_entries(entries, corpus.n_test)


def drop_duplicates(corpora: Mapping[str, Splits]) -> dict[str, Splits]:
    """Drop documents that repeat one of a later split, in any of these corpora."""

    def repeats(split: str, later: tuple[str, ...]) -> set[tuple[str, str | int]]:
        own = [(name, d) for name, splits in corpora.items() for d in getattr(splits, split)]
        held_out = (d.text for s in corpora.values() for part in later for d in getattr(s, part))
        found = find_duplicates((d.text for _, d in own), held_out)
        return {(name, d.id) for (name, d), repeated in zip(own, found, strict=True) if repeated}

    dropped = repeats("train", ("validation", "test")) | repeats("validation", ("test",))
    return {
        name: Splits(*([d for d in split if (name, d.id) not in dropped] for split in splits))
        for name, splits in corpora.items()
    }


def load_corpora(names: Iterable[str], data: str | Path | None = None) -> dict[str, Splits]:
    """Find or download corpora, read them, and drop documents that would leak between splits."""
    paths = {name: locate(CORPORA[name].folder, CORPORA[name].remotes, data) for name in names}
    return drop_duplicates({name: read_corpus(name, path) for name, path in paths.items()})
