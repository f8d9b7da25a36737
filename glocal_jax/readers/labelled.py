"""Read a user's labelled documents: records with keyphrases, or files beside key files."""

import dataclasses
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path, PurePath

from glocal_jax.errors import InputError, Note
from glocal_jax.readers.documents import Document
from glocal_jax.readers.files import Unread, files_in, find_documents, read_documents, read_text
from glocal_jax.readers.records import Reference
from glocal_jax.readers.source import Reading

_KEY_SUFFIXES = (".key", ".keys", ".key.gz", ".keys.gz")
# What data sets and operating systems keep beside the texts.
_ABOUT = re.compile(r"lan|language|readme|licen[cs]e|copying|notes?|desktop|thumbs", re.IGNORECASE)


def _name(path: str) -> str:
    return PurePath(path.removesuffix(".gz")).stem


def _with_keys(file: Unread, keys: list[str]) -> Document | InputError:
    """Label a file by the key file of its name: the one beside it, or else the only one."""
    keys = [key for key in keys if PurePath(key).parent == PurePath(file.path).parent] or keys
    if len(keys) != 1:
        return InputError(
            f"{file.path}: {'several files' if keys else 'no file'} named {_name(file.path)}.key"
        )
    if isinstance(document := file.read(), InputError):
        return document
    try:
        listed = read_text(keys[0], file.how.encoding)
    except InputError as error:
        return error
    return dataclasses.replace(document, phrases=tuple(re.split(r"[;\r\n]", listed)))


def _in_folder(folder: str, how: Reading) -> Iterator[Document | InputError]:
    keys: dict[str, list[str]] = {}
    files: list[str] = []
    for path in files_in(folder):
        is_key = path.lower().endswith(_KEY_SUFFIXES)
        (keys.setdefault(_name(path), []) if is_key else files).append(path)
    labelled = {PurePath(path).parent for path in files if _name(path) in keys}
    bare_top = {PurePath(folder)} - labelled if labelled else set()
    for item in find_documents(files, how):
        if not isinstance(item, Unread):
            yield item
            continue
        name, above_texts = _name(item.path), PurePath(item.path).parent in bare_top
        if name not in keys and (above_texts or _ABOUT.fullmatch(name)):
            yield Note(f"{item.path}: has no key file, and is left out")
        else:
            yield _with_keys(item, keys.get(name, []))


def read_labelled(data: str, how: Reading) -> Iterator[Document | InputError]:
    """Yield documents with their phrases, and an error for each that is bad or has no labels."""
    bare = 0
    n_warned: Counter[str] = Counter()
    for item in _in_folder(data, how) if Path(data).is_dir() else read_documents([data], how):
        if isinstance(item, Document):
            new = [warning for warning in item.warnings if warning not in n_warned]
            yield from (Note(f"{item.id}: warning: {warning}") for warning in new)
            n_warned.update(item.warnings)
        if isinstance(item, InputError) or item.phrases is not None:
            yield item
        elif isinstance(item, Reference):
            bare += 1
        else:
            yield InputError(f'{data}: document {item.id} has no "keyphrases" list of strings')
    for warning, count in n_warned.items():
        if count > 1:
            yield Note(f"{data}: warning: for {count:,} documents in all: {warning}")
    if bare:
        yield Note(f"{data}: records with no keywords are left out: {bare:,}")
