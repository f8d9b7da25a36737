"""The earlier home of what extractors return. Pickled results name it too."""

from glocal_jax.extraction import Keyphrase, WordGraph, WordWeight

__all__ = ["Keyphrase", "WordGraph", "WordWeight"]
