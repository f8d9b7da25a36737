"""What the networks are told of each candidate phrase and each word."""

from glocal_jax.papers.features import context, form, frequency, learned, position
from glocal_jax.papers.features.table import PHRASE_FEATURES, WORD_FEATURES, Source

# Importing a module enters its functions in the tables.
__all__ = [
    "PHRASE_FEATURES",
    "WORD_FEATURES",
    "Source",
    "context",
    "form",
    "frequency",
    "learned",
    "position",
]
