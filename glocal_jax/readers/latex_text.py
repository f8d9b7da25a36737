"""LaTeX to prose. pylatexenc parses it, and knows its accents and symbols."""

import functools
import re
from collections.abc import Iterable, Iterator
from typing import Any

from pylatexenc import latex2text, latexwalker, macrospec

from glocal_jax.errors import InputError
from glocal_jax.readers.prose import CITATION, tidied

_PARAGRAPH = "\n\n"

# Commands by their arguments ("*", "[" optional, "{") and what they print: "{}" is the last one.
# One that is not listed prints nothing, and its arguments are read as prose.
_COMMANDS = {
    ("*[{", "\n\n{}\n\n"): "title subtitle part chapter section subsection subsubsection paragraph "
    "subparagraph caption abstract Abstract Title frametitle",
    ("*[[{", CITATION): "cite citep citet citealp citealt citeauthor citeyear citeyearpar citenum "
    "Cite Citep Citet parencite textcite autocite footcite supercite onlinecite nocite shortcite "
    "newcite citeA citeN upcite ref eqref autoref cref Cref pageref vref nameref footnote thanks",
    ("*[{", ""): "label index url includegraphics usepackage documentclass bibliography "
    "bibliographystyle addbibresource author Author address affiliation affil institute email ead "
    "date keywords keyword vspace hspace color pagestyle thispagestyle pagenumbering hypersetup "
    "graphicspath footnotetext todo marginpar ccsdesc pacs orcid orcidID inst authorrunning "
    "titlerunning markright linespread enlargethispage tnoteref tnotetext cortext fntext "
    "altaffiliation homepage preprint collaboration authornote Description "
    "institution city country received hyphenation lstinputlisting selectlanguage",
    ("{{", ""): "setlength addtolength setcounter addtocounter markboth fontsize",
    ("[{{", ""): "rule",
    ("[", ""): "authornotemark footnotemark",
    ("{{{", ""): "definecolor addcontentsline",
    ("*{[[{{", ""): "newenvironment renewenvironment",
    ("*{[{[", ""): "newtheorem",
    ("[{{", "{}"): "href textcolor colorbox parbox scalebox raisebox foreignlanguage",
    ("{", "{}"): "textsubscript textsuperscript texttt textsf textup textnormal mbox underline",
    ("[", "\n\n{} "): "item",
    ("", " "): "quad qquad hfill newline linebreak and",
    ("", _PARAGRAPH): "par maketitle newpage clearpage",
    ("", ""): "today tableofcontents xspace",
    ("", "LaTeX"): "LaTeX",
    ("", "TeX"): "TeX",
    ("", "%"): "%",
}
_PRINTS = {name: text for (_, text), names in _COMMANDS.items() for name in names.split()}
_DEFINES = ("newcommand", "renewcommand", "providecommand", "DeclareRobustCommand")
_SKIPPED = re.compile(
    r"(equation|align(at|ed)?|flalign|eqnarray|IEEEeqnarray|gather|multline|displaymath|math|array"
    r"|tabular[xy]?|longtable|tikzpicture|picture|algorithm(ic)?|thebibliography|references"
    r"|keywords?|IEEEkeywords)\*?"
)
_ENVIRONMENTS = {"[": "figure figure* table table* itemize enumerate", "[{": "minipage subfigure"}
_FRONT = re.compile(
    r"\\(?:(?:sub)?[tT]itle|[aA]bstract|begin(?=\{abstract)|" + "|".join(_DEFINES) + r")\b"
)
_DEF = re.compile(r"\\def\s*(\\[a-zA-Z]+)((?:#\d)*)\s*(?=\{)")
# The parser takes a step for each character, so stretches without markup go round it, by number.
_PLAIN = re.compile(r"(?<=\s[a-zA-Z]{2})[a-zA-Z\d\s,.;:()]{12,}")
_SHORT_MATH = re.compile(r"[^\W_]{1,12}")  # as in CO$_2$, $k$-means and $\alpha$-helix
_MOST_DEFINED = 200  # characters that a paper's own command may stand for


@functools.cache
def _grammar() -> macrospec.LatexContextDb:
    grammar = latexwalker.get_default_latex_context_db()
    specs = [(name, args) for (args, _), names in _COMMANDS.items() for name in names.split()]
    grammar.add_context_category(
        "prose",
        prepend=True,
        macros=[macrospec.MacroSpec(*s) for s in [*specs, *((n, "*{[[{") for n in _DEFINES)]],
        environments=[
            macrospec.EnvironmentSpec(name, arguments)
            for arguments, names in _ENVIRONMENTS.items()
            for name in names.split()
        ],
    )
    return grammar


