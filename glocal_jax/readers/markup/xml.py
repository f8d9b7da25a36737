"""Parse XML without its entities, its DTD or the network."""

from collections.abc import Iterator
from html.entities import html5
from typing import IO, Any, TypeAlias

from lxml import etree

from glocal_jax.errors import InputError
from glocal_jax.readers import limits
from glocal_jax.readers.prose import raised_after
from glocal_jax.readers.source import Source

Element: TypeAlias = Any  # lxml has no public name for the class

_SAFE = {
    "resolve_entities": False,
    "load_dtd": False,
    "no_network": True,
    "remove_comments": True,
    "remove_pis": True,
}


def _damaged(name: str, error: etree.XMLSyntaxError) -> InputError:
    return InputError(f"{name}: the XML is damaged: {' '.join(error.msg.split())}")


def _n_element(data: bytes) -> int:
    """Count the elements, before they take any memory."""
    return data.count(b"<") - data.count(b"</")


def parse_xml(content: str | bytes, name: str) -> Element:
    """Parse XML whole. If it is a string, the encoding that it declares is ignored."""
    parser = etree.XMLParser(encoding="utf-8" if isinstance(content, str) else None, **_SAFE)
    data = content.strip().encode(errors="replace") if isinstance(content, str) else content
    limits.check_elements(_n_element(data), name)
    try:
        return etree.fromstring(data, parser)
    except etree.XMLSyntaxError as error:
        raise _damaged(name, error) from error


def stream_records(source: Source, *tags: str) -> Iterator[Element]:
    """Yield each element with one of these tags, and then forget it. The limits hold for each."""
    parser = etree.XMLPullParser(tag=[f"{{*}}{tag}" for tag in tags], encoding="utf-8", **_SAFE)
    n_byte = n_element = 0  # since the last record
    try:
        for number, block in enumerate(source.markup_blocks()):
            data = (block if number else block.lstrip()).encode(errors="replace")
            n_byte += len(data)
            n_element += _n_element(data)
            limits.check_size(n_byte, limits.MAX_TEXT_BYTES, source.path, source.is_compressed)
            limits.check_elements(n_element, source.path)
            try:
                parser.feed(data)
            finally:  # the records before a fault are whole
                for _, record in parser.read_events():
                    yield record
                    _forget(record)
                    n_byte = n_element = 0
        parser.close()
    except etree.XMLSyntaxError as error:
        raise _damaged(source.path, error) from error


def stream_elements(file: IO[bytes], tag: str, name: str) -> Iterator[Element]:
    """Yield each element with this tag from a file of a known size, and then forget it."""
    try:
        with file:
            for _, element in etree.iterparse(file, tag=f"{{*}}{tag}", huge_tree=True, **_SAFE):
                yield element
                _forget(element)
    except etree.XMLSyntaxError as error:
        raise _damaged(name, error) from error


def _forget(record: Element) -> None:
    record.clear(keep_tail=True)
    while record.getprevious() is not None and record.getparent() is not None:
        del record.getparent()[0]


def tag_of(element: Element) -> str:
    """Give the tag without its namespace. An entity has none."""
    return element.tag.rpartition("}")[2] if isinstance(element.tag, str) else ""


def attribute(element: Element, name: str) -> str:
    """Give an attribute, in whichever namespace this version of the format has it."""
    return next((value for key, value in element.items() if key.rpartition("}")[2] == name), "")


def is_raised(element: Element) -> bool:
    """Know a superscript as PubMed, JATS, EndNote and TEI write it."""
    style = element.get("face") or element.get("rend") or ""
    return tag_of(element) == "sup" or "superscript" in style or style == "sup"


def content_of(element: Element) -> Iterator[str | Element]:
    """Yield text and child elements in order. Of entities only HTML's, as &nbsp;, are read."""
    yield element.text or ""
    for child in element:
        yield child if tag_of(child) else html5.get(child.text.lstrip("&"), " ")
        yield child.tail or ""


def text_of(element: Element) -> str:
    """Give all the text within an element."""
    text = ""
    for part in content_of(element):
        if isinstance(part, str):
            text += part
        else:
            text += raised_after(text, text_of(part)) if is_raised(part) else text_of(part)
    return text


def texts_at(element: Element, path: str) -> list[str]:
    """Give the text of each element at a path, on one line."""
    return [" ".join(text_of(found).split()) for found in element.iterfind(path)]


def first_at(element: Element, *paths: str) -> str:
    """Give the first text that any of these paths has."""
    return next((text for path in paths for text in texts_at(element, path) if text), "")
