"""Documents from the files that users name."""

import json
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from glocal_jax.errors import InputError
from glocal_jax.text.decoding import decode, decode_lines
from glocal_jax.text.documents import Document

_JSON_LINES = (".jsonl", ".ndjson")


def read_documents(paths: Iterable[str]) -> Iterator[Document | InputError]:
    """Yield the documents of files, folders and "-", in order, and an error for each bad one.

    A text file is one document, whose id is its path. A JSON Lines file has one on each line.
    """
    for path in paths:
        try:
            if path == "-":
                yield Document(path, decode(sys.stdin.buffer.read(), "standard input"))
            elif path and Path(path).is_dir():
                yield from read_documents(_files_in(path))
            elif path.lower().endswith(_JSON_LINES):
                yield from _read_json_lines(path)
            else:
                yield Document(path, decode(Path(path).read_bytes(), path))
        except OSError as error:
            yield InputError(f"{path}: {(error.strerror or str(error)).lower()}")
        except InputError as error:
            yield error


def _files_in(folder: str) -> list[str]:
    """List a folder's files at any depth, in name order, without the hidden ones."""
    root = Path(folder)
    found = [
        path.relative_to(root)
        for path in sorted(root.rglob("*"))
        if path.is_file() or not path.exists()  # a broken link is reported when it is read
    ]
    names = [p.as_posix() for p in found if not any(part.startswith(".") for part in p.parts)]
    if not names:
        raise InputError(f"{folder}: the folder holds no files")
    return [f"{folder.removesuffix('/')}/{name}" for name in names]


def _read_json_lines(path: str) -> Iterator[Document | InputError]:
    with Path(path).open("rb") as file:
        for number, line in enumerate(decode_lines(file, path), 1):
            if not line.strip():
                continue
            try:
                yield _parse_record(line, default_id=f"{path}:{number}")
            except ValueError as error:
                yield InputError(f"{path}, line {number}: {error}")


def _parse_record(line: str, default_id: str) -> Document:
    try:
        record = json.loads(line, strict=False)
    except json.JSONDecodeError as error:
        raise ValueError(f"not JSON: {error.msg} (column {error.colno})") from error
    except RecursionError as error:
        raise ValueError("the JSON is nested too deeply") from error
    if not isinstance(record, dict) or not isinstance(record.get("text"), str):
        raise ValueError('expected an object with a string under "text"')
    id_ = default_id if record.get("id") is None else record["id"]
    if not isinstance(id_, str | int):
        raise ValueError('"id" must be a string or a whole number')
    return Document(id_, record["text"])
