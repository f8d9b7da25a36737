"""What LaTeX's commands and environments take and print, beyond what pylatexenc knows."""

import functools
import re

from pylatexenc import latexwalker, macrospec

from glocal_jax.readers.prose import CITATION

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
