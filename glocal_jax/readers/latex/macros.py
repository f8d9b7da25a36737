"""Write out a paper's own commands, environments and acronyms, which pylatexenc does not do."""

import re
from typing import NamedTuple

from glocal_jax.readers.latex.text import PRINTS, SKIPPED, is_known
from glocal_jax.readers.limits import check_length

BEGIN, END = "\\begin{document}", "\\end{document}"

_SPACE = re.compile(r"[ \t]*+(?:\n[ \t]*+)?")  # a blank line ends a command
_TOKEN = re.compile(r"\\(?:[a-zA-Z@]+|.)|[^\s{}]")
_BRACKET = re.compile(r"\\[\\{}\]]|[{}\]]")
_LONGEST = 20_000  # characters in an argument, so that open braces cannot cost quadratic time
_DEEPEST_BRACES = 40  # of braces within it

_WITH_ARGUMENTS = re.compile(
    r"\\\\|(?:\\begin\{(?P<environment>[^{}]{1,60})\}|\\(?P<command>[a-zA-Z]+)\*?)(?=[\[{])"
)
_LENGTH = r"(?:-?[\d.]+\s*(?:pt|[cm]m|in|e[mx]|bp)|-?[\d.]*\s*\\[a-z]*(?:width|height|skip|size))"
_OPTION = re.compile(rf"\s*(?:[a-z][\w ./-]{{2,30}}=.*|{_LENGTH}\s*|!)", re.DOTALL)
_PLACEMENT = re.compile(r"\s*(?:\d+|[!htbpHlrcioLRCX|@{} ]{1,30})\s*")
_ASSIGNMENT = re.compile(rf"\\(?:[vh]skip|kern)\s*{_LENGTH}|\\[a-zA-Z]+\s*=\s*{_LENGTH}")


def _closing(latex: str, opening: int) -> int | None:
    """Find the bracket or brace that closes the one at `opening`."""
    wanted, depth = "]" if latex[opening] == "[" else "}", 0
    if latex.find(wanted, opening, opening + _LONGEST) < 0:
        return None
    for bracket in _BRACKET.finditer(latex, opening + 1, opening + _LONGEST):
        if depth > _DEEPEST_BRACES:
            break
        if depth == 0 and bracket[0] in (wanted, "}"):
            return bracket.start() if bracket[0] == wanted else None
        depth += {"{": 1, "}": -1}.get(bracket[0], 0)
    return None


def arguments(latex: str, at: int, shape: str) -> tuple[list[str | None], int]:
    """Read arguments from `at` on, and say where they end. One that is absent is None.

    `shape` has a "{" for each that is needed, and a "[" for each that is optional.
    """
    values: list[str | None] = []
    for opening in shape:
        start = space.end() if (space := _SPACE.match(latex, at)) else at
        if latex.startswith(opening, start) and (end := _closing(latex, start)) is not None:
            values.append(latex[start + 1 : end])
            at = end + 1
        elif opening == "{" and (token := _TOKEN.match(latex, start)):
            values.append(token[0])
            at = token.end()
        else:
            values.append(None)
    return values, at


def without_options(latex: str) -> str:
    """Drop what an unknown command or environment takes that is no prose: lengths and settings."""
    pieces, at = [], 0
    latex = _ASSIGNMENT.sub(" ", latex)
    while found := _WITH_ARGUMENTS.search(latex, at):
        pieces.append(latex[at : found.end()])
        at, name = found.end(), found["environment"] or found["command"]
        if not name or is_known(name, is_environment=bool(found["environment"])):
            continue
        while latex.startswith(("[", "{"), at) and (end := _closing(latex, at)) is not None:
            value = latex[at + 1 : end]
            is_placement = found["environment"] and _PLACEMENT.fullmatch(value)
            if not is_placement and not _OPTION.fullmatch(value):
                break
            pieces.append("{}")
            at = end + 1
    return "".join(pieces) + latex[at:]


