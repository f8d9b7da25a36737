"""Gather the prose of an article in XML, given what its tags mean."""

import dataclasses
from collections.abc import Callable, Iterable

from glocal_jax.readers.markup.xml import Element, content_of, is_raised, tag_of, text_of
from glocal_jax.readers.prose import CITATION, Prose


@dataclasses.dataclass(frozen=True)
class Schema:
    blocks: frozenset[str]  # the tags that stand apart from the text around them
    skipped: frozenset[str]  # those that hold no prose
    cites: Callable[[Element], bool]  # whether an element points to a reference or a footnote

    def text(self, parts: Iterable[Element]) -> str:
        prose = Prose()
        for part in parts:
            self._gather(part, prose)
            prose.end_paragraph()
        return prose.text() + "\n"

    def _gather(self, element: Element, prose: Prose) -> None:
        tag = tag_of(element)
        if tag in self.blocks:
            prose.end_paragraph()
        if self.cites(element):
            prose.add(CITATION)
        elif is_raised(element):
            prose.add_raised(text_of(element))
        elif tag not in self.skipped:
            for part in content_of(element):
                if isinstance(part, str):
                    prose.add(part)
                else:
                    self._gather(part, prose)
        if tag in self.blocks:
            prose.end_paragraph()
        elif tag == "s":  # TEI's sentences have no space between them
            prose.add(" ")
