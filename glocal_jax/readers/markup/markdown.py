"""Read Markdown's prose. Markup is replaced by spaces, so that offsets are those of the file."""

import re
from collections.abc import Iterator, Sequence

from markdown_it import MarkdownIt
from markdown_it.token import Token

from glocal_jax.readers.documents import Document
from glocal_jax.readers.source import Source

_FRONT_MATTER = re.compile(
    r"\s*(---|\+\+\+)[ \t]*+(?=(?:\s|#[^\r\n]*+)*+[\"']?[\w -]++[\"']?[:=])[\r\n]"
    r".*?(?<=[\r\n])(?:\1|\.\.\.)[ \t]*+(?=[\r\n]|\Z)",
    re.DOTALL,
)
# A key, and its value with any indented lines. Much front matter is not valid YAML.
_ENTRY = re.compile(
    r"(?<=[\r\n])(?P<key>[\w-]+) *[:=][ \t]*+(?:[|>][+-]?(?=\s))?"
    r"(?P<value>[^\r\n]*+(?:[\r\n]++(?:[ \t]|- )[^\r\n]*+)*+)"
)
_PROSE_KEYS = ("title", "subtitle", "abstract")
NOT_PROSE = re.compile(
    r"""
      \[(?:[^\[\]@]{0,80}\ )?-?@\w[^\[\]]{0,400}\](?!\()   # a citation: [see @key, p. 3]
    | (?<![\w@.])@[a-zA-Z][\w:-]{0,60}\d[\w:-]*+ | (?<!\w)@(?:fig|tbl|sec|eq)[-:][\w-]++
    | \\@ref\([^()]{0,80}\)
    | `(?:r|\{\w+\})\ [^`\r\n]++`                          # code whose result is printed
    | \{[#.][^{}\r\n]{1,200}\} | (?<![^\r\n]):::++[^\r\n]*+  # attributes, and fenced divs
    | \{%[^{}]{1,200}%\} | \{\{[^{}]{1,200}\}\}            # a template's tags
    | (?<![^\r\n])\$\$[^$]{1,2000}\$\$                     # a display formula
    """,
    re.VERBOSE,
)


def blank(text: str) -> str:
    """Replace all but the line ends by spaces."""
    return re.sub(r"[^\r\n]+", lambda run: " " * len(run[0]), text)


def front_matter(text: str) -> tuple[str, dict[str, str]]:
    """Give the front matter with all but its title and abstract blanked out, and its fields."""
    if not (found := _FRONT_MATTER.match(text)):
        return "", {}
    block, shown, fields = found[0], "", {}
    for entry in _ENTRY.finditer(block):
        key, value = entry["key"].lower(), entry["value"].strip()
        if len(value) > 1 and value[0] == value[-1] and value[0] in "\"'":
            value = value[1:-1]
        fields[key] = " ".join(value.split())
        if key in _PROSE_KEYS:
            start = block.index(value, entry.start("value"))
            shown += blank(block[len(shown) : start]) + value
    return shown + blank(block[len(shown) :]), fields


_PARSER = MarkdownIt("commonmark", {"inline_definitions": True}).disable(["inline", "text_join"])
_INLINE = MarkdownIt("commonmark").disable("text_join")
_LINE_END = re.compile(r"\r\n|\r|\n")
_INLINE_MARK = re.compile(r"[*_`\[<\\&>]")
_URL = re.compile(r"https?://\S+")
_TARGET = re.compile(r"\](?:\((?:[^()\\]|\\.|\([^()]*+\))*+\)|\[[^\[\]]*+\])?")
_HTML = re.compile(r"(?is)<(script|style|pre)\b.*?(?:</\1>|\Z)|<!--.*?(?:-->|\Z)|<[/a-z!?][^<>]*+>")
_COMPARISON = re.compile(r"<\w+( \w+)+>")  # as in "a<b and c>d"
_RULE = re.compile(r"(?m)^[ >]*+(?:#++|[=-]++(?=\s*+\Z))|(?<= )#++(?=\s*+\Z)")  # of a heading
_TITLE = re.compile(r"\s*+(?:# [^\r\n]+|[^\r\n]++(?=\r?\n=+\s))")  # a heading at the start
_PIECE = 5000  # characters of a paragraph that are parsed at a time


