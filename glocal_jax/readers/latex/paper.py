"""Read a LaTeX paper with the files that it includes, from a folder or from a tar archive."""

import dataclasses
import functools
import io
import os
import posixpath
import re
import tarfile
from collections.abc import Callable
from pathlib import Path, PurePath

from glocal_jax.errors import InputError
from glocal_jax.readers import limits
from glocal_jax.readers.decoding import decode
from glocal_jax.readers.documents import Document
from glocal_jax.readers.latex.macros import (
    BEGIN,
    END,
    arguments,
    expanded,
    with_acronyms,
    without_options,
)
from glocal_jax.readers.latex.text import LatexText
from glocal_jax.readers.limits import check_length
from glocal_jax.readers.prose import tidied
from glocal_jax.readers.source import Reading, Source, opened

_UNREAD = re.compile(
    r"""
      (?P<kept>\\[\\%])
    | \\(?:url|href)\{[^{}\n]*+\}
    | %[^\n]*+(?:\n[ \t]*+(?=\S))?
    | \\(?:verb|lstinline)\*?(?P<bound>[^\w\s{\[]).*?(?:(?P=bound)|\n)
    | \\iffalse\b.*?(?:\\(?:fi|else)\b|\Z)
    | \\begin\{(?P<code>[vV]erbatim\*?|lstlisting|minted|comment|filecontents\*?|CCSXML)\}
      .*?(?:\\end\{(?P=code)\}|\Z)
    """,
    re.VERBOSE | re.DOTALL,
)
_NAME = r"[^{}\n\0]{0,200}"
_INCLUDES = re.compile(
    rf"""
      \\(?:input|include|subfile|subfileinclude|includestandalone)
      (?:\s*\{{(?P<name>{_NAME})\}} | \ (?P<bare>[\w./-]{{1,200}}))
    | \\(?P<sub>sub)?(?:import|inputfrom|includefrom)\*?
      \s*\{{(?P<folder>{_NAME})\}}\s*\{{(?P<imported>{_NAME})\}}
    """,
    re.VERBOSE,
)
_COME_WITH_TEX = re.compile(r"glyphtounicode|epsf|psfig|xy|xypic|pdfcolor|.*\.(?:def|sty|cfg)")
_DEEPEST = 20  # of files within files


def without_comments(latex: str) -> str:
    """Drop comments, verbatim code and URLs."""
    return _UNREAD.sub(lambda found: found["kept"] or "", re.sub(r"\r\n?", "\n", latex))


class Joiner:
    """Puts the files that a paper includes in their places. Each is read only once.

    `load` takes a path from the main file's folder, and gives its text or None.
    """

    def __init__(self, name: str, main: str, load: Callable[[str], str | None]) -> None:
        self._name, self._load = name, load
        self._length = 0
        self.included = {main}
        self.missing: list[str] = []

    def joined(self, latex: str, folder: str = "", depth: int = 0) -> str:
        """Give the source with its included files, which are sought in `folder` first."""
        self._length += len(latex)
        check_length(self._length, self._name)
        latex = without_comments(latex)
        if depth and BEGIN in latex:  # a part that can be typeset alone
            latex = latex.partition(BEGIN)[2].partition(END)[0]
        return _INCLUDES.sub(lambda command: self._part(command, folder, depth + 1), latex)

    def _part(self, command: re.Match[str], folder: str, depth: int) -> str:
        name = (command["name"] or command["bare"] or command["imported"] or "").strip(' "')
        if command["folder"] is not None:
            folder = posixpath.join(folder if command["sub"] else "", command["folder"].strip())
        if "subfile" in command[0]:
            folder, name = posixpath.split(posixpath.join(folder, name))
        stems = (posixpath.join(folder, name), name)
        for path in (posixpath.normpath(stem + end) for stem in stems for end in (".tex", "")):
            if path in self.included:
                return " "
            if depth <= _DEEPEST and (latex := self._load(path)) is not None:
                self.included.add(path)
                return self.joined(latex, folder, depth)
        if not _COME_WITH_TEX.fullmatch(name.removesuffix(".tex")):
            self.missing.append(stems[0])
        return " "


