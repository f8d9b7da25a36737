"""The document: a text with its id and, for training and evaluation, its gold keyphrases."""

import dataclasses
from collections.abc import Mapping

# One entry for each gold phrase, holding the stemmed forms that count as finding it.
Gold = tuple[tuple[str, ...], ...]


@dataclasses.dataclass(frozen=True)
class Document:
    """One text to find keyphrases in."""

    id: str | int
    text: str
    gold: Gold = ()
    gold_by: Mapping[str, Gold] = dataclasses.field(default_factory=dict)  # "author", "reader"
    phrases: tuple[str, ...] | None = None  # the gold as a user wrote it
    source: str = dataclasses.field(default="", compare=False)  # the file that it was read from
    # What the file says beside the text, such as a title or a table's other columns.
    fields: Mapping[str, object] = dataclasses.field(default_factory=dict, compare=False)
    warnings: tuple[str, ...] = dataclasses.field(default=(), compare=False)  # of text not read
