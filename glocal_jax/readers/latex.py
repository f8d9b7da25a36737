"""A LaTeX paper's title, abstract and body, with the files that it includes from its own folder."""

import dataclasses
import re
from pathlib import Path

from glocal_jax.errors import InputError
from glocal_jax.readers.latex_text import LatexText
from glocal_jax.readers.limits import check_length
from glocal_jax.readers.prose import tidied
from glocal_jax.readers.source import Source, opened

_UNREAD = re.compile(
    r"""
      (?P<kept>\\[\\%])
    | \\(?:url|href)\{[^{}\n]*+\}
    | %[^\n]*+(?:\n[ \t]*+(?=\S))?
    | \\(?:verb|lstinline)\*?(?P<bound>[^\w\s{\[]).*?(?:(?P=bound)|\n)
    | \\iffalse\b.*?(?:\\(?:fi|else)\b|\Z)
    | \\begin\{(?P<code>[vV]erbatim\*?|lstlisting|minted|comment|filecontents\*?|CCSXML)\}
      .*?(?:\\end\{(?P=code)\}|\Z)
    """,
    re.VERBOSE | re.DOTALL,
)
_INPUT = re.compile(r"\\(?:input|include|subfile)(?:\s*\{([^{}\n\0]{1,200})\}| ([\w./-]{1,200}))")
_DEPTH = 20  # of files within files


class _Files:
    """Joins a paper's files. Each is read once, so that none can repeat itself without end."""

    def __init__(self, source: Source) -> None:
        self.source, self.length = source, 0
        self.folder = Path(source.path).absolute().parent.resolve()
        self.seen = {Path(source.path).resolve()}

    def joined(self, text: str, depth: int = 0) -> str:
        self.length += len(text)
        check_length(self.length, self.source.path)
        text = _UNREAD.sub(lambda found: found["kept"] or "", re.sub(r"\r\n?", "\n", text))
        return _INPUT.sub(lambda found: self._included(found[1] or found[2], depth + 1), text)

    def _included(self, name: str, depth: int) -> str:
        paths = (self.folder / (name.strip() + suffix) for suffix in (".tex", ""))
        path = next((p.resolve() for p in paths if p.is_file()), None)
        allowed = path and path.is_relative_to(self.folder) and self.source.path != "-"
        if not path or not allowed or path in self.seen or depth > _DEPTH:
            return " "
        self.seen.add(path)
        with opened(str(path), dataclasses.replace(self.source.how, kind="text")) as file:
            return self.joined(file.text(), depth)


def read(source: Source) -> str:
    text = _Files(source).joined(source.text())
    preamble, begins, body = text.partition("\\begin{document}")
    convert = LatexText(source.path)
    front = convert.front_matter(preamble) if begins else ""
    prose = tidied(front + convert(body.partition("\\end{document}")[0] if begins else text))
    if begins and not prose:
        raise InputError(f"{source.path}: holds no prose; files outside its folder are not read")
    return prose + "\n"
