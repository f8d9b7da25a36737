"""The text that a browser shows of some HTML, without navigation and footers."""

import re
from collections.abc import Mapping

from lxml import etree

from glocal_jax.readers.prose import Prose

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
