"""A text with its id and, for training and evaluation, its gold keyphrases."""

import dataclasses
from collections.abc import Mapping

# One entry for each gold phrase, holding the stemmed forms that count as finding it.
Gold = tuple[tuple[str, ...], ...]


@dataclasses.dataclass(frozen=True)
class Document:
    id: str | int
    text: str
    gold: Gold = ()
    gold_by: Mapping[str, Gold] = dataclasses.field(default_factory=dict)  # "author", "reader"
    phrases: tuple[str, ...] | None = None  # the gold as a user wrote it
