"""What every stored folder has: a versioned JSON header, and a write that is whole or absent."""

import contextlib
import json
import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Set
from pathlib import Path
from typing import Any

from glocal_jax.errors import InputError

HEADER = "glocal.json"


@contextlib.contextmanager
def new_folder(folder: str | Path) -> Iterator[Path]:
    """Give a draft that becomes `folder` if all goes well. An existing one is never replaced."""
    folder = Path(folder).resolve()
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder}: already exists; choose another folder or remove it")
    folder.parent.mkdir(parents=True, exist_ok=True)
    staging = Path(tempfile.mkdtemp(prefix=f".{folder.name}.", dir=folder.parent))
    try:
        draft = staging / "draft"
        draft.mkdir()
        yield draft
        for path in draft.rglob("*"):
            if path.is_file():
                with path.open("r+b") as file:
                    os.fsync(file.fileno())
        draft.replace(folder)
    except OSError as error:  # name the user's folder, not the draft
        raise OSError(error.errno, error.strerror or str(error), str(folder)) from error
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def write_header(folder: Path, header: Mapping[str, Any]) -> None:
    (folder / HEADER).write_text(json.dumps(header, indent=1) + "\n", encoding="utf-8")


def read_header(folder: str | Path, what: str, newest: int, fields: Set[str]) -> dict[str, Any]:
    """Read the header of a saved `what`, if its format is at most `newest` and it has `fields`."""
    path = Path(folder, HEADER)
    if not path.is_file():
        raise InputError(f"{folder}: not a saved {what}: it has no {HEADER}")
    try:
        header = json.loads(path.read_bytes())
        newer = header["format"] > newest
        if not newer and not fields <= header.keys():
            raise ValueError("a field is missing")
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path}: damaged: {error}") from error
    if newer:
        raise InputError(
            f"{folder}: saved in format {header['format']}, and this version reads up to {newest}; "
            "upgrade glocal_jax"
        )
    return header


@contextlib.contextmanager
def as_damage(folder: str | Path) -> Iterator[None]:
    """Report settings or arrays that do not fit together as damage to their folder."""
    try:
        yield
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"{folder}: damaged: {error}") from error
