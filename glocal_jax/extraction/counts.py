"""Counts of training texts, by the hash of a word or phrase. They hold no text."""

import dataclasses

import numpy as np
from jaxtyping import Bool, Int, UInt64

from glocal_jax.text.keys import find


@dataclasses.dataclass(frozen=True)
class KeyedCounts:
    keys: UInt64[np.ndarray, " entry"]  # sorted
    counts: Int[np.ndarray, "entry column"]

    def counts_of(
        self, keys: UInt64[np.ndarray, " key"], own: Bool[np.ndarray, "key column"] | None = None
    ) -> Int[np.ndarray, "key column"]:
        """Give each key's counts, or zeros.

        For a text that was counted, `own` says where it added one, which is taken out again.
        Otherwise training would learn to read its answers from the table.
        """
        at = find(self.keys, keys)
        counts = np.zeros((len(keys), self.counts.shape[1]), np.int32)
        counts[at >= 0] = self.counts[at[at >= 0]]
        return counts if own is None else np.maximum(counts - own, 0)
