"""A Word document's headings, paragraphs and tables, with its tracked changes accepted.

The XML is read directly: python-docx leaves out tracked insertions and content controls, and
unpacks every picture.
"""

import io
import itertools
import lzma
import zipfile
import zlib
from collections.abc import Iterator

from glocal_jax.errors import InputError
from glocal_jax.readers import limits
from glocal_jax.readers.prose import Prose
from glocal_jax.readers.source import Source
from glocal_jax.readers.xml import Element, parse_xml, tag_of, text_of

_DAMAGE = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError, ValueError)
_CHARACTERS = {"tab": " ", "noBreakHyphen": "-", "br": "\n", "cr": "\n", "p": "\n\n"}
# Deleted text, formulas, styling, and a text box's second copy for old programs.
_SKIPPED = {"del", "moveFrom", "oMathPara", "pPr", "rPr", "Fallback"}


def _part(archive: zipfile.ZipFile, name: str, path: str) -> Element:
    limit = limits.MAX_TEXT_BYTES
    limits.check_size(archive.getinfo(name).file_size, limit, path, unpacked=True)
    with archive.open(name) as file:
        return parse_xml(file.read(limit), path)


def _document(source: Source) -> Element:
    data, path = source.data(limits.MAX_BINARY_BYTES), source.path
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(
            f"{path}: locked with a password, or an old .doc; save it as a plain .docx"
        )
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            names = [n for n in archive.namelist() if n.startswith("word/document") and ".xml" in n]
            if names:
                return _part(archive, min(names), path)
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(f"{path}: not a Word document, or a damaged one") from error
    raise InputError(f"{path}: a ZIP archive that is no Word document")


def _pieces(element: Element, raised: bool = False) -> Iterator[tuple[bool, str]]:
    """Yield the text in order, each piece with whether it is raised."""
    tag = tag_of(element)
    if tag == "t":
        yield raised, text_of(element).replace("\n", " ")
        return
    if tag in _SKIPPED:
        return
    if tag == "r":
        if any(not {"0", "false"} & set(v.values()) for v in element.iterfind("{*}rPr/{*}vanish")):
            return
        raised = any("superscript" in v.values() for v in element.iterfind("{*}rPr/{*}vertAlign"))
    if tag == "txbxContent":
        yield False, "\n\n"
    for child in element:
        yield from _pieces(child, raised)
    if tag in _CHARACTERS:
        yield False, _CHARACTERS[tag]


def read(source: Source) -> str:
    prose = Prose()
    for raised, run in itertools.groupby(_pieces(_document(source)), lambda piece: piece[0]):
        text = "".join(piece for _, piece in run)
        if raised:
            prose.add_raised(text)
            continue
        for number, line in enumerate(text.split("\n")):
            if number:
                prose.end_line()
            prose.add(line)
    return prose.text() + "\n"
