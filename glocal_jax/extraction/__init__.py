"""What all extractors share."""

from glocal_jax.extraction.extractor import Extractor, TextWarning
from glocal_jax.extraction.results import Keyphrase, WordGraph, WordWeight

__all__ = ["Extractor", "Keyphrase", "TextWarning", "WordGraph", "WordWeight"]
