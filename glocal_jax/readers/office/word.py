"""A Word document's headings, paragraphs and tables.

The XML is read directly: python-docx leaves out tracked insertions and content controls, and
unpacks every picture.
"""

import email
import posixpath
import zipfile

from glocal_jax.errors import InputError
from glocal_jax.readers import limits
from glocal_jax.readers.decoding import decode
from glocal_jax.readers.documents import Document
from glocal_jax.readers.markup.html_text import visible_text
from glocal_jax.readers.markup.xml import Element, first_at, parse_xml
from glocal_jax.readers.office.word_text import attribute, word_text
from glocal_jax.readers.office.zipped import OLD_OFFICE, opened_zip, unpacked_part
from glocal_jax.readers.source import Source

_DEEPEST = 5  # of documents within documents


class _WordFile:
    """One file, and those that it embeds. Together they have the limit of one."""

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
        """Programs that write Word files often put in a page, a text or another document."""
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