_symbols = functools.cache(latex2text.LatexNodes2Text)


class LatexText:
    """Converts the pieces of one file, and keeps the commands that they define."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._defined: dict[str, str] = {}
        self._stretches: list[str] = []

    def __call__(self, latex: str) -> str:
        return tidied(self._converted(self._walker(latex).get_latex_nodes))

    def front_matter(self, preamble: str) -> str:
        """Take a preamble's title, abstract and definitions. The rest is code."""
        walker, pieces, at = self._walker(preamble), [], 0

        def one_node() -> tuple[list, int, int]:
            nonlocal at
            nodes, start, length = walker.get_latex_nodes(at, read_max_nodes=1)
            at = max(start + length, at + 1)
            return nodes, start, length

        while found := _FRONT.search(walker.s, at):
            at = found.start()
            pieces.append(self._converted(one_node))
        return "".join(pieces)

    def _walker(self, latex: str) -> latexwalker.LatexWalker:
        def numbered(stretch: re.Match[str]) -> str:
            self._stretches.append(stretch[0])
            return f"\ue000{len(self._stretches) - 1}\ue000"

        latex = _DEF.sub(lambda d: f"\\newcommand{{{d[1]}}}" + "[1]" * bool(d[2]), latex)
        latex = _PLAIN.sub(numbered, latex.replace("\ue000", ""))
        return latexwalker.LatexWalker(latex, _grammar(), tolerant_parsing=True)

    def _restored(self, text: str) -> str:
        text = re.sub("\ue000(\\d+)\ue000", lambda found: self._stretches[int(found[1])], text)
        return re.sub(r"\s+", lambda gap: " " if gap[0].count("\n") < 2 else _PARAGRAPH, text)

    def _converted(self, parse: Any) -> str:
        try:
            return self._text(parse()[0])
        except RecursionError as error:
            raise InputError(f"{self._name}: the LaTeX is nested too deeply") from error
        except (latexwalker.LatexWalkerError, LookupError, AttributeError, TypeError) as error:
            raise InputError(f"{self._name}: the LaTeX cannot be parsed") from error

    def _text(self, nodes: Iterable[Any]) -> str:
        return "".join(piece for node in nodes if node for piece in self._pieces(node))

    def _pieces(self, node: Any) -> Iterator[str]:
        match node:
            case latexwalker.LatexCharsNode():
                yield self._restored(node.chars)
            case latexwalker.LatexGroupNode():
                yield self._text(node.nodelist)
            case latexwalker.LatexMathNode(displaytype="inline"):
                plain = re.sub(r"[_^\s]", "", self._text(node.nodelist))
                yield plain if _SHORT_MATH.fullmatch(plain) or plain == "%" else " \u2026 "
            case latexwalker.LatexMathNode():
                yield _PARAGRAPH
            case latexwalker.LatexEnvironmentNode():
                skipped = _SKIPPED.fullmatch(node.environmentname)
                yield from (_PARAGRAPH, "" if skipped else self._text(node.nodelist), _PARAGRAPH)
            case latexwalker.LatexMacroNode():
                yield self._command(node)
            case latexwalker.LatexSpecialsNode():
                yield _symbols().node_to_text(node).replace("\u00a0", " ")

    def _command(self, node: Any) -> str:
        name, arguments = node.macroname, node.nodeargd.argnlist if node.nodeargd else []
        if name in _DEFINES:
            if len(arguments) == 5 and arguments[1] and not arguments[2]:
                defined = arguments[1].latex_verbatim().strip("{ }\\")
                if len(text := self._text(arguments[-1:])) <= _MOST_DEFINED:
                    self._defined[defined] = text
            return ""
        if name in _PRINTS:
            prints = _PRINTS[name]
            text = prints.format(self._text(arguments[-1:])) if "{}" in prints else prints
        elif name in self._defined:
            text = self._defined[name]
        elif any(arguments) and len(name) > 1:  # \emph and its like; an accent has one letter
            return self._text(arguments[-1:])
        else:
            return self._restored(_symbols().node_to_text(node))
        return text + " " * bool(not arguments and node.macro_post_space)