_COMMAND = re.compile(r"\\(?:(?:begin|end)\{[^{}]{1,60}\}|[a-zA-Z]+|.)", re.DOTALL)
_NEW_COMMAND = re.compile(r"\\(?:(?:re)?new|provide|DeclareRobust)(?:command|Command|robustcmd)")
_NEW_ENVIRONMENT = ("\\newenvironment", "\\renewenvironment")
_DOCUMENT_COMMAND = re.compile(r"\\(?:New|Renew|Provide|Declare)DocumentCommand")
_DEF = re.compile(r"\s*(\\[a-zA-Z@]+)([^{}\n]{0,40})(?=\{)")
_LET = re.compile(r"\s*(\\[a-zA-Z@]+)\s*=?\s*(\\[a-zA-Z@]+)")
_ENDS_IN_COMMAND = re.compile(r"\\[a-zA-Z]+\Z")
_INTERNALS = re.compile(r"\\[a-zA-Z]*@[a-zA-Z]|\\(?:csname|expandafter)")
_MOST_STEPS = 200  # expansions for one command in the text; more is a loop
_DEEPEST_MACRO = 30


class _Macro(NamedTuple):
    body: str
    shape: str = ""  # as `arguments` takes it
    default: str = ""  # of an optional argument


class _Endless(Exception):
    """Raised when a command expands to itself, or multiplies without end."""


def _shape(count: str | None, default: str | None) -> str:
    n_argument = int(count) if count and re.fullmatch(r"\s*[1-9]\s*", count) else 0
    return "{" * n_argument if default is None else "[" + "{" * (n_argument - 1)


class _Expander:
    def __init__(self, name: str) -> None:
        self._name = name
        self._macros: dict[str, _Macro] = {}
        self._n_step = 0
        self._n_character = 0

    def expanded(self, latex: str, depth: int = 0) -> str:
        pieces, at = [], 0
        while command := _COMMAND.search(latex, at):
            pieces.append(latex[at : command.start()])
            if macro := self._macros.get(command[0]):
                values, at = arguments(latex, command.end(), macro.shape)
                pieces.append(self._used(macro, values, depth))
            elif (end := self._read_definition(command[0], latex, command.end())) is not None:
                at = end
            else:
                pieces.append(command[0])
                at = command.end()
        return _joined([*pieces, latex[at:]])

    def _used(self, macro: _Macro, values: list[str | None], depth: int) -> str:
        given = {f"#{n}": macro.default if v is None else v for n, v in enumerate(values, 1)}
        # What stands in the arguments is the paper's own text, however many commands it holds.
        allowed = sum(value.count("\\") for value in given.values()) if depth == 0 else 0
        self._n_step = self._n_step + 1 if depth else -allowed * _DEEPEST_MACRO
        if self._n_step > _MOST_STEPS or depth > _DEEPEST_MACRO:
            raise _Endless
        pieces = [given.get(piece, piece) for piece in re.split(r"(#[1-9])", macro.body)]
        self._n_character += 10 + sum(map(len, pieces))
        check_length(self._n_character, self._name)
        try:
            return self.expanded(_joined(pieces), depth + 1)
        except _Endless:
            if depth:
                raise
            return " ".join(given.values())

    def _read_definition(self, command: str, latex: str, at: int) -> int | None:
        """If `command` defines something, note that and say where the definition ends."""
        unstarred = at + latex.startswith("*", at)
        if _NEW_COMMAND.fullmatch(command):
            (name, count, default, body), end = arguments(latex, unstarred, "{[[{")
            self._define(name, _Macro(body or "", _shape(count, default), default or ""))
        elif command in _NEW_ENVIRONMENT:
            (name, count, default, opening, closing), end = arguments(latex, unstarred, "{[[{{")
            is_special = name in ("document", "abstract") or SKIPPED.fullmatch(name or "")
            if not is_special and not _INTERNALS.search(f"{opening} {closing}"):
                begin = _Macro(f"\n\n{opening}", _shape(count, default), default or "")
                self._macros[f"\\begin{{{name}}}"] = begin
                self._macros[f"\\end{{{name}}}"] = _Macro(f"{closing}\n\n")
        elif _DOCUMENT_COMMAND.fullmatch(command):
            (name, letters, body), end = arguments(latex, at, "{{{")
            kinds = re.findall("[moO]", re.sub(r"\{[^{}]*\}", "", letters or ""))
            self._define(name, _Macro(body or "", "".join("{" if k == "m" else "[" for k in kinds)))
        elif command in ("\\def", "\\gdef", "\\edef") and (head := _DEF.match(latex, at)):
            (body,), end = arguments(latex, head.end(), "{")
            if re.fullmatch(r"\s*(#\d)*\s*", head[2]):  # others have delimiters of their own
                self._define(head[1], _Macro(body or "", "{" * head[2].count("#")))
        elif command == "\\let" and (names := _LET.match(latex, at)):
            self._define(names[1], self._macros.get(names[2], _Macro(names[2])))
            end = names.end()
        else:
            return None
        return end

    def _define(self, name: str | None, macro: _Macro) -> None:
        """Note a macro, unless it restyles a known command or uses TeX's internals."""
        name = (name or "").strip()
        if name[1:] not in PRINTS and not _INTERNALS.search(macro.body):
            self._macros[name] = macro


