"""TEI, as GROBID writes a paper: the title, abstract and body, without the references."""

from glocal_jax.errors import InputError
from glocal_jax.readers.documents import Document
from glocal_jax.readers.markup.xml import Element, first_at, parse_xml, tag_of, texts_at
from glocal_jax.readers.markup.xml_prose import Schema
from glocal_jax.readers.source import Source

_TITLE = "{*}teiHeader/{*}fileDesc/{*}titleStmt/{*}title"
_PROFILE = "{*}teiHeader/{*}profileDesc/"
_PAPER = "{*}teiHeader/{*}fileDesc/{*}sourceDesc/{*}biblStruct/"  # its own entry, not one it cites
_PARTS = (_TITLE, _PROFILE + "{*}abstract", "{*}text/{*}body")
_BLOCKS = "p head div item figure figDesc formula l lg ab sp"
_SKIPPED = "listBibl biblStruct note table label formula graphic fw del"


def _cites(element: Element) -> bool:
    return tag_of(element) == "ref" and element.get("type") in ("bibr", "foot")


_TEI = Schema(frozenset(_BLOCKS.split()), frozenset(_SKIPPED.split()), _cites)


def read(source: Source) -> Document:
    root = parse_xml(source.markup(), source.path)
    if tag_of(root) != "TEI":
        raise InputError(f"{source.path}: the XML is not one TEI document")
    dates = root.iterfind("{*}teiHeader/{*}fileDesc//{*}date")
    names = root.iterfind(_PAPER + "{*}analytic/{*}author/{*}persName")
    fields = {
        "title": first_at(root, _TITLE),
        "date": " ".join(date.get("when") or date.text or "" for date in dates),
        "doi": first_at(root, _PAPER + "/{*}idno[@type='DOI']"),
        "journal": first_at(root, _PAPER + "{*}monogr/{*}title"),
        "authors": "; ".join(" ".join(texts_at(name, "*")) for name in names),
        "keywords": "; ".join(texts_at(root, _PROFILE + "{*}textClass/{*}keywords/{*}term")),
    }
    parts = (part for path in _PARTS for part in root.iterfind(path))
    return Document(source.path, _TEI.text(parts), fields=fields)
