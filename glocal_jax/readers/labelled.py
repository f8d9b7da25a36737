"""A user's own labelled documents: records with "keyphrases", or text files beside key files."""

import dataclasses
import re
from collections.abc import Iterator
from pathlib import Path, PurePath

from glocal_jax.documents import Document
from glocal_jax.errors import InputError
from glocal_jax.readers.files import Reading, Unread, files_in, read_documents

_KEY_SUFFIXES = (".key", ".keys", ".key.gz", ".keys.gz")


def _name(path: str) -> str:
    return PurePath(path.removesuffix(".gz")).stem


def _with_keys(path: str, keys: list[str], how: Reading) -> Document | InputError:
    """Label a file by the key file of its name: the one beside it, or else the only one."""
    keys = [key for key in keys if PurePath(key).parent == PurePath(path).parent] or keys
    if len(keys) != 1:
        return InputError(
            f"{path}: {'several files' if keys else 'no file'} named {_name(path)}.key"
        )
    document, listed = Unread(path, how.kind_of(path)).read(), Unread(keys[0], "text").read()
    if isinstance(document, InputError):
        return document
    if isinstance(listed, InputError):
        return listed
    return dataclasses.replace(document, phrases=tuple(re.split(r"[;\r\n]", listed.text)))


def _unchecked(data: str, how: Reading) -> Iterator[Document | InputError]:
    files = files_in(data) if Path(data).is_dir() else [data]
    keys: dict[str, list[str]] = {}
    for path in files:
        if path.lower().endswith(_KEY_SUFFIXES):
            keys.setdefault(_name(path), []).append(path)
    for path in files:
        if how.kind_of(path) in ("jsonl", "csv") or path == data:
            yield from read_documents([path], how)
        elif not path.lower().endswith(_KEY_SUFFIXES):
            yield _with_keys(path, keys.get(_name(path), []), how)


def read_labelled(data: str, how: Reading) -> Iterator[Document | InputError]:
    """Yield documents with their gold, and an error for each one that is bad or has no labels."""
    for document in _unchecked(data, how):
        if isinstance(document, InputError):
            yield document
        elif document.phrases is None:
            yield InputError(f'{data}: document {document.id} has no "keyphrases" list of strings')
        else:
            yield document
