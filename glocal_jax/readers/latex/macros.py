"""Put in what a paper's own commands and environments stand for. pylatexenc does not."""

import re
from typing import NamedTuple

from glocal_jax.readers.latex.arguments import arguments
from glocal_jax.readers.latex.commands import PRINTS, SKIPPED
from glocal_jax.readers.latex.files import BEGIN
from glocal_jax.readers.limits import check_length

_COMMAND = re.compile(r"\\(?:(?:begin|end)\{[^{}]{1,60}\}|[a-zA-Z]+|.)", re.DOTALL)
_NEW_COMMAND = re.compile(r"\\(?:(?:re)?new|provide|DeclareRobust)(?:command|Command|robustcmd)")
_NEW_ENVIRONMENT = ("\\newenvironment", "\\renewenvironment")
_DOCUMENT_COMMAND = re.compile(r"\\(?:New|Renew|Provide|Declare)DocumentCommand")
_DEF = re.compile(r"\s*(\\[a-zA-Z@]+)([^{}\n]{0,40})(?=\{)")
_LET = re.compile(r"\s*(\\[a-zA-Z@]+)\s*=?\s*(\\[a-zA-Z@]+)")
_ENDS_IN_COMMAND = re.compile(r"\\[a-zA-Z]+\Z")
_INTERNALS = re.compile(r"\\[a-zA-Z]*@[a-zA-Z]|\\(?:csname|expandafter)")
_MOST_STEPS = 200  # expansions for one command in the text; more is a loop
_DEEPEST = 30


class _Macro(NamedTuple):
    body: str
    shape: str = ""  # as `arguments` takes it
    default: str = ""  # of an optional argument


class _Endless(Exception):
    """A command uses itself, or multiplies."""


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
        self._n_step = self._n_step + 1 if depth else -allowed * _DEEPEST
        if self._n_step > _MOST_STEPS or depth > _DEEPEST:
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
        """A new look for \\section, or a definition in TeX's internals, says nothing of prose."""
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
