"""What Pandoc, R Markdown, Quarto and site generators add to Markdown, and how to blank it out."""

import re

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
