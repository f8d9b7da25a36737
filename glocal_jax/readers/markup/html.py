"""Read a web page: its title and article, or all the text that a browser shows."""

import re
import warnings
from collections.abc import Mapping

import lxml.html
from lxml import etree

from glocal_jax.readers.documents import Document
from glocal_jax.readers.fields import first_filled
from glocal_jax.readers.prose import Prose, is_mark, raised_after
from glocal_jax.readers.source import Source

_SKIPPED = {"noscript", "template", "nav", "footer", "select", "iframe"}
_INLINE = {
    *("a", "abbr", "b", "bdi", "cite", "code", "del", "dfn", "em", "font", "i", "ins", "kbd"),
    *("acronym", "big", "data", "nobr", "samp", "strike", "var"),
    *("mark", "o:p", "q", "s", "small", "span", "strong", "sub", "sup", "time", "tt", "u", "wbr"),
}
_ORDINARY = "p|div|h[1-6]|[uod]l|li|table|blockquote|pre|span|br|b|i|em|strong|img"
_REPAIRS = re.compile(
    rf"""
      <(?P<raw>script|style)\b.*?(?:</(?P=raw)[^>]*+>?|\Z) | <!--.*?(?:--!?>|\Z)
    # As in a browser, a drawing or formula that is left open ends at the first ordinary element.
    | <(?P<foreign>svg|math)(?=[\s>/])
      (?: [^<>]*+(?<=/)> | .*?(?:</(?P=foreign)\s*>|\Z|(?=<(?:{_ORDINARY})[\s>/])) )
    | </(?:body|html)\s*> | \0               # libxml2 drops whatever follows the body
    | <(?=[a-z](?:[^<>=]++|=(?!\s*["']))*+(?:<|\Z))  # "if a<b then" opens no tag
    """,
    re.VERBOSE | re.DOTALL | re.IGNORECASE,
)


def repaired(page: str) -> str:
    """Drop scripts, comments, drawings and formulas, and mend what would cost the page its text."""
    return _REPAIRS.sub(lambda found: "&lt;" if found[0] == "<" else "", page)


class _Target:
    """Takes the parser's events, so that no tree limits how deeply elements may nest."""

    def __init__(self) -> None:
        self.prose, self.hidden, self.after_link = Prose(), 0, False
        self.raised: list[str] | None = None

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        if self.hidden or tag in _SKIPPED or "hidden" in attributes:
            self.hidden += 1
        elif tag == "br":
            self.prose.end_line()
        elif tag not in _INLINE:
            self._lower()
            self.prose.end_paragraph()
        elif tag == "sup":
            self._lower()
            self.raised = []
        elif tag == "a" and self.after_link:
            self.data(" ")  # a style sheet sets such links apart

    def end(self, tag: str) -> None:
        if self.hidden:
            self.hidden -= 1
        elif tag == "sup":
            self._lower()
        elif tag not in _INLINE and tag != "br":
            self.prose.end_paragraph()
        self.after_link = tag == "a"

    def data(self, text: str) -> None:
        self.after_link = False
        if not self.hidden:
            (self.prose.add if self.raised is None else self.raised.append)(text)

    def _lower(self) -> None:
        if self.raised:
            self.prose.add_raised("".join(self.raised))
        self.raised = None

    def close(self) -> str:
        return self.prose.text()


def visible_text(page: str) -> str:
    parser = etree.HTMLParser(target=_Target(), encoding="utf-8", huge_tree=True)
    return etree.fromstring(repaired(page).encode(errors="replace") or b" ", parser)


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
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "SOCKS support")  # for downloads, which we never make
        import trafilatura
        from trafilatura.settings import Document as Found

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
