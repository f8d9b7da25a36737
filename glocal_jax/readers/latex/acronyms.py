"""Write out the acronyms and terms of the packages glossaries, acronym and acro."""

import re
from typing import NamedTuple

from glocal_jax.readers.latex.arguments import arguments
from glocal_jax.readers.limits import check_length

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
    """As LaTeX does, give an acronym in full where it is first used."""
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
