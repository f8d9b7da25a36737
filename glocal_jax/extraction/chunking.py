"""Group a stream of texts, so that memory is bounded."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

_CHUNK_TEXTS, _CHUNK_CHARACTERS = 512, 400_000

T = TypeVar("T")


def chunked(
    items: Iterable[T], length: Callable[[T], int], characters: int = _CHUNK_CHARACTERS
) -> Iterator[list[T]]:
    """Group texts by their number and `length`. The first groups are small, to be done soon."""
    chunk: list[T] = []
    size, room = 16, characters
    for item in items:
        chunk.append(item)
        room -= length(item)
        if len(chunk) == size or room <= 0:
            yield chunk
            chunk, size, room = [], min(4 * size, _CHUNK_TEXTS), characters
    if chunk:
        yield chunk
