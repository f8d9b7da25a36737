"""Fast graph attention for JAX, and a keyphrase extractor built on it."""

from glocal_jax.errors import InputError
from glocal_jax.extraction import Extractor, Keyphrase
from glocal_jax.models.loading import load
from glocal_jax.models.training import train

__all__ = ["Extractor", "InputError", "Keyphrase", "load", "train"]
__version__ = "0.1.0"
