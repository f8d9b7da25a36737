"""Documents from the files that users name."""

import contextlib
import dataclasses
import gzip
import io
import os
import sys
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePath
from typing import Any

from glocal_jax.documents import Document
from glocal_jax.errors import InputError
from glocal_jax.readers import limits, records
from glocal_jax.readers.decoding import decode, decode_lines
from glocal_jax.readers.markup import html_text, markdown_text
from glocal_jax.readers.pdf import pdf_text

_SUFFIXES = {
    **dict.fromkeys((".md", ".markdown"), "markdown"),
    **dict.fromkeys((".html", ".htm", ".xhtml"), "html"),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "jsonl"),
    **dict.fromkeys((".csv", ".tsv"), "csv"),
    ".pdf": "pdf",
}


@dataclasses.dataclass(frozen=True)
class Reading:
    """How to read files."""

    kind: str | None = (
        None  # "text" or a value of _SUFFIXES; by default the file's name and first bytes decide
    )
    text_column: str = "text"  # of a table or a JSON object
    lines: bool = False  # whether each line of a text file is a document

    def kind_of(self, path: str) -> str:
        return self.kind or _SUFFIXES.get(PurePath(path.lower().removesuffix(".gz")).suffix, "text")


@dataclasses.dataclass(frozen=True)
class Unread:
    """A file that is one document. It is read when needed, which may be in another process."""

    path: str
    kind: str

    def read(self) -> Document | InputError:
        try:
            with _opened(self.path) as file:
                return Document(self.path, _whole_text(file, self.path, self.kind))
        except InputError as error:
            return error


@contextlib.contextmanager
def _opened(path: str) -> Iterator[Any]:
    """Open a file or "-", through gzip if it is compressed, with any fault as an InputError."""
    try:
        with contextlib.ExitStack() as stack:
            raw: Any = (
                sys.stdin.buffer if path == "-" else stack.enter_context(Path(path).open("rb"))
            )
            file = io.BufferedReader(raw, 1 << 16)
            stack.callback(file.detach)
            if file.peek(2).startswith(b"\x1f\x8b"):
                file = stack.enter_context(io.BufferedReader(gzip.GzipFile(fileobj=file), 1 << 16))
            yield file
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path}: the gzip file is damaged or cut short") from error
    except OSError as error:
        raise InputError(f"{path}: {(error.strerror or str(error)).lower()}") from error


def _whole_text(file: Any, path: str, kind: str) -> str:
    head = file.peek(1024)[:1024]
    is_pdf = b"%PDF-" in head if kind == "pdf" else head.startswith(b"%PDF-")
    compressed = isinstance(file.raw, gzip.GzipFile)
    limit = limits.MAX_PDF_BYTES if is_pdf and not compressed else limits.MAX_TEXT_BYTES
    data = bytearray()
    while len(data) <= limit and (block := file.read(1 << 20)):
        data += block
    if len(data) > limit:
        raise InputError(
            f"{path}: over the limit of {limit // 10**6:,} MB{' unpacked' * compressed}"
        )
    if is_pdf:
        return pdf_text(bytes(data), path)
    if kind == "pdf":
        raise InputError(f"{path}: not a PDF, despite its name")
    if kind == "html" or head.lstrip(b"\xef\xbb\xbf \r\n").lower().startswith(
        (b"<!doctype html", b"<html")
    ):
        text = html_text(bytes(data), path)
    else:
        text = decode(bytes(data), path)
    limits.check_length(len(text), path)
    return markdown_text(text) if kind == "markdown" else text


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
    kind = how.kind_of(path)
    if kind in ("jsonl", "csv") or (how.lines and kind in ("text", "markdown")):
        try:
            with _opened(path) as file:
                yield from _records(decode_lines(file, path), path, kind, how.text_column)
        except InputError as error:
            yield error
    else:
        yield Unread(path, kind).read() if path == "-" else Unread(path, kind)


def find_documents(paths: Iterable[str], how: Reading) -> Iterator[Document | Unread | InputError]:
    """Yield the documents of files, folders and "-", in order, and an error for each bad one."""
    for path in paths:
        is_folder = path != "-" and os.path.isdir(path)  # noqa: PTH112 (this one never raises)
        try:
            for file in files_in(path) if is_folder else [path]:
                yield from _in_file(file, how)
        except InputError as error:
            yield error


def _records(
    lines: Iterator[str], path: str, kind: str, column: str
) -> Iterator[Document | InputError]:
    if kind in ("text", "markdown"):
        return records.plain_lines(lines, path)
    return (records.json_lines if kind == "jsonl" else records.table_rows)(lines, path, column)


def read_documents(
    paths: Iterable[str], how: Reading | None = None
) -> Iterator[Document | InputError]:
    """Do as `find_documents`, and read each file."""
    return (
        d.read() if isinstance(d, Unread) else d for d in find_documents(paths, how or Reading())
    )
