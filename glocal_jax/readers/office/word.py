"""Read a Word document's headings, paragraphs and tables, with its tracked changes accepted.

The XML is read directly: python-docx leaves out tracked insertions and content controls, and
unpacks every picture.
"""

import email
import itertools
import posixpath
import re
import zipfile
from collections.abc import Callable, Iterator
from typing import NamedTuple

from glocal_jax.errors import InputError
from glocal_jax.readers import limits
from glocal_jax.readers.decoding import decode
from glocal_jax.readers.documents import Document
from glocal_jax.readers.markup.html import visible_text
from glocal_jax.readers.markup.xml import Element, attribute, first_at, parse_xml, tag_of, text_of
from glocal_jax.readers.office.zipped import OLD_OFFICE, opened_zip, unpacked_part
from glocal_jax.readers.prose import Prose
from glocal_jax.readers.source import Source
from glocal_jax.readers.symbol_font import in_font

_CHARACTERS = {"tab": " ", "ptab": " ", "noBreakHyphen": "-", "br": "\n", "cr": "\n"}
# Deleted text, formulas, styling, reading aids, and a text box's second copy for old programs.
_SKIPPED = {"del", "moveFrom", "oMathPara", "pPr", "rPr", "rt", "Fallback"}
_PARAGRAPH = "\n\n"


class _Piece(NamedTuple):
    text: str
    raised: bool = False


def _is_on(switch: Element | None) -> bool:
    return switch is not None and attribute(switch, "val") not in ("0", "false", "off")


def _symbol(element: Element) -> str:
    code = attribute(element, "char")
    if not re.fullmatch(r"[0-9a-fA-F]{1,4}", code):
        return " "
    shown = in_font(chr(int(code, 16)), attribute(element, "font"))
    return shown if shown.isprintable() else " "


def _is_unseen(element: Element, tag: str) -> bool:
    """Know hidden text, and a form's prompt such as "Click here to enter text"."""
    if tag == "sdt":
        return _is_on(element.find("{*}sdtPr/{*}showingPlcHdr"))
    return tag in _SKIPPED


def _of_run(run: Element, embedded: Callable[[Element], str]) -> Iterator[_Piece]:
    style = {tag_of(setting): setting for setting in run.iterfind("{*}rPr/*")}
    is_prompt = "rStyle" in style and attribute(style["rStyle"], "val") == "PlaceholderText"
    if is_prompt or _is_on(style.get("vanish")):
        return
    raised = "vertAlign" in style and attribute(style["vertAlign"], "val") == "superscript"
    font = attribute(style["rFonts"], "ascii") if "rFonts" in style else ""
    for child in run:
        tag = tag_of(child)
        if tag == "t":
            yield _Piece(in_font(text_of(child).replace("\n", " "), font), raised)
        elif tag == "sym":
            yield _Piece(_symbol(child), raised)
        elif tag in _CHARACTERS:
            yield _Piece(_CHARACTERS[tag])
        else:
            yield from _pieces(child, embedded)


def _runs_on(paragraph: Element) -> bool:
    """Say whether a paragraph continues in the next, because its closing mark was deleted."""
    mark = paragraph.find("{*}pPr/{*}rPr")
    return mark is not None and any(tag_of(change) in ("del", "moveFrom") for change in mark)


def _pieces(element: Element, embedded: Callable[[Element], str]) -> Iterator[_Piece]:
    tag = tag_of(element)
    if tag == "r":
        yield from _of_run(element, embedded)
    elif tag == "altChunk":
        yield _Piece(_PARAGRAPH + embedded(element) + _PARAGRAPH)
    elif not _is_unseen(element, tag):
        if tag == "txbxContent":
            yield _Piece(_PARAGRAPH)
        for child in element:
            yield from _pieces(child, embedded)
        if tag == "tc" or (tag == "p" and not _runs_on(element)):
            yield _Piece(_PARAGRAPH)


