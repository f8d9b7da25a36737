"""The table of formats, and the choice of one for a file. The docs and `--input` list it."""

import dataclasses
import pkgutil
import re
from collections.abc import Callable
from pathlib import PurePath
from typing import Any

from glocal_jax.readers.source import Source


@dataclasses.dataclass(frozen=True)
class Format:
    """A format and its reader, which takes a `Source`.

    The reader returns one document. If `records` is true, it yields documents and errors instead.
    """

    reader: str  # "module:function" in this package, imported when such a file is met
    about: str
    suffixes: str = ""
    opening: str = ""  # a pattern for the file's start, which wins over any suffix
    records: bool = False

    @property
    def read(self) -> Callable[[Source], Any]:
        return pkgutil.resolve_name(f"{__package__}.{self.reader}")


_END = r"(?>\r\n|\r|\n)"  # atomic, or each CRLF is also tried as two ends, which doubles the time
# What vendors put above the first record: comments, and a few short lines with no markup.
_BLANK = rf"(?:[ \t]*+(?:%[^\r\n]*+)?{_END})*+"
_NOTE = rf"(?:[^\r\n`<\\{{]{{1,200}}+{_END}{_BLANK})"
_PREAMBLE = rf"{_BLANK}{_NOTE}{{0,20}}?"
_XML = r"(?>\s+|<\?.*?\?>|<!--.*?-->|<!DOCTYPE[^\[>]*(?:\[.*?\]\s*)?>)*+<"

FORMATS = {
    "text": Format("plain:read", "plain text; with `--lines`, a document a line"),
    "markdown": Format(
        "markup.markdown:read", "CommonMark, R Markdown and Quarto", ".md .markdown .rmd .qmd"
    ),
    "pdf": Format("pdf.document:read", "PDF with text", ".pdf", "%PDF-"),
    "html": Format(
        "markup.html:read",
        "a web page",
        ".html .htm .xhtml",
        rf"(?i:\s*<!doctype html|{_XML}html\b)",
    ),
    "docx": Format("office.word:read", "Word", ".docx .docm", r"PK\x03\x04.*word/"),
    "excel": Format(
        "office.spreadsheet:read",
        "a workbook's visible sheets",
        ".xlsx .xlsm .xlsb .xls .ods",
        r"PK\x03\x04.*(?:xl/work|opendocument\.spreadsheet)",
        records=True,
    ),
    "arxiv": Format(
        "latex.paper:read_archive",
        "one paper's LaTeX archive",
        ".tar .tgz",
        r"[^\r\n]{1,100}?[0-7 ]{36}[^\r\n]{1,120}?ustar",
    ),
    "latex": Format(
        "latex.paper:read",
        "a LaTeX paper",
        ".tex .ltx",
        rf"{_BLANK}\s*\\documentclass",
    ),
    "jats": Format(
        "markup.articles:read_jats",
        "a JATS article",
        ".nxml .xml",
        rf"{_XML}article\b.*<front\b",
    ),
    "tei": Format("markup.articles:read_tei", "GROBID's TEI", ".tei", rf"{_XML}TEI\b"),
    "pmc": Format(
        "markup.articles:read_jats_set",
        "PubMed Central's article sets",
        opening=rf"{_XML}pmc-articleset\b",
        records=True,
    ),
    "ris": Format(
        "exports.tagged:read_ris",
        "RIS",
        ".ris",
        rf"{_PREAMBLE}(?:[A-Z][A-Z0-9]  - .*?{_END})?TY\s\s?- \w* *{_END}",
        records=True,
    ),
    "pubmed": Format(
        "exports.tagged:read_pubmed",
        "PubMed's MEDLINE format",
        ".nbib .medline",
        rf"{_PREAMBLE}PMID- +\d",
        records=True,
    ),
    "pubmed-xml": Format(
        "exports.xml_exports:read_pubmed",
        "PubMed's XML",
        opening=rf"{_XML}PubmedArticle",
        records=True,
    ),
    "wos": Format(
        "exports.tagged:read_web_of_science",
        "Web of Science's plain text",
        ".ciw .isi",
        rf"\s*FN [^\r\n]*{_END}+VR |{_PREAMBLE}(?:null)?PT [A-Z] *{_END}+[A-Z][A-Z0-9] ",
        records=True,
    ),
    "endnote": Format(
        "exports.tagged:read_endnote",
        "EndNote's tagged format",
        ".enw",
        r"\s*%0 [A-Z]",
        records=True,
    ),
    "endnote-xml": Format(
        "exports.xml_exports:read_endnote",
        "EndNote's XML",
        opening=rf"{_XML}xml>\s*<records\b",
        records=True,
    ),
    "refworks": Format(
        "exports.tagged:read_refworks",
        "RefWorks' tagged format",
        opening=rf"{_PREAMBLE}RT [A-Z][a-z, A-Z]*{_END}+[A-Z][A-Z0-9] ",
        records=True,
    ),
    "bibtex": Format(
        "exports.bibtex:read",
        "BibTeX and BibLaTeX",
        ".bib .bibtex",
        rf"{_BLANK}{_NOTE}{{0,3}}?\s*@\w+\s*\{{[^,{{}}\r\n]*,\s*[\w-]+\s*=",
        records=True,
    ),
    "x": Format(
        "social.x_archive:read",
        "X's `tweets.js` or `note-tweet.js`, without retweets",
        opening=r"\s*(?:window\.YTD|Grailbird\.data)\.",
        records=True,
    ),
    "mastodon": Format(
        "social.mastodon:read",
        "Mastodon's `outbox.json`, without boosts",
        opening=r'\s*\{.*"orderedItems"\s*:\s*\[',
        records=True,
    ),
    "jsonl": Format(
        "tables.json_records:read",
        "JSON Lines or a JSON list",
        ".jsonl .ndjson .json",
        records=True,
    ),
    "csv": Format(
        "tables.delimited:read",
        "a table",
        ".csv .tsv .tab",
        r'PT\t[A-Z\d\t]*\bTI\t|"?(?:Authors|PMID)"?[,;\t][^\r\n]*\bTitle"?[,;\t]',
        records=True,
    ),
}
_LINES = Format("plain:read_lines", "", records=True)


