"""Convert LaTeX to prose.

pylatexenc parses it, and knows its accents and symbols. The tables here add what other commands
and environments take and print.
"""

import functools
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from pylatexenc import latex2text, latexwalker, macrospec

from glocal_jax.errors import InputError
from glocal_jax.readers.prose import CITATION, raised_after, tidied

PARAGRAPH = "\n\n"

# Commands by their arguments ("*", "[" optional, "{") and what they print: "{}" is the last one.
# One that is not listed prints nothing, and its arguments are read as prose.
_COMMANDS = {
    ("*[{", "\n\n{}\n\n"): "title subtitle part chapter section subsection subsubsection paragraph "
    "subparagraph caption abstract Abstract Title frametitle icmltitle",
    ("*[[{", CITATION): "cite citep citet citealp citealt citeauthor citeyear citeyearpar citenum "
    "Cite Citep Citet parencite textcite autocite footcite supercite onlinecite nocite shortcite "
    "newcite citeA citeN upcite ref eqref autoref cref Cref pageref vref nameref footnote thanks",
    ("*[{", ""): "label index url includegraphics usepackage documentclass bibliography "
    "bibliographystyle addbibresource author Author address affiliation affil institute email ead "
    "date keywords keyword vspace hspace color pagestyle thispagestyle pagenumbering hypersetup "
    "graphicspath footnotetext todo marginpar ccsdesc pacs orcid orcidID inst authorrunning "
    "titlerunning markright linespread enlargethispage tnoteref tnotetext cortext fntext "
    "altaffiliation homepage preprint collaboration authornote Description "
    "institution city country received hyphenation lstinputlisting selectlanguage "
    "captionsetup lstset tikzset pgfplotsset sisetup geometry usetikzlibrary theoremstyle setlist "
    "setcitestyle includesvg includepdf doi acmDOI glsadd includeonly",
    ("{{", ""): "setlength addtolength setcounter addtocounter markboth fontsize "
    "numberwithin lstdefinestyle DeclareMathOperator",
    ("[{{", ""): "rule nomenclature",
    ("[[{", "{}"): "hyperref subfloat subfigure",
    ("[", ""): "authornotemark footnotemark printbibliography printglossary printacronyms",
    ("{{{", ""): "definecolor addcontentsline rowcolors",
    ("*{{{", "{}"): "resizebox multicolumn",
    ("{[{", "\n\n{}\n\n"): "captionof",
    ("*{[{[", ""): "newtheorem",
    ("[{{", "{}"): "href textcolor colorbox parbox scalebox raisebox foreignlanguage "
    "rotatebox adjustbox",
    ("{", "{}"): "textsubscript textsuperscript texttt textsf textup textnormal mbox underline",
    ("[", "\n\n{} "): "item",
    ("", " "): "quad qquad hfill newline linebreak and",
    ("", PARAGRAPH): "par maketitle newpage clearpage",
    ("", ""): "today tableofcontents xspace",
    ("", "LaTeX"): "LaTeX",
    ("", "TeX"): "TeX",
    ("", "%"): "%",
    ("", "<"): "textless",
    ("", ">"): "textgreater",
    ("", "©"): "copyright",
    ("", "_"): "textunderscore",
    ("", "|"): "textbar",
}
PRINTS = {name: text for (_, text), names in _COMMANDS.items() for name in names.split()}
SKIPPED = re.compile(
    r"(equation|align(at|ed)?|flalign|eqnarray|IEEEeqnarray|gather|multline|displaymath|math|array"
    r"|tabular[xy]?|longtable|tikzpicture|picture|algorithm(ic)?|thebibliography|references"
    r"|keywords?|IEEEkeywords|acronym|subequations|dmath|empheq|tabulary|tblr|longtblr|circuitikz"
    r"|tikzcd|pspicture|algorithm2e)\*?"
)
_ENVIRONMENTS = {
    "[": "figure figure* table table* itemize enumerate",
    "[{": "otherlanguage spacing adjustbox",
    "[[[{": "minipage subfigure subtable",
    "[{[{": "wrapfigure wraptable",
    "{": "multicols multicols*",
    "{{": "adjustwidth list",
}


