"""A web page's title and article, or all its text if it has no article."""

import re
import warnings

import lxml.html
from lxml import etree

from glocal_jax.readers.documents import Document
from glocal_jax.readers.fields import first_filled
from glocal_jax.readers.marks import is_mark, raised_after
from glocal_jax.readers.markup.html_text import repaired, visible_text
from glocal_jax.readers.prose import Prose
from glocal_jax.readers.source import Source

with warnings.catch_warnings():
    warnings.filterwarnings("ignore", "SOCKS support")  # for downloads, which we never make
    import trafilatura
    from trafilatura.settings import Document as Found

_LEAST_ARTICLE = 250  # characters
_LEAST_SHARE = 0.6  # of a plain page's text
_OF_A_SITE = re.compile(r"<(script|article|main|aside)\b", re.IGNORECASE)
_BLOCKS = ("p", "head", "item", "cell", "row", "quote", "list", "table", "div")  # of trafilatura's
# Furniture that holds most of a page's prose has lost its end tag.
_LEFT_OPEN = "(//nav|//aside|//footer|//header|//button|//label|//figure)[.//p][position()<20]"
_LISTS_IN_TABLES = "//table//*[self::ul|self::ol|self::li|self::dl|self::dt|self::dd]"
_META = {  # the names of a page's <meta> elements for each field, best first
    "title": ("citation_title", "dc.title"),
    "doi": ("citation_doi", "prism.doi"),
    "date": ("citation_publication_date", "citation_date", "dc.date", "article:published_time"),
    "journal": ("citation_journal_title",),
    "authors": ("citation_author", "dc.creator", "author"),
}
_NOTICE = re.compile(r"cookie|consent|gdpr", re.IGNORECASE)


def _tree(page: str) -> lxml.html.HtmlElement | None:
    """Parse a page, and drop what is never its article. Give None if the parser gave up."""
    parser = lxml.html.HTMLParser(encoding="utf-8", huge_tree=True)
    root = etree.fromstring(page.encode(errors="replace") or b" ", parser)
    if root is None or any("depth" in error.message for error in parser.error_log):
        return None
    for element in root.xpath(_LEFT_OPEN):
        if 10 * sum(len(p.text_content()) for p in element.iter("p")) > 7 * len(
            root.text_content()
        ):
            element.tag = "div"
    for element in root.xpath("//body//*[@id or @class or self::nav]"):
        names = f"{element.get('id')} {element.get('class')}"
        if element.tag == "nav" or (_NOTICE.search(names) and len(element.text_content()) < 1000):
            element.drop_tree()
    for raised in list(root.iter("sup")):
        previous = raised.getprevious()
        before = raised.getparent().text if previous is None else previous.tail or previous.text
        if is_mark(before or "", raised.text_content()):
            raised.drop_tree()
        elif raised.text:
            raised.text = raised_after(before or "", raised.text)
    for element in root.xpath(_LISTS_IN_TABLES):  # trafilatura would drop them
        element.tag = "div"
    return root


def _title(root: lxml.html.HtmlElement) -> str:
    """Give the heading that the page's title holds, since the title adds the site's name."""
    title = " ".join((root.findtext(".//title") or "").split())
    headings = [" ".join(h.text_content().split()) for h in root.xpath("(//h1|//h2)[position()<9]")]
    within = [h for h in headings if 3 * len(h) > len(title) and h.lower() in title.lower()]
    return max(within, key=len, default=title or "".join(headings[:1]))


def _article(root: lxml.html.HtmlElement) -> str:
    found = trafilatura.bare_extraction(root, include_comments=False)
    if not isinstance(found, Found):
        return ""
    prose = Prose()
    for event, element in etree.iterwalk(found.body, ("start", "end")):
        if element.tag in _BLOCKS or (element.tag == "code" and element.getparent() is found.body):
            prose.end_paragraph()
        elif element.tag == "lb" and event == "start":
            prose.end_line()
        prose.add(element.text if event == "start" else element.tail)
    return prose.text()


def _fields(root: lxml.html.HtmlElement) -> dict[str, str]:
    meta: dict[str, list[str]] = {}
    for element in root.iterfind(".//meta[@content]"):
        name = element.get("name") or element.get("property") or ""
        meta.setdefault(name.lower(), []).append(" ".join(element.get("content").split()))
    fields = {
        field: first_filled(meta, names).replace("\n", "; ") for field, names in _META.items()
    }
    return fields | {"title": fields["title"] or _title(root)}


def _text(page: str, root: lxml.html.HtmlElement) -> str:
    title, article = _title(root), _article(root)
    if len(article) < _LEAST_ARTICLE or not _OF_A_SITE.search(page):
        whole = visible_text(page)
        if len(article) < max(_LEAST_ARTICLE, _LEAST_SHARE * len(whole)):
            return whole
    has_title = not title or title in article[: len(title) + 300].split("\n")
    return article if has_title else f"{title}\n\n{article}"


def read(source: Source) -> Document:
    page = source.markup()
    if (root := _tree(repaired(page))) is None:
        return Document(source.path, visible_text(page) + "\n")
    fields = _fields(root)
    return Document(source.path, _text(page, root) + "\n", fields=fields)
