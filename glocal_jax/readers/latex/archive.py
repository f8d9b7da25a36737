"""A paper's LaTeX files in a tar archive, as arXiv gives them. Nothing is written to disk."""

import dataclasses
import io
import posixpath
import re
import tarfile

from glocal_jax.errors import InputError
from glocal_jax.readers import limits
from glocal_jax.readers.decoding import decode
from glocal_jax.readers.documents import Document
from glocal_jax.readers.latex.files import BEGIN, Joiner, without_comments
from glocal_jax.readers.latex.paper import paper
from glocal_jax.readers.source import Source

_CLASS = re.compile(r"\\document(?:class|style)\s*(?:\[[^\]]*\]\s*)?\{(?!standalone|subfiles)")
_MOST_MAINS = 20  # files that are tried as the main one


def is_main(latex: str) -> bool:
    """Tell a paper from a chapter or a figure, which may have a class of its own too."""
    latex = without_comments(latex)
    return bool(_CLASS.search(latex)) and (BEGIN in latex or "\\input" in latex)


def _members(source: Source) -> dict[str, bytes]:
    """Links are not followed, and a sparse file counts in full."""
    data = source.data(limits.MAX_TEXT_BYTES)
    members, size = {}, 0
    try:
        with tarfile.open(fileobj=io.BytesIO(data), mode="r:") as archive:
            for member in archive:
                size += member.size
                limits.check_size(size, limits.MAX_TEXT_BYTES, source.path, unpacked=True)
                if member.isfile() and (file := archive.extractfile(member)):
                    members[posixpath.normpath(member.name)] = file.read()
    except (tarfile.TarError, ValueError) as error:
        raise InputError(f"{source.path}: not a tar archive, or a damaged one") from error
    return members


def read(source: Source) -> Document:
    members = _members(source)

    def text_at(path: str) -> str | None:
        if path not in members:
            return None
        return decode(members[path], f"{source.path}: {path}", source.how.encoding)

    def joiner(main: str) -> Joiner:
        folder, name = posixpath.split(main)
        return Joiner(
            source.path,
            name,
            lambda part: text_at(posixpath.normpath(posixpath.join(folder, part))),
        )

    mains = [
        path
        for path, data in members.items()
        if path.lower().endswith((".tex", ".ltx")) and is_main(data.decode("latin_1"))
    ]
    if not mains:
        raise InputError(f"{source.path}: the archive holds no LaTeX paper; unpack it first")
    longest = max(
        mains[:_MOST_MAINS], key=lambda main: len(joiner(main).joined(text_at(main) or ""))
    )
    document = paper(text_at(longest) or "", joiner(longest), source.path)
    if others := [main for main in mains if main != longest]:
        left_out = (
            f"of its papers only the longest, {longest}, is read, not {', '.join(others[:5])}"
        )
        return dataclasses.replace(document, warnings=(*document.warnings, left_out))
    return document
