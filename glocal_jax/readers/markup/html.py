"""Read a web page: its title and article, or all the text that a browser shows.

trafilatura finds the article by the names of ids and classes, and so drops a section that is
called "Related work". What the page itself declares as its content is therefore put back, and any
other prose that is left out gets a warning, unless it is a link, a form or a reader's comment.
"""

import dataclasses
import difflib
import itertools
import re
import warnings
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping

import lxml.html
from lxml import etree
from lxml.html import HtmlElement

from glocal_jax.errors import InputError
from glocal_jax.readers import limits
from glocal_jax.readers.documents import Document
from glocal_jax.readers.fields import first_filled
from glocal_jax.readers.prose import Prose, is_mark, is_prose, raised_after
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
_COMMENTS = {"comments", "comment-list", "commentlist", "comments-area", "disqus_thread"}
_HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")
_MAIN = "self::main or self::article or @role='main'"
# Programs that make a page of a manuscript, and name themselves in it.
_TYPESETTERS = re.compile(r"docutils|sphinx|pandoc|quarto|bookdown", re.IGNORECASE)
_OUTERMOST_MAINS = f"//*[{_MAIN}][not(ancestor::*[{_MAIN}])]"
_CONTROLS = {"head", "button", "dialog", "label"}
_FURNITURE_ROLES = {"navigation", "banner", "contentinfo", "complementary", "dialog", "search"}
_UNSEEN = re.compile(r"display:\s*none|visibility:\s*hidden")


def repaired(page: str) -> str:
    """Drop scripts, comments, drawings and formulas, and mend what would cost the page its text."""
    return _REPAIRS.sub(lambda found: "&lt;" if found[0] == "<" else "", page)


class _Target:
    """Gathers text from the parser's events, so that no tree limits how deeply elements nest."""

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
    """Give the text that a browser shows of some HTML, without navigation and footers."""
    parser = etree.HTMLParser(target=_Target(), encoding="utf-8", huge_tree=True)
    return etree.fromstring(repaired(page).encode(errors="replace") or b" ", parser)


def _shown(element: HtmlElement, skips: Callable[[HtmlElement], bool] = lambda _: False) -> str:
    """Do as `visible_text` for an element, without those within it that `skips` picks."""
    target = _Target()
    for event, inner in etree.iterwalk(element, ("start", "end")):
        if event == "start":
            target.start(inner.tag, {"hidden": ""} if skips(inner) else inner.attrib)
        else:
            target.end(inner.tag)
        if text := inner.text if event == "start" else inner is not element and inner.tail:
            target.data(text)
    return target.close()


def _parsed(page: str) -> HtmlElement | None:
    """Parse a page. Give None if it is empty, or nested so deeply that the parser gave up."""
    parser = lxml.html.HTMLParser(
        encoding="utf-8", huge_tree=True, remove_comments=True, remove_pis=True
    )
    root = etree.fromstring(repaired(page).encode(errors="replace") or b" ", parser)
    return None if any("depth" in error.message for error in parser.error_log) else root


def _span(cell: HtmlElement, name: str) -> int:
    written = cell.get(name, "").strip()
    return max(int(written), 1) if written.isdecimal() and len(written) < 6 else 1


def _cells(table: HtmlElement, name: str) -> list[list[str]]:
    """Lay a table out as a spreadsheet program does: a merged cell's text is in its first place."""
    rows: list[list[str]] = []
    covered: dict[int, int] = {}  # for each column, the last row that a merged cell takes
    n_cell = 0
    own = (row for row in table.iter("tr") if next(row.iterancestors("table")) is table)
    for number, row in enumerate(own):
        cells: list[str] = []
        for cell in row.iterchildren("td", "th"):
            while covered.get(len(cells), -1) >= number:
                cells.append("")
            columns = range(len(cells), len(cells) + min(_span(cell, "colspan"), 1000))
            covered.update(dict.fromkeys(columns, number + _span(cell, "rowspan") - 1))
            cells += [_shown(cell), *[""] * (len(columns) - 1)]
        if (n_cell := n_cell + len(cells)) > limits.MAX_CELLS:
            raise InputError(f"{name}: over the limit of {limits.MAX_CELLS:,} cells")
        rows.append(cells)
    width = max(map(len, rows[:100]), default=0)
    return [cells + [""] * (width - len(cells)) for cells in rows]


def tables_in(page: str, name: str) -> list[list[list[str]]]:
    """Give the texts of each table's cells, row by row."""
    root = _parsed(page)
    return [] if root is None else [_cells(table, name) for table in root.xpath("//table[.//tr]")]


def _letters(text: str) -> str:
    return "".join(filter(str.isalpha, text.lower()))


