"""A text with its id and, for training and evaluation, its gold keyphrases."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence

from glocal_jax.text.stemming import stem
from glocal_jax.text.tidying import tidy

# One entry for each gold phrase, holding the stemmed forms that count as finding it.
Gold = tuple[tuple[str, ...], ...]


@dataclasses.dataclass(frozen=True)
class Document:
    id: str | int
    text: str
    gold: Gold = ()
    gold_by: Mapping[str, Gold] = dataclasses.field(default_factory=dict)  # "author", "reader"
    phrases: tuple[str, ...] | None = None  # the gold as a user wrote it


def stem_gold(phrases: Iterable[str | Sequence[str]]) -> Gold:
    """Stem gold phrases. An item is a phrase, or a list of accepted forms of one phrase."""
    entries = ([phrase] if isinstance(phrase, str) else phrase for phrase in phrases)
    stemmed = (tuple(stem(tidy(form)) for form in forms if form.strip()) for forms in entries)
    return tuple(forms for forms in stemmed if forms)
