"""Join the files of a LaTeX paper, from a folder or an archive, without comments and code."""

import posixpath
import re
from collections.abc import Callable

from glocal_jax.readers.limits import check_length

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
_NAME = r"[^{}\n\0]{0,200}"
_INCLUDES = re.compile(
    rf"""
      \\(?:input|include|subfile|subfileinclude|includestandalone)
      (?:\s*\{{(?P<name>{_NAME})\}} | \ (?P<bare>[\w./-]{{1,200}}))
    | \\(?P<sub>sub)?(?:import|inputfrom|includefrom)\*?
      \s*\{{(?P<folder>{_NAME})\}}\s*\{{(?P<imported>{_NAME})\}}
    """,
    re.VERBOSE,
)
_COME_WITH_TEX = re.compile(r"glyphtounicode|epsf|psfig|xy|xypic|pdfcolor|.*\.(?:def|sty|cfg)")
_DEEPEST = 20  # of files within files
BEGIN, END = "\\begin{document}", "\\end{document}"


def without_comments(latex: str) -> str:
    return _UNREAD.sub(lambda found: found["kept"] or "", re.sub(r"\r\n?", "\n", latex))


class Joiner:
    """Each file is read once, so that none can repeat itself without end.

    `load` takes a path from the main file's folder, and gives its text or None.
    """

    def __init__(self, name: str, main: str, load: Callable[[str], str | None]) -> None:
        self._name, self._load = name, load
        self._length = 0
        self.included = {main}
        self.missing: list[str] = []

    def joined(self, latex: str, folder: str = "", depth: int = 0) -> str:
        """`folder` is where the import package looks first."""
        self._length += len(latex)
        check_length(self._length, self._name)
        latex = without_comments(latex)
        if depth and BEGIN in latex:  # a part that can be typeset alone
            latex = latex.partition(BEGIN)[2].partition(END)[0]
        return _INCLUDES.sub(lambda command: self._part(command, folder, depth + 1), latex)

    def _part(self, command: re.Match[str], folder: str, depth: int) -> str:
        name = (command["name"] or command["bare"] or command["imported"] or "").strip(' "')
        if command["folder"] is not None:
            folder = posixpath.join(folder if command["sub"] else "", command["folder"].strip())
        if "subfile" in command[0]:
            folder, name = posixpath.split(posixpath.join(folder, name))
        stems = (posixpath.join(folder, name), name)
        for path in (posixpath.normpath(stem + end) for stem in stems for end in (".tex", "")):
            if path in self.included:
                return " "
            if depth <= _DEEPEST and (latex := self._load(path)) is not None:
                self.included.add(path)
                return self.joined(latex, folder, depth)
        if not _COME_WITH_TEX.fullmatch(name.removesuffix(".tex")):
            self.missing.append(stems[0])
        return " "