def _opens_as_section(element: HtmlElement) -> bool:
    """Say whether an element starts with a heading, and is marked or named as its section."""
    heading = next((child for child in element if len(child) or (child.text or "").strip()), None)
    if heading is not None and heading.tag == "header":
        heading = next(heading.iterchildren(*_HEADINGS), None)
    if heading is None or heading.tag not in _HEADINGS:
        return False
    if element.tag == "section" or "section" in element.get("class", "").split():
        return True
    return _letters(element.get("id", "")) == _letters(heading.text_content()) != ""


def _sections(root: HtmlElement) -> list[HtmlElement]:
    """Find the sections of a text: nested ones, and those with paragraphs in a row or an article.

    A site's boxes, such as its readers' comments, stand alone or have their text deeper down.
    """
    headed = dict.fromkeys(filter(_opens_as_section, root.iter("section", "div")))
    n_within = Counter(section.getparent() for section in headed)

    def is_of_text(section: HtmlElement) -> bool:
        parent = section.getparent()
        paragraphs = (_shown(p) for p in section.iterchildren("p", "ul", "blockquote"))
        is_nested = parent in headed or section in n_within
        has_company = n_within[parent] > 1 or parent.tag in ("article", "main")
        return is_nested or (has_company and any(map(is_prose, paragraphs)))

    return list(filter(is_of_text, headed))


def _declared_content(root: HtmlElement) -> list[HtmlElement]:
    """Find the elements that a page declares as its text, and remove the ids that would mislead."""
    is_typeset = _TYPESETTERS.search(" ".join(root.xpath("//meta[@name='generator']/@content")))
    found = (root.xpath(_OUTERMOST_MAINS) or [root]) if is_typeset else _sections(root)
    among = set(found)
    outermost = [element for element in found if among.isdisjoint(element.iterancestors())]
    inner = (element for outer in outermost for element in outer.iter())
    for element in itertools.chain(inner, root.iter(*_HEADINGS)):
        element.attrib.pop("id", None)
    return outermost


def _is_furniture(element: HtmlElement) -> bool:
    """Say whether the page itself sets an element apart from its text."""
    return (
        element.tag in _CONTROLS
        or element.get("role") in _FURNITURE_ROLES
        or "headerlink" in element.get("class", "")  # the ¶ after a heading of Sphinx's
        or bool(_UNSEEN.search(element.get("style", "")))
    )


def _is_beside_text(element: HtmlElement) -> bool:
    return element.tag in ("aside", "header") or _is_furniture(element)


def _is_surely_no_text(element: HtmlElement) -> bool:
    """Say whether an element may go unread with no warning, as a form or readers' comments may."""
    if element.tag == "form":  # some sites wrap a whole page in one
        return len(element.text_content()) < 1000
    names = {element.get("id"), *element.get("class", "").split()}
    is_thread = not _COMMENTS.isdisjoint(names) and element.tag not in ("html", "body", "article")
    return is_thread or _is_beside_text(element)


def _plain_part(root: HtmlElement) -> list[str]:
    """Give the paragraphs of the element that holds most, without its parts that have a name."""
    lengths: Counter[HtmlElement] = Counter()
    for paragraph in root.iter("p"):
        lengths[paragraph.getparent()] += len(paragraph.text_content())
    holders = [element for element, _ in lengths.most_common(1)]

    def is_named(element: HtmlElement) -> bool:
        is_box = element.tag not in _INLINE and element not in holders
        return _is_beside_text(element) or (is_box and bool({"id", "class"} & {*element.attrib}))

    return _paragraphs(holders, is_named)


def _prune(root: HtmlElement, content: list[HtmlElement]) -> None:
    """Drop what is never a page's article, and mend what trafilatura would misread."""
    for element in root.xpath(_LEFT_OPEN):
        if 10 * sum(len(p.text_content()) for p in element.iter("p")) > 7 * len(
            root.text_content()
        ):
            element.tag = "div"
    declared = {element for part in content for element in part.iter()}
    for element in root.xpath("//body//*[@id or @class or self::nav]"):
        names = "" if element in declared else f"{element.get('id')} {element.get('class')}"
        if element.tag == "nav" or (_NOTICE.search(names) and len(element.text_content()) < 1000):
            element.drop_tree()
    for raised in list(root.iter("sup")):
        outer = raised.getparent()
        if outer.tag != "a" or outer.text or len(outer) > 1:  # Pandoc puts a mark within a link
            outer = raised
        previous = outer.getprevious()
        before = outer.getparent().text if previous is None else previous.tail or previous.text
        if is_mark(before or "", raised.text_content()):
            raised.drop_tree()
        elif raised.text:
            raised.text = raised_after(before or "", raised.text)
    for element in root.xpath(_LISTS_IN_TABLES):  # trafilatura would drop them
        element.tag = "div"