def _joined(pieces: list[str]) -> str:
    """Keep a command's name from running into the letters that come to stand after it."""
    kept: list[str] = []
    for piece in filter(None, pieces):
        if kept and piece[0].isalpha() and _ENDS_IN_COMMAND.search(kept[-1][-40:]):
            kept.append("{}")
        kept.append(piece)
    return "".join(kept)


def expanded(latex: str, name: str) -> str:
    """Give the source without its definitions, and with each use of one written out."""
    expander = _Expander(name)
    preamble, begins, _ = latex.partition(BEGIN)
    if begins:  # a title is set last, so it may use what is defined below it
        expander.expanded(preamble)
    return expander.expanded(latex)


_DEFINES = re.compile(
    r"\\(?:(newacronym|newabbreviation)|(acrodef|newacro|acro)|DeclareAcronym|newglossaryentry)\b"
)
_USES = re.compile(
    r"""\\(?:
        (?:gls|(?:acr|glsxtr|glsentry|gls)(?P<form>short|long|full|first|text|name))(?P<pl>pl)?
      | ac(?P<letter>[slf])?(?P<p>p)?
    )\*?(?:\[[^\]]{0,200}\])?\{(?P<key>[^{}]{1,80})\}""",
    re.VERBOSE | re.IGNORECASE,
)
_SHORT_KEYS = ("short", "text", "name")


class _Term(NamedTuple):
    short: str
    long: str = ""


def _setting(settings: str, key: str) -> str:
    found = re.search(
        rf"(?:^|,)\s*{key}\s*=\s*(?:\{{((?:[^{{}}]|\{{[^{{}}]*\}})*)\}}|([^,]*))", settings
    )
    return (found[1] or found[2] or "").strip() if found else ""


def _definitions(latex: str) -> tuple[dict[str, _Term], str]:
    """Give the terms by their keys, and the source without their definitions."""
    terms, pieces, at = {}, [], 0
    while command := _DEFINES.search(latex, at):
        pieces.append(latex[at : command.start()])
        if command[1]:
            (_, key, short, long), at = arguments(latex, command.end(), "[{{{")
        elif command[2]:
            (key, short, long), at = arguments(latex, command.end(), "{[{")
        else:
            (key, settings), at = arguments(latex, command.end(), "{{")
            short = next(filter(None, (_setting(settings or "", k) for k in _SHORT_KEYS)), "")
            long = _setting(settings or "", "long")
        terms[key or ""] = _Term(short or key or "", long or "")
    return terms, "".join(pieces) + latex[at:]


def with_acronyms(latex: str, name: str) -> str:
    """Write out the acronyms of glossaries, acronym and acro, in full where each is first used."""
    terms, latex = _definitions(latex)
    used: set[str] = set()
    length = 0

    def written(use: re.Match[str]) -> str:
        nonlocal length
        key, plural = use["key"], "s" * bool(use["pl"] or use["p"])
        short, long = terms.get(key, _Term(key))
        form = (use["form"] or use["letter"] or "")[:1].lower()
        if not form:
            form = "s" if key in used else "f"
            used.add(key)
        forms = {"l": long + plural, "f": f"{long}{plural} ({short}{plural})"}
        text = forms[form] if long and form in forms else short + plural
        length += len(text)
        check_length(length, name)
        return "{" + (text[:1].upper() + text[1:] if use[0][1].isupper() else text) + "}"

    return _USES.sub(written, latex)