def _rivals(named: str, given: bool) -> list[str]:
    """Give the kinds that a file's start may show it to be, whatever it is called."""
    if named == "pdf":  # a log-in page that was saved for the paper is an error, not a document
        return []
    if given:
        return ["pdf", "html"] if named in ("text", "markdown", "html") else []
    return [kind for kind, row in FORMATS.items() if row.opening]


def format_of(source: Source) -> Format:
    """Choose by `--input`, by how the file starts, and by its name."""
    how, opening = source.how, source.opening()
    suffix = PurePath(source.path.lower().removesuffix(".gz")).suffix
    by_suffix = (kind for kind, row in FORMATS.items() if suffix in row.suffixes.split())
    named = how.kind or next(by_suffix, "text")
    rivals = (FORMATS[kind] for kind in _rivals(named, given=bool(how.kind)))
    found = next((r for r in rivals if re.match(r.opening, opening, re.DOTALL)), FORMATS[named])
    if found is FORMATS["html"] and named in ("excel", "csv"):  # as web applications export tables
        return FORMATS["excel"]
    by_line = how.lines and named in ("text", "markdown") and not found.records
    return _LINES if by_line else found


def as_markdown() -> str:
    """Give the docs' table."""
    rows = ["| Kind | Reads | Suffixes |", "| --- | --- | --- |"]
    for kind, row in FORMATS.items():
        suffixes = f"`{row.suffixes}`" if row.suffixes else ""
        rows.append(f"| `{kind}` | {row.about} | {suffixes} |")
    return "\n".join(rows)
