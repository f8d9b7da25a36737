"""Tell the phrases that never occur outside those already listed."""

from collections import defaultdict

from glocal_jax.extraction.results import Keyphrase

_BLOCK = 256  # characters


class ListedSpans:
    """Where the listed phrases occur, filed under each block of the text that they touch."""

    def __init__(self) -> None:
        self._blocks: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)

    def add(self, phrase: Keyphrase) -> None:
        if phrase.text.isalnum():  # one word holds no other
            return
        for span in phrase.spans:
            for block in range(span[0] // _BLOCK, span[1] // _BLOCK + 1):
                self._blocks[block].append(span)

    def cover(self, phrase: Keyphrase) -> bool:
        """Say whether each occurrence of a phrase lies within one of a listed phrase."""
        return all(self._cover(start, end) for start, end in phrase.spans)

    def _cover(self, start: int, end: int) -> bool:
        return any(a <= start and end <= b for a, b in self._blocks.get(start // _BLOCK, ()))