def _blank_all(pattern: re.Pattern[str], text: str) -> str:
    return pattern.sub(lambda found: blank(found[0]), text)


def _flat(tokens: Sequence[Token]) -> Iterator[Token]:
    for token in tokens:
        if token.type == "image":
            yield from _flat(token.children or [])
        yield token


def _inline(source: str, env: dict) -> str:
    """Keep what the parser takes for text. It gives no offsets, so each word is found again."""
    pieces, kept, at = [], 0, 0
    for token in _flat(_INLINE.parseInline(source, env)[0].children or []):
        if token.type in ("text", "code_inline", "text_special"):
            for word in [token.markup] if token.type == "text_special" else token.content.split():
                if (start := source.find(word, at)) >= 0:
                    shown = _special(token) if token.type == "text_special" else word
                    pieces += [blank(source[kept:start]), shown]
                    kept = at = start + len(word)
        elif token.type == "html_inline" and _COMPARISON.fullmatch(token.content):
            start = max(source.find(token.content, at), at)
            pieces += [
                blank(source[kept:start]),
                source[start : (at := start + len(token.content))],
            ]
            kept = at
        elif token.type == "html_inline":
            at = source.find("-->" if token.content.startswith("<!--") else ">", at) + 1 or at
        elif token.type in ("link_close", "image") and token.markup != "autolink":
            at = target.end() if (target := _TARGET.search(source, at)) else at
    return "".join(pieces) + blank(source[kept:])


def _special(token: Token) -> str:
    """Give an escape or entity its character. Word joiners fill the room within a word."""
    if token.info == "escape":
        return token.content.rjust(len(token.markup))
    character = token.content.strip()
    return character.ljust(len(token.markup), "\u2060" if character.isalpha() else " ")


def _paragraph(source: str, token: Token, env: dict) -> str:
    """List markers stay, since they keep a phrase from running from one item into the next."""
    if not _INLINE_MARK.search(source):
        return source
    start = max(source.find(token.content.partition("\n")[0]), 0)
    pieces = [source[:start]]
    while start < len(source):  # the parser's time grows faster than a paragraph's length
        end = start + _PIECE
        if end < len(source):
            end = max(source.rfind("\n", start, end), source.rfind(". ", start, end)) + 1 or end
        pieces.append(_inline(source[start:end], env))
        start = end
    return "".join(pieces)


def _prose(text: str) -> str:
    starts = [0, *(end.end() for end in _LINE_END.finditer(text)), len(text)]
    env: dict = {}
    pieces, at, in_heading = [], 0, False
    for token in _PARSER.parse(text, env):
        if not token.map or (token.nesting and token.type != "heading_open"):
            continue
        start, end = max(at, starts[token.map[0]]), starts[token.map[1]]
        block = text[start:end]
        if token.type == "heading_open":
            in_heading, heading_end = True, end
            continue
        if token.type == "inline":
            end = heading_end if in_heading else end
            block = _blank_all(_RULE, text[start:end]) if in_heading else block
            block = _paragraph(_blank_all(NOT_PROSE, block), token, env)
            in_heading = False
        elif token.type == "html_block":
            block = _blank_all(_HTML, block)
        elif token.type != "hr" and not block.lstrip().startswith("[^"):  # a footnote is prose
            block = blank(block)
        pieces += [text[at:start], block]
        at = end
    return _blank_all(_URL, "".join(pieces) + text[at:])


def read(source: Source) -> Document:
    """Read a file, with the fields of its front matter."""
    text = source.text().replace("\0", " ")
    front, fields = front_matter(text)
    body = text[len(front) :]
    prose = _prose(body)
    if "title" not in fields and (heading := _TITLE.match(body)):
        fields["title"] = " ".join(prose[: heading.end()].split())
    return Document(source.path, front + prose, fields=fields)