def _fields(latex: str, convert: LatexText) -> dict[str, str]:
    fields = {}
    for name in ("title", "date", "doi", "keywords"):
        if command := re.search(rf"\\(?:icml|acm)?{name}(?![a-z])\*?", latex, re.IGNORECASE):
            (_, value), _ = arguments(latex, command.end(), "[{")
            fields[name] = " ".join(convert(value or "").split())
    return fields


def paper(main: str, joiner: Joiner, name: str) -> Document:
    """Make a document of a main file's text."""
    latex = without_options(with_acronyms(expanded(joiner.joined(main), name), name))
    preamble, begins, body = latex.partition(BEGIN)
    convert = LatexText(name)
    front = convert.front_matter(preamble) if begins else ""
    prose = tidied(front + convert(body.partition(END)[0] if begins else latex))
    missing = ", ".join(dict.fromkeys(joiner.missing))
    not_found = f"it includes files that are not within its folder, and are left out: {missing}"
    if begins and not prose:
        raise InputError(f"{name}: holds no prose" + (f"; {not_found}" if missing else ""))
    warnings = (not_found,) if missing else ()
    return Document(name, prose + "\n", fields=_fields(latex, convert), warnings=warnings)


def _beside(source: Source, relative: str) -> str | None:
    """Read a file in or under the main file's folder. A link that leads out of it is not one."""
    folder = Path(source.path).absolute().parent.resolve()
    if source.path == "-" or not (folder / relative).is_file():
        return None
    if not (folder / relative).resolve().is_relative_to(folder):
        return None
    with opened(str(folder / relative), dataclasses.replace(source.how, kind="text")) as part:
        return part.text()


def joiner_for(source: Source) -> Joiner:
    """Make a joiner that loads from the main file's folder."""
    return Joiner(source.path, Path(source.path).name, functools.partial(_beside, source))


def read(source: Source) -> Document:
    """Read a paper from its main file."""
    return paper(source.text(), joiner_for(source), source.path)


_CLASS = re.compile(r"\\document(?:class|style)\s*(?:\[[^\]]*\]\s*)?\{(?!standalone|subfiles)")
_MOST_MAINS = 20  # files that are tried as the main one


def is_main(latex: str) -> bool:
    """Tell a paper from a chapter or a figure, which may have a class of its own too."""
    latex = without_comments(latex)
    return bool(_CLASS.search(latex)) and (BEGIN in latex or "\\input" in latex)


def _members(source: Source) -> dict[str, bytes]:
    """Give the archive's files by path. Links are not followed."""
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


def read_archive(source: Source) -> Document:
    """Read the paper in a tar archive, as arXiv gives it. Nothing is written to disk."""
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


_BY_PRODUCTS = (".sty", ".cls", ".clo", ".bst", ".bbl", ".blg", ".aux", ".toc", ".fls")
_NAMES_FILES = re.compile(
    r"\\(?:includegraphics\*?|bibliography|addbibresource)\s*(?:\[[^\]]{0,400}\])?\{([^{}]+)\}"
)


def parts_of(main: str, files: list[str], how: Reading) -> set[str]:
    """Pick the files that a main file includes, its figures, its bibliography and its styles."""
    try:
        with opened(main, how) as source:
            text, joiner = source.text(), joiner_for(source)
        if not is_main(text):
            return set()
        lists = _NAMES_FILES.findall(joiner.joined(text))
    except InputError:  # reading the paper will report it
        return set()
    named = {PurePath(name.strip()).name for listed in lists for name in listed.split(",")}
    folder = PurePath(main).parent
    included = {os.path.normpath(folder / name) for name in joiner.included}

    def belongs(path: PurePath) -> bool:
        is_asset = path.suffix.lower() in (".pdf", ".png", ".jpg", ".jpeg", ".eps", ".bib")
        return (
            os.path.normpath(path) in included
            or path.suffix in _BY_PRODUCTS
            or (is_asset and bool(named & {path.name, path.stem}))
            or path.name == "00README.json"
        )

    under = (file for file in files if file != main and PurePath(file).is_relative_to(folder))
    return {file for file in under if belongs(PurePath(file))}
