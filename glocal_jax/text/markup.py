"""The prose of HTML and Markdown files."""

import contextlib
import re
from html.parser import HTMLParser

from glocal_jax.text.decoding import decode

_SKIPPED = {"script", "style", "noscript", "template", "svg", "nav", "footer", "select", "math"}
_INLINE = {
    *("a", "abbr", "b", "bdi", "cite", "code", "del", "dfn", "em", "font", "i", "ins", "kbd"),
    *("mark", "o:p", "q", "s", "small", "span", "strong", "sub", "sup", "time", "tt", "u", "wbr"),
}
_CHARSET = re.compile(rb"<meta[^>]{0,200}charset=[\"']?([\w-]+)", re.IGNORECASE)
_MARKDOWN = re.compile(
    r"""
      ^(```|~~~).*?(?:^\1[^\n]*|\Z)              # fenced code
    | <!--.*?(?:-->|\Z) | </?[a-zA-Z][^<>\n]{0,300}>
    | ^[ ]{0,3}\[[^\]\n]{1,200}\]:[^\n]*          # a link's definition
    | !?\[(?=[^\[\]]{0,300}\][(\[]) | \]\([^()\n]{0,2000}\) | \]\[[^\[\]\n]{0,200}\]
    | https?://\S+
    | ^\#{1,6}(?=[ ]) | [*`]+ | (?<!\w)_+ | (?<=[^\W_])_++(?!\w)
    """,
    re.VERBOSE | re.MULTILINE | re.DOTALL,
)


class _Prose(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.pieces: list[str] = []
        self.skipping: list[str] = []

    def _edge(self, tag: str) -> None:
        if tag not in _INLINE and not self.skipping:
            self.pieces.append("\n" if tag == "br" else "\n\n")

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self._edge(tag)
        if tag in _SKIPPED:
            self.skipping.append(tag)

    def handle_startendtag(self, tag: str, attrs: object) -> None:
        self._edge(tag)

    def handle_endtag(self, tag: str) -> None:
        if tag in self.skipping:
            del self.skipping[self.skipping.index(tag) :]
        self._edge(tag)

    def handle_data(self, data: str) -> None:
        if not self.skipping:
            self.pieces.append(re.sub(r"\s+", " ", data))


def html_text(data: bytes, name: str) -> str:
    """Give a page's title and visible text, without scripts, navigation and footers."""
    source = decode(data, name)
    declared = _CHARSET.search(data[:2048])
    if declared and declared[1].lower().startswith((b"iso-8859-", b"windows-", b"mac")):
        try:
            data.decode("utf-8")  # pages are often saved again as UTF-8 under their old label
        except UnicodeDecodeError:
            if declared[1].lower() != b"iso-8859-1":  # which browsers read as Windows-1252
                with contextlib.suppress(LookupError):
                    source = data.decode(declared[1].decode(), "replace")
    parser = _Prose()
    parser.feed(source)
    parser.close()
    lines = (" ".join(line.split()) for line in "".join(parser.pieces).split("\n"))
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip() + "\n"


def markdown_text(source: str) -> str:
    """Blank out code blocks, link targets and emphasis marks. Every offset stays as it was."""
    return _MARKDOWN.sub(lambda match: re.sub(r"[^\r\n]", " ", match[0]), source)
