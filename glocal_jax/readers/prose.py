"""Gather a text from the pieces that a marked-up document holds."""

import re

from glocal_jax.readers.marks import is_mark, raised_after

# What is left of "[1, 2]" or "(Smith; Jones)" once the citations are out, and of "word [1]."
CITATION = "\0"
_CITATIONS = re.compile(r" ?[\[(] ?\0[\0 ,;\u2013-]*+[\])]| ?\0(?:[ ,;\u2013-]{0,3}\0)*+")


class Prose:
    def __init__(self) -> None:
        self._pieces: list[str] = []

    def add(self, text: str | None) -> None:
        """Add running text, in which a line end is only a space."""
        if text:
            self._pieces.append(re.sub(r"\s+", " ", text))

    def add_raised(self, text: str) -> None:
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
