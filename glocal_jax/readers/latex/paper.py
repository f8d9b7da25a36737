"""A LaTeX paper's title, abstract and body, with the files that it includes from its own folder."""

import dataclasses
import functools
import re
from pathlib import Path

from glocal_jax.errors import InputError
from glocal_jax.readers.documents import Document
from glocal_jax.readers.latex.acronyms import with_acronyms
from glocal_jax.readers.latex.arguments import arguments, without_options
from glocal_jax.readers.latex.files import BEGIN, END, Joiner
from glocal_jax.readers.latex.macros import expanded
from glocal_jax.readers.latex.text import LatexText
from glocal_jax.readers.prose import tidied
from glocal_jax.readers.source import Source, opened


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
    return Joiner(source.path, Path(source.path).name, functools.partial(_beside, source))


def read(source: Source) -> Document:
    return paper(source.text(), joiner_for(source), source.path)