@functools.cache
def grammar() -> macrospec.LatexContextDb:
    """Give the parser its own commands and those of the tables above."""
    context = latexwalker.get_default_latex_context_db()
    specs = [(name, args) for (args, _), names in _COMMANDS.items() for name in names.split()]
    context.add_context_category(
        "prose",
        prepend=True,
        macros=[macrospec.MacroSpec(name, shape) for name, shape in specs],
        environments=[
            macrospec.EnvironmentSpec(name, arguments)
            for arguments, names in _ENVIRONMENTS.items()
            for name in names.split()
        ],
    )
    return context


def is_known(name: str, is_environment: bool) -> bool:
    """Say whether the parser knows which arguments a command or an environment takes."""
    return name in _known_names()[is_environment]


@functools.cache
def _known_names() -> tuple[set[str], set[str]]:
    commands = {spec.macroname for spec in grammar().iter_macro_specs()}
    environments = {spec.environmentname for spec in grammar().iter_environment_specs()}
    return commands | {"begin", "end"}, environments | {"document"}


_FRONT = re.compile(r"\\(?:(?:sub)?[tT]itle|[aA]bstract|begin(?=\{abstract))\b")
# The parser takes a step for each character, so stretches without markup go round it, by number.
_PLAIN = re.compile(r"(?<=\s[a-zA-Z]{2})[a-zA-Z\d\s,.;:()]{12,}")
# Formulas that read as prose: CO$_2$, $k$-means, $\alpha$-helix, $10^6$ and $<$.
_SHORT_MATH = re.compile(r"[^\W_]{1,12}|\d{1,9}\^[-+]?\d{1,9}|[%<>=+±×~∼≈≤≥°]")

_symbols = functools.cache(latex2text.LatexNodes2Text)


class LatexText:
    """Converts pieces of LaTeX to prose. `name` is what an error calls their file."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._stretches: list[str] = []

    def __call__(self, latex: str) -> str:
        return tidied(self._converted(self._walker(latex).get_latex_nodes))

    def front_matter(self, preamble: str) -> str:
        """Take a preamble's title and abstract. The rest is code."""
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

        latex = _PLAIN.sub(numbered, latex.replace("\ue000", ""))
        return latexwalker.LatexWalker(latex, grammar(), tolerant_parsing=True)

    def _restored(self, text: str) -> str:
        text = re.sub("\ue000(\\d+)\ue000", lambda found: self._stretches[int(found[1])], text)
        return re.sub(r"\s+", lambda gap: " " if gap[0].count("\n") < 2 else PARAGRAPH, text)

    def _converted(self, parse: Callable[[], tuple[list, int, int]]) -> str:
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
                base, _, power = re.sub(r"[_\s]", "", self._text(node.nodelist)).partition("^")
                plain = base + raised_after(base, power.replace("^", ""))
                yield plain if _SHORT_MATH.fullmatch(plain) else " \u2026 "
            case latexwalker.LatexMathNode():
                yield PARAGRAPH
            case latexwalker.LatexEnvironmentNode():
                skipped = SKIPPED.fullmatch(node.environmentname)
                yield from (PARAGRAPH, "" if skipped else self._text(node.nodelist), PARAGRAPH)
            case latexwalker.LatexMacroNode():
                yield self._command(node)
            case latexwalker.LatexSpecialsNode():
                yield _symbols().node_to_text(node).replace("\u00a0", " ")

    def _command(self, node: Any) -> str:
        name, arguments = node.macroname, node.nodeargd.argnlist if node.nodeargd else []
        if name in PRINTS:
            prints = PRINTS[name]
            text = prints.format(self._text(arguments[-1:])) if "{}" in prints else prints
        elif any(arguments) and len(name) > 1:  # \emph and its like; an accent has one letter
            return self._text(arguments[-1:])
        elif text := self._restored(_symbols().node_to_text(node)):
            return text
        return text + " " * bool(not arguments and node.macro_post_space)
