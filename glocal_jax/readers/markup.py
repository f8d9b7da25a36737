"""The prose of HTML and Markdown files."""

import contextlib
import re
from collections import Counter
from html.parser import HTMLParser

from glocal_jax.readers.decoding import decode

_SKIPPED = {"script", "style", "noscript", "template", "svg", "nav", "footer", "select", "math"}
_INLINE = {
    *("a", "abbr", "b", "bdi", "cite", "code", "del", "dfn", "em", "font", "i", "ins", "kbd"),
    *("big", "samp", "strike", "var"),
    *("mark", "o:p", "q", "s", "small", "span", "strong", "sub", "sup", "time", "tt", "u", "wbr"),
}
_CHARSET = re.compile(rb"<meta[^>]{0,200}charset=[\"']?([\w-]+)", re.IGNORECASE)
_MARKDOWN = re.compile(
    r"""
      ^[ ]*(?P<fence>```|~~~)[`~]*+[^`\n]*\n.*?(?:^[ ]*(?P=fence)[^\n]*|\Z)
    | (?P<code>`[^`\n]{1,300}`)                   # its words stay, whatever they look like
    | <!--.{0,5000}?--> | </?[a-zA-Z][\w-]*(?:[ ][\w-]+=[^<>\n]{0,300})?[ ]?/?>
    | ^[ ]{0,3}\[[^\]\n^]{1,200}\]:[^\n]*         # a link's definition
    | !?\[(?=[^\[\]]{0,300}\][(\[]) | \]\([^()\n]{0,2000}\) | \]\[[^\[\]\n]{0,200}\]
    | https?://\S+
    | ^\#{1,6}(?=[ ]) | \*+ | ` | (?<!\w)_+ | (?<=[^\W_])_++(?!\w)
    """,
    re.VERBOSE | re.MULTILINE | re.DOTALL,
)


class _Prose(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.pieces: list[str] = []
        self.stack: list[str] = []
        self.open: Counter[str] = Counter()

    @property
    def _skipping(self) -> bool:
        return any(self.open[tag] for tag in _SKIPPED)

    def _edge(self, tag: str) -> None:
        if tag not in _INLINE and not self._skipping:
            self.pieces.append("\n" if tag == "br" else "\n\n")

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self._edge(tag)
        self.stack.append(tag)
        self.open[tag] += 1

    def handle_startendtag(self, tag: str, attrs: object) -> None:
        self._edge(tag)

    def handle_endtag(self, tag: str) -> None:
        """Close the element, and whatever was left open within it."""
        while self.open[tag]:
            closed = self.stack.pop()
            self.open[closed] -= 1
            if closed == tag:
                break
        self._edge(tag)

    def handle_data(self, data: str) -> None:
        if not self._skipping:
            self.pieces.append(re.sub(r"\s+", " ", data))


def _decode_page(data: bytes, name: str) -> str:
    """Trust the declared charset only where UTF-8 fails: pages are saved again under old labels."""
    declared = _CHARSET.search(data[:2048])
    if declared and not declared[1].lower().startswith((b"utf", b"iso-8859-1", b"us-ascii")):
        for encoding in ("utf-8-sig", declared[1].decode()):
            with contextlib.suppress(LookupError, ValueError):
                return data.decode(encoding)
    return decode(data, name)


def html_text(data: bytes, name: str) -> str:
    """Give a page's title and visible text, without scripts, navigation and footers."""
    parser = _Prose()
    parser.feed(_decode_page(data, name).replace("<![", "<! ["))  # as browsers do: a comment
    parser.close()
    lines = (" ".join(line.split()) for line in "".join(parser.pieces).split("\n"))
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip() + "\n"


def markdown_text(source: str) -> str:
    """Blank out code blocks, link targets and emphasis marks. Every offset stays as it was."""

    def blank(match: re.Match[str]) -> str:
        return f" {match[0][1:-1]} " if match["code"] else re.sub(r"[^\r\n]", " ", match[0])

    return _MARKDOWN.sub(blank, source)
