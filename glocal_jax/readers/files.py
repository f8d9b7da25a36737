"""Find and read the documents in the files and folders that a user names."""

import dataclasses
import os
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePath

from glocal_jax.errors import InputError, Note
from glocal_jax.readers.documents import Document
from glocal_jax.readers.formats import Format, format_of
from glocal_jax.readers.limits import MAX_CHARACTERS, check_length, too_long
from glocal_jax.readers.source import Reading, Source, opened


@dataclasses.dataclass(frozen=True)
class Unread:
    """A file that is one document. It is read when needed, which may be in another process."""

    path: str
    format: Format
    how: Reading

    def read(self) -> Document | InputError:
        try:
            with opened(self.path, self.how) as source:
                return _whole(source, self.format)
        except InputError as error:
            return error


def _finished(document: Document, source: Source) -> Document:
    """Give a document its file's name, and a warning if characters of it were lost."""
    warnings = document.warnings
    if "\ufffd" in document.text and not warnings:  # a PDF has its own warning for these
        warnings = ("some of its characters are damaged, and are read as \ufffd",)
    return dataclasses.replace(document, source=source.path, warnings=warnings)


def _whole(source: Source, format_: Format) -> Document:
    document = format_.read(source)
    check_length(len(document.text), source.path)
    return _finished(document, source)


def _records(source: Source, format_: Format) -> Iterator[Document | InputError]:
    item = None
    for item in format_.read(source):
        if isinstance(item, InputError):
            yield item
        elif len(item.text) > MAX_CHARACTERS:
            yield too_long(f"{source.path}: document {item.id}")
        else:
            yield _finished(item, source)
    if item is None:
        yield Note(f"{source.path}: holds no documents")


def read_text(path: str, encoding: str | None = None) -> str:
    """Read a file as plain text, whatever it looks like."""
    with opened(path, Reading(encoding=encoding)) as source:
        return source.text()


def files_in(folder: str) -> list[str]:
    """List a folder's files at any depth, in name order, without the hidden ones."""
    found: list[str] = []
    seen = set()
    # A folder that cannot be listed counts as a file, so that reading it reports the cause.
    walk = os.walk(folder, onerror=lambda error: found.append(error.filename), followlinks=True)
    for parent, folders, names in walk:
        seen.add(os.path.realpath(parent))
        paths = {
            name: f"{parent.removesuffix('/')}/{name}"
            for name in folders + names
            if not name.startswith((".", "~$"))
        }
        folders[:] = [n for n in folders if n in paths and os.path.realpath(paths[n]) not in seen]
        found += [paths[name] for name in names if name in paths]
    if not found:
        raise InputError(f"{folder}: the folder holds no files")
    return sorted(found, key=lambda path: PurePath(path).parts)


def _in_file(path: str, how: Reading) -> Iterator[Document | Unread | InputError]:
    try:
        with opened(path, how) as source:
            format_ = format_of(source)
            if format_.records:
                yield from _records(source, format_)
            elif path != "-" and Path(path).is_file() and not path.startswith("/dev/"):
                yield Unread(path, format_, how)
            else:  # a pipe or a descriptor, which cannot be opened again
                yield _whole(source, format_)
    except InputError as error:
        yield error


def _in_folder(folder: str, how: Reading) -> Iterator[Document | Unread | InputError]:
    files = files_in(folder)
    parts: set[str] = set()
    if how.kind in (None, "latex"):
        for main in (file for file in files if file.endswith((".tex", ".ltx"))):
            from glocal_jax.readers.latex.paper import parts_of

            if own := parts_of(main, files, how):
                parts |= own
                count = f"{len(own):,} file{'s' * (len(own) != 1)}"
                yield Note(f"{main}: {count} of this paper will not be read separately")
    for file in files:
        if file not in parts:
            yield from _in_file(file, how)


def find_documents(paths: Iterable[str], how: Reading) -> Iterator[Document | Unread | InputError]:
    """Yield the documents of files, folders and "-", in order, and an error for each bad one."""
    for path in paths:
        is_folder = path != "-" and os.path.isdir(path)  # noqa: PTH112 (this one never raises)
        try:
            yield from _in_folder(path, how) if is_folder else _in_file(path, how)
        except InputError as error:
            yield error


def read_documents(
    paths: Iterable[str], how: Reading | None = None
) -> Iterator[Document | InputError]:
    """Do as `find_documents`, and read each file."""
    return (
        d.read() if isinstance(d, Unread) else d for d in find_documents(paths, how or Reading())
    )
