"""A user's own labelled files as a corpus."""

import dataclasses
import hashlib
from pathlib import Path

from experiments.runner.execution import say
from glocal_jax.corpora.keyphrases import Splits, drop_duplicates, split_entries
from glocal_jax.documents import Document
from glocal_jax.errors import InputError
from glocal_jax.recipes import read_strictly


def labelled_documents(path: str | Path) -> list[Document]:
    """Read what `glocal train` reads. One bad document is an error: figures would hide its loss."""
    return list(read_strictly(str(path), say))


def given_splits(path: str) -> dict[str, Path]:
    """Find a folder's files or folders named train, validation and test, if it has a test."""
    entries = sorted(Path(path).iterdir()) if Path(path).is_dir() else []
    named = {entry.name.partition(".")[0].lower(): entry for entry in entries}
    if not {"train", "test"} <= named.keys():
        return {}
    if others := [e.name for name, e in named.items() if name in ("val", "valid", "dev")]:
        raise InputError(f"{path}: name {others[0]} validation, so that it is used as that")
    return {split: named[split] for split in Splits._fields if split in named}


def own_splits(path: str) -> Splits:
    """Keep given splits. Else test on a fifth and validate on a fifth of the rest, by the text."""
    sources: dict = given_splits(path) or {None: path}
    entries = [
        (split, dataclasses.replace(document, id=f"{split} {_text_digest(document)}"))
        for split, source in sources.items()
        for document in labelled_documents(source)
    ]
    splits = drop_duplicates({path: split_entries(entries, len(entries) // 5)})[path]
    if empty := [name for name, split in splits._asdict().items() if not split]:
        raise InputError(f"{path}: has too few different documents to leave any for {empty[0]}")
    return splits


def _text_digest(document: Document) -> str:
    return hashlib.sha256(document.text.encode("utf-8", "surrogatepass")).hexdigest()
