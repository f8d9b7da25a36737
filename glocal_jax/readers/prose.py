"""Gather running text from the pieces of a marked-up document, without its citation marks."""

import re

_SIGNS = "*\u2217\u22c6\u2020\u2021\u00a7\u00b6"
_MARK = re.compile(
    rf"[\[(]?(?:\d{{1,3}}|[a-z]|[{_SIGNS}]+)"
    rf"(?:(?:\s*[,;\u2010-\u2014\u2212-]\s*)(?:\d{{1,3}}|[a-z])|,?[{_SIGNS}])*+[\]),]?"
)
_FULL_STOP = re.compile(r"""[.!?\u2026]["'\u201d\u00bb)\]]?(?:[\s<]|$)""")
_LAST_WORD = re.compile(r"[^\W_]*$")
_UNITS = frozenset({"mol", "min", "sec", "sin", "cos", "tan", "log", "chi", "inch", "mile"})


def is_prose(text: str) -> bool:
    """Say whether a text has a sentence, unlike a name, a heading or a list of terms."""
    start = text[:2000]
    if start.count(" ") < 2:
        return "\u3002" in start  # the full stop of Chinese and Japanese
    words = max((piece.split() for piece in re.split("[;|]", start)), key=len)
    n_word = sum(any(map(str.isalpha, word)) for word in words[:40])
    is_capitalised = all(word != word.lower() for word in words if word[:1].isalpha())
    return n_word >= (3 if _FULL_STOP.search(start) else 12) and (
        not is_capitalised or start.isupper()
    )


def is_mark(before: str, raised: str) -> bool:
    """Say whether raised text is a mark, as in erosion¹², and no part of m², 10³, Ca²⁺ or ¹⁴C."""
    raised, before = raised.strip(), before[-20:]
    if not _MARK.fullmatch(raised) or not before or before[-1].isspace():
        return False
    word = last[0] if (last := _LAST_WORD.search(before)) else ""
    if not raised.isalnum():  # a list, a range or a sign
        return True
    if word.isdecimal():
        return len(word) == 4 or bool(re.search(r"[^\W\d]-\d+$", before))  # a year, or COVID-19
    if not word:
        return before[-1] in ".,;:!?\"'\u2019\u201d" or (before[-1] in ")]" and raised not in "23")
    is_symbol = len(word) == 1 or word.lower() in _UNITS
    return not (is_symbol or (len(word) == 2 and (raised in ("2", "3") or raised.isalpha())))


def raised_after(before: str, raised: str) -> str:
    """Spell raised text so that it joins no number before it: 10⁶ is "10^6", and m² is "m2"."""
    is_power = before[-1:].isdecimal() and re.match(r"[-+\u2212\u2013]?\d", raised)
    return f"^{raised}" if is_power else raised


# What is left of "[1, 2]" or "(Smith; Jones)" once the citations are out, and of "word [1]."
CITATION = "\0"
_CITATIONS = re.compile(r" ?[\[(] ?\0[\0 ,;\u2013-]*+[\])]| ?\0(?:[ ,;\u2013-]{0,3}\0)*+")


class Prose:
    """Collects pieces of text, and the ends of lines and paragraphs between them."""

    def __init__(self) -> None:
        self._pieces: list[str] = []

    def add(self, text: str | None) -> None:
        """Add running text, in which a line end is only a space."""
        if text:
            self._pieces.append(re.sub(r"\s+", " ", text))

    def add_raised(self, text: str) -> None:
        """Add a superscript, unless it is a citation or footnote mark."""
        before = "".join(piece[-20:] for piece in self._pieces[-4:])
        if not is_mark(before, text):
            self.add(raised_after(before, text))

    def end_line(self) -> None:
        self._pieces.append("\n")

    def end_paragraph(self) -> None:
        self._pieces.append("\n\n")

    def text(self) -> str:
        return tidied("".join(self._pieces))


def tidied(text: str) -> str:
    """Fold spaces and blank lines, and close the gaps that citations leave."""
    text = "\n".join(" ".join(line.split()) for line in text.split("\n"))
    if CITATION in text:
        text = re.sub(r"(?m)^ | $", "", _CITATIONS.sub("", text))
    return re.sub(r"\n{3,}", "\n\n", text).strip()
