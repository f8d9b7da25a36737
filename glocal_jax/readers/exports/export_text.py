"""Clean an export's title or abstract of the markup and the notices that publishers leave in."""

import html
import re

from glocal_jax.readers.prose import raised_after, tidied

_ENTITY = re.compile(r"&(?:#\d{1,7}|#[xX][0-9a-fA-F]{1,6}|[a-zA-Z][a-zA-Z0-9]{1,30});")
_BLOCKS = "p|br|hr|div|h[1-6]|title|sec|section|para|abstract|abstracttext|list|list-item|li|ul|ol"
_INLINE = (
    "a|b|i|u|em|strong|sub|sup|inf|italic|bold|underline|sc|scp|span|font|small|tt|code|img|uri"
    "|monospace|roman|sans-serif|emphasis|subscript|superscript|named-content|styled-content|label"
    "|ext-link|xref|inline-formula|inline-graphic|formula|alternatives|math|mrow|m[ino]|msu[bp]"
)
# Only a known name with proper attributes is a tag, so that "a<b and c>d" and "<LOD" stay.
_ATTRIBUTES = r"""(?:\s+[\w:-]+\s*=\s*(?:"[^"<>]*"|'[^'<>]*'|[^\s<>"']+))*+\s*/?>"""
_PREFIX = r"(?:[a-z][a-z0-9]{0,9}:)"
_BLOCK_TAG = re.compile(rf"</?{_PREFIX}?(?:{_BLOCKS}){_ATTRIBUTES}", re.IGNORECASE)
_OTHER_TAG = re.compile(
    rf"</?(?:{_PREFIX}[a-z][\w-]*+|{_INLINE}){_ATTRIBUTES}|<!\[CDATA\[|\]\]>", re.IGNORECASE
)
_TEX_SOURCE = re.compile(
    rf"<({_PREFIX}?(?:tex-math|tex|annotation))\b[^<>]*+>(?:<!\[CDATA\[)?([^<]*+)</\1>"
)
_RAISED = re.compile(rf"<{_PREFIX}?sup(?:erscript)?>([^<>]*+)", re.IGNORECASE)
_HEADING = re.compile(r"\A(?:abstract|summary)[.:]?\n\n", re.IGNORECASE)

_YEAR = r"(?:19|20)\d\d\b"
_PUBLISHERS = r"Elsevier|Oxford|(?:John\ )?Wiley|Springer|BMJ|Wolters|IOP|Informa|Taylor\ &"
_OWNER_SIGNS = f"Ltd|Inc|IEEE|Author|rights|{_PUBLISHERS}"
_SENTENCE_START = r"""(?:\A|(?<=[.!?\])"\u201d\n])\s*)"""
_NOTICE = re.compile(
    rf"""
      \s*\[(?:ABSTRACT\ FROM\ (?:AUTHOR|PUBLISHER)S?|PUBLICATION\ ABSTRACT|Copyright\ )
    | \s*\((?i:psyc(?:info|articles|books)\ database\ record)
    | \s*(?:(?:Crown\ )?Copyright:?\ ?)?Â?[©Ⓒⓒ]\ ?{_YEAR}(?=.{{0,60}}?(?:{_OWNER_SIGNS}))
    | {_SENTENCE_START}(?:
        (?:(?:Crown\ )?Copyright:?\ ?)?Â?[©Ⓒⓒ]  # Â is left by a vendor's wrong decoding
      | {_YEAR}(?=\ [A-Z][^\n]{{1,40}}?(?:Ltd|Inc|B\.V)\.\ All\ rights)  # the sign was lost
      | Copyright\ (?:is\ )?held\ by\ the\ (?:owner/)?author\(s\)
      | (?:(?:Crown\ )?Copyright:?\ (?:\([cC]\)\ ?)?|\([cC]\)\ ?){_YEAR}(?=[,.]|\ ?[A-Z]|\ by\ |\Z)
      | (?:Copyright\ )?\([cC]\)\ The\ Author | Copyright\ \([cC]\)
      | Copyright\ of\ [^\n]{{1,200}}?\ is\ the\ property\ of\ [^\n]{{1,200}}?\ may\ not\ be\ copied
      | This\ (?:article|work)\ is\ protected\ by\ copyright\. | All\ [rR]ights\ [rR]eserved\b
      | Published\ by\ (?:{_PUBLISHERS})
      | Published\ {_YEAR}\.\ This\ article
      | This\ is\ an\ [oO]pen[ -][aA]ccess\ article\ (?:distributed\ )?under
    )""",
    re.VERBOSE,
)
_LONGEST_NOTICE = 900  # characters
# A notice with the abstract after it runs over the owner's name, to a company's form or a stop.
_NAME = (
    r"(?:[ ,]++(?:[A-Z(&][^\s,.]*?|[A-Z]\.|\d{4}|and|of|the|for|by|on|behalf|part|et|al|authors?"
    r"|under|exclusive|licen[cs]e|to|trading|as|und|de))"
)
_NAME_END = r"(?:[ ,]++(?:Ltd|Inc|LLC|GmbH|B\.V|IEEE)\.?(?!,)|\.(?=\s|[A-Z][a-z]|\Z))"
_WHOLE_SENTENCE = r"\.?(?<=\.)(?=\s*[A-Z])(?! The Author)"  # the notice has ended already
_JOURNAL = rf"(?:{_NAME}{{1,12}}? published by{_NAME}{{1,25}}?\.(?=\s*[A-Z]))?"  # as Wiley adds
# Scopus runs these on into the abstract, with no stop.
_RUN_ON = rf"(?: ?{_YEAR})?,? (?:The Authors?|The Author\(s\)|Taylor & Francis)(?= (?!Group)[A-Z])"
_OWNER = re.compile(rf"{_WHOLE_SENTENCE}|{_RUN_ON}|\.?{_NAME}{{1,25}}?{_NAME_END}{_JOURNAL}|")


def _formula(source: re.Match[str]) -> str:
    """Keep a formula that reads as a word, as $k$ does."""
    plain = re.sub(r"[\s$_{}]|\]\]>", "", source[2])
    return plain if plain.isalnum() and "annotation" not in source[1] else " "


def without_markup(field: str) -> str:
    """Give plain text. Some vendors escape their tags, or escape twice."""
    for _ in range(2):
        field = _ENTITY.sub(lambda entity: html.unescape(entity[0]), field)
    field = " ".join(field.replace("\0", " ").split())
    if "<" not in field:
        return field
    field = _TEX_SOURCE.sub(_formula, field)
    field = _RAISED.sub(lambda tag: raised_after(tag.string[tag.start() - 1], tag[1]), " " + field)
    return tidied(_OTHER_TAG.sub("", _BLOCK_TAG.sub("\n\n", field)))


def one_line(field: str) -> str:
    """Give a title or a keyword as one line of plain text."""
    return " ".join(without_markup(field).split())


def plain_abstract(field: str) -> str:
    """Give an abstract without markup, its heading, or a copyright notice before or after it."""
    abstract = _HEADING.sub("", without_markup(field))
    for _ in range(5):  # one notice may have several sentences
        notice = _NOTICE.match(abstract)
        if not notice or not (owner := _OWNER.match(abstract, notice.end())):
            break
        abstract = abstract[owner.end() :].lstrip()
    closing = _NOTICE.search(abstract, max(len(abstract) - _LONGEST_NOTICE, 1))
    return abstract[: closing.start()].rstrip() if closing else abstract
