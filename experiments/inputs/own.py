"""A user's own labelled files as a corpus."""

import dataclasses
import hashlib
import re
from pathlib import Path

from experiments.corpora.keyphrases import Splits, drop_duplicates, split_entries
from experiments.runner.execution import say
from glocal_jax.errors import InputError
from glocal_jax.models.training import read_strictly
from glocal_jax.readers.documents import Document
from glocal_jax.storage.digests import content_digest, digest

# As in train, train.jsonl, train.2.jsonl and train-00001-of-00004.jsonl.
_SPLIT = r"(train|validation|test|val|valid|dev)([-_ ]?\d[^.]*)?(\..*)?"


def labelled_documents(*paths: str | Path) -> list[Document]:
    """Read what `glocal train` reads. One bad document is an error: figures would hide its loss."""
    return [document for path in paths for document in read_strictly(str(path), say)]


def _by_split(path: str) -> dict[str | None, list[Path]]:
    """Group a folder's entries by the split that they are named after, if any."""
    groups: dict[str | None, list[Path]] = {}
    for entry in sorted(Path(path).glob("[!.]*")):
        match = re.fullmatch(_SPLIT, entry.name.lower())
        groups.setdefault(match[1] if match else None, []).append(entry)
    return groups


def given_splits(path: str) -> dict[str, list[Path]]:
    """Find the files or folders of each split, if a folder has both train and test."""
    groups = _by_split(path)
    if not {"train", "test"} <= groups.keys():
        if groups.keys() - {None}:
            say(f"{path}: has not both train and test, so all of it is split anew")
        return {}
    if misnamed := [groups[name][0] for name in ("val", "valid", "dev") if name in groups]:
        raise InputError(f"{path}: name {misnamed[0].name} validation, so that it is used as that")
    for entry in groups.get(None, []):
        say(f"{entry}: left out, since it is named after no split")
    return {split: groups[split] for split in Splits._fields if split in groups}


def own_digest(path: str | Path) -> str | None:
    """Digest labelled files, and which of them make up which split."""
    groups = _by_split(str(path))
    layout = {split: [entry.name for entry in groups[split]] for split in groups if split}
    return digest(content_digest(path), layout) if layout else content_digest(path)


def own_splits(path: str) -> Splits:
    """Keep given splits. Else test on a fifth and validate on a fifth of the rest, by the text."""
    sources: dict = given_splits(path) or {None: [path]}
    entries = [
        (split, dataclasses.replace(document, id=f"{split} {_text_digest(document)}"))
        for split, parts in sources.items()
        for document in labelled_documents(*parts)
    ]
    splits = drop_duplicates({path: split_entries(entries, len(entries) // 5)})[path]
    if empty := [name for name, split in splits._asdict().items() if not split]:
        raise InputError(f"{path}: has too few different documents to leave any for {empty[0]}")
    return splits


def _text_digest(document: Document) -> str:
    return hashlib.sha256(document.text.encode("utf-8", "surrogatepass")).hexdigest()
