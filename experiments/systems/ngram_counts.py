"""Counts of phrases over a training split, for KP-Miner and Maui."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from jaxtyping import Int, UInt64

from glocal_jax.text.keys import find


class KeyCounts(NamedTuple):
    """How many documents have each key."""

    keys: UInt64[np.ndarray, " entry"]  # sorted
    counts: Int[np.ndarray, " entry"]

    @classmethod
    def of(cls, documents: Iterable[np.ndarray]) -> "KeyCounts":
        own = [np.zeros(1, np.uint64), *map(np.unique, documents)]  # so that it is never empty
        return cls(*np.unique(np.concatenate(own), return_counts=True))

    def __call__(self, keys: UInt64[np.ndarray, " key"]) -> Int[np.ndarray, " key"]:
        at = find(self.keys, keys)
        return self.counts[at] * (at >= 0)
