"""Parse XML without its entities, its DTD or the network."""

from collections.abc import Iterator
from html.entities import html5
from typing import Any, TypeAlias

from lxml import etree

from glocal_jax.errors import InputError

Element: TypeAlias = Any  # lxml has no public name for the class


def parse_xml(content: str | bytes, name: str) -> Element:
    """A string has been decoded already, so the encoding that it declares is ignored."""
    parser = etree.XMLParser(
        encoding="utf-8" if isinstance(content, str) else None,
        resolve_entities=False,
        load_dtd=False,
        no_network=True,
        remove_comments=True,
        remove_pis=True,
    )
    data = content.strip().encode(errors="replace") if isinstance(content, str) else content
    try:
        return etree.fromstring(data, parser)
    except etree.XMLSyntaxError as error:
        raise InputError(f"{name}: the XML is damaged: {' '.join(error.msg.split())}") from error


def tag_of(element: Element) -> str:
    """Give the tag without its namespace. An entity has none."""
    return element.tag.rpartition("}")[2] if isinstance(element.tag, str) else ""


def content_of(element: Element) -> Iterator[str | Element]:
    """Yield text and child elements in order. Of entities only HTML's, as &nbsp;, are read."""
    yield element.text or ""
    for child in element:
        yield child if tag_of(child) else html5.get(child.text.lstrip("&"), " ")
        yield child.tail or ""


def text_of(element: Element) -> str:
    return "".join(part if isinstance(part, str) else text_of(part) for part in content_of(element))
