"""Read a command's arguments from LaTeX's source, before it is parsed."""

import re

from glocal_jax.readers.latex.commands import is_known

_SPACE = re.compile(r"[ \t]*+(?:\n[ \t]*+)?")  # a blank line ends a command
_TOKEN = re.compile(r"\\(?:[a-zA-Z@]+|.)|[^\s{}]")
_BRACKET = re.compile(r"\\[\\{}\]]|[{}\]]")
_LONGEST = 20_000  # characters in an argument, so that open braces cannot cost quadratic time
_DEEPEST = 40  # of braces within it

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
        if depth > _DEEPEST:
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