def word_text(root: Element, embedded: Callable[[Element], str] = lambda _: "") -> str:
    """Give an element's prose. `embedded` gives that of a file which an altChunk puts in."""
    prose = Prose()
    for raised, pieces in itertools.groupby(_pieces(root, embedded), lambda piece: piece.raised):
        text = "".join(piece.text for piece in pieces)
        if raised:
            prose.add_raised(text)
            continue
        for number, line in enumerate(text.split("\n")):
            if number:
                prose.end_line()
            prose.add(line)
    return prose.text()


_DEEPEST = 5  # of documents within documents


class _WordFile:
    """Reads one file and those that it embeds, which share one limit of size."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.n_byte = 0
        self.warnings: list[str] = []

    def read(self, data: bytes, depth: int = 0) -> Document:
        with opened_zip(data, self.path, "a Word document") as archive:
            names = [n for n in archive.namelist() if n.startswith("word/document") and ".xml" in n]
            if not names:
                raise InputError(f"{self.path}: a ZIP archive that is no Word document")
            root = self._xml(archive, min(names))
            links = self._xml(archive, f"word/_rels/{posixpath.basename(min(names))}.rels")
            targets = {link.get("Id"): link.get("Target", "") for link in links}

            def embedded(chunk: Element) -> str:
                target = posixpath.join("/word", targets.get(attribute(chunk, "id"), "?"))
                return self._embedded(archive, posixpath.normpath(target).lstrip("/"), depth)

            text = word_text(root, embedded)
            properties = self._xml(archive, "docProps/core.xml")
        title = (
            _styled(root, "title") or first_at(properties, "{*}title") or _styled(root, "heading1")
        )
        fields = {"title": title, "authors": first_at(properties, "{*}creator")}
        return Document(self.path, text + "\n", fields=fields, warnings=tuple(self.warnings))

    def _part(self, archive: zipfile.ZipFile, name: str) -> bytes:
        self.n_byte += archive.getinfo(name).file_size
        limits.check_size(self.n_byte, limits.MAX_TEXT_BYTES, self.path, unpacked=True)
        return unpacked_part(archive, name, self.path, limits.MAX_TEXT_BYTES)

    def _xml(self, archive: zipfile.ZipFile, name: str) -> Element:
        data = self._part(archive, name) if name in archive.namelist() else b"<absent/>"
        return parse_xml(data, self.path)

    def _embedded(self, archive: zipfile.ZipFile, name: str, depth: int) -> str:
        """Read a page, a text or another document that a program has put into the file."""
        data = self._part(archive, name) if name in archive.namelist() else b""
        suffix = posixpath.splitext(name)[1].lower()
        if data.startswith(b"PK") and depth < _DEEPEST:
            return self.read(data, depth + 1).text
        if suffix in (".mht", ".mhtml") or data.lstrip().startswith(b"MIME-Version"):
            parts = email.message_from_bytes(data).walk()
            pages = (p.get_payload(decode=True) for p in parts if p.get_content_subtype() == "html")
            data, suffix = next((page for page in pages if isinstance(page, bytes)), b""), ".html"
        if data and suffix in (".htm", ".html", ".xhtml", ".dat") and b"\\rtf" not in data[:9]:
            return visible_text(decode(data, self.path))
        if data and suffix == ".txt":
            return decode(data, self.path)
        self.warnings.append(f"its part {name} is not read; save the file again in Word")
        return ""


def _styled(root: Element, style: str) -> str:
    """Give the first paragraph in a style."""
    for setting in root.iter("{*}pStyle"):
        if attribute(setting, "val").lower() == style:
            paragraph = next(setting.iterancestors("{*}p"), setting)
            return " ".join(word_text(paragraph).split())
    return ""


def read(source: Source) -> Document:
    data = source.data(limits.MAX_BINARY_BYTES)
    if data.startswith(OLD_OFFICE):
        raise InputError(
            f"{source.path}: locked with a password, or an old .doc; save it as a plain .docx"
        )
    return _WordFile(source.path).read(data)