def _title(root: HtmlElement) -> str:
    """Give the heading that the page's title holds, since the title adds the site's name."""
    title = " ".join((root.findtext(".//title") or "").split())
    headings = [" ".join(h.text_content().split()) for h in root.xpath("(//h1|//h2)[position()<9]")]
    within = [h for h in headings if 3 * len(h) > len(title) and h.lower() in title.lower()]
    return max(within, key=len, default=title or "".join(headings[:1]))


def _article(root: HtmlElement) -> str:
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


def _fields(root: HtmlElement) -> dict[str, str]:
    meta: dict[str, list[str]] = {}
    for element in root.iterfind(".//meta[@content]"):
        name = element.get("name") or element.get("property") or ""
        meta.setdefault(name.lower(), []).append(" ".join(element.get("content").split()))
    fields = {
        field: first_filled(meta, names).replace("\n", "; ") for field, names in _META.items()
    }
    return fields | {"title": fields["title"] or _title(root)}


def _paragraphs(elements: Iterable[HtmlElement], skips: Callable[[HtmlElement], bool]) -> list[str]:
    texts = (_shown(element, skips) for element in elements)
    return [paragraph for text in texts for paragraph in text.split("\n\n") if paragraph]


def _words(paragraphs: Iterable[str]) -> set[str]:
    return set(re.findall(r"[^\W\d]+", " ".join(paragraphs).lower()))


def _key(text: str) -> str:
    return re.sub(r"\W+", "", text.lower())


def _lost(paragraphs: Iterable[str], text: str) -> list[str]:
    """Pick the paragraphs of prose that a text lacks."""
    keys = list(map(_key, text.split("\n\n")))
    whole, known = "".join(keys), set(keys)
    return [
        p for p in paragraphs if (key := _key(p)) not in known and is_prose(p) and key not in whole
    ]


def _completed(
    article: str, declared: list[str], shown: Collection[str], headings: Iterable[str] = ()
) -> str:
    """Put each declared paragraph that the article lacks in its place, with its neighbours.

    trafilatura at times runs paragraphs together or cuts words from one. The result is then none
    of those that are `shown` on the page, and gives way to the declared paragraphs.
    """
    found, merged = article.split("\n\n"), []
    keys = list(map(_key, found))
    known = {key for line in article.split("\n") if (key := _key(line))}
    lost = {*_lost(declared, article), *(text for text in headings if _key(text) not in known)}
    if not lost:
        return article
    matcher = difflib.SequenceMatcher(None, keys, list(map(_key, declared)))
    for _, start, end, declared_start, declared_end in matcher.get_opcodes():
        own, missing = found[start:end], declared[declared_start:declared_end]
        if lost.isdisjoint(missing):
            merged += own
            continue
        words, again = _words(missing), set(missing)
        others = [p for p in own if p not in again and (p in shown or not _words([p]) <= words)]
        merged += others + missing if start == 0 else missing + others
    return "\n\n".join(merged)


def _text(page: str, root: HtmlElement, content: list[HtmlElement], shown: Collection[str]) -> str:
    declared, plain = _paragraphs(content, _is_furniture), _plain_part(root)
    headings = _paragraphs(
        (h for part in content for h in part.iter(*_HEADINGS[1:])), _is_furniture
    )
    title, article = _title(root), _article(root)
    if len(article) < _LEAST_ARTICLE or not _OF_A_SITE.search(page):
        whole = visible_text(page)
        if len(article) < max(_LEAST_ARTICLE, _LEAST_SHARE * len(whole)):
            return whole
    article = _completed(article, declared, shown, headings)
    if len(_lost(plain, article)) < sum(map(is_prose, plain)):  # so it is part of the article
        article = _completed(article, plain, shown)
    has_title = not title or title in article[: len(title) + 300].split("\n")
    return article if has_title else f"{title}\n\n{article}"


def read(source: Source) -> Document:
    """Read a page, with a warning if prose that may be part of its text is left out."""
    page = source.markup()
    if (root := _parsed(page)) is None:
        return Document(source.path, visible_text(page) + "\n")
    content = _declared_content(root)
    _prune(root, content)
    shown = dict.fromkeys(_paragraphs(root.xpath(_OUTERMOST_MAINS) or [root], _is_surely_no_text))
    links = {" ".join(link.text_content().split()) for link in root.iter("a")}  # to other articles
    fields, text = _fields(root), _text(page, root, content, shown)
    document = Document(source.path, text + "\n", fields=fields)
    if not (lost := _lost((paragraph for paragraph in shown if paragraph not in links), text)):
        return document
    warning = (
        f"of its paragraphs, {len(lost):,} seemed no part of the article and went unread, "
        f"such as {max(lost, key=len)[:60]!r}"
    )
    return dataclasses.replace(document, warnings=(warning,))
