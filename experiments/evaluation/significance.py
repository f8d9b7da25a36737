"""A paired bootstrap over documents."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from glocal_jax.extraction.scores import Counts, f1_score


class Difference(NamedTuple):
    """A difference in micro F1, in points, with its 95% interval and two-sided p-value."""

    mean: float
    low: float
    high: float
    p: float


def paired_bootstrap(
    ours: Sequence[Counts], theirs: Sequence[Counts], samples: int = 10_000, seed: int = 0
) -> Difference:
    """Compare two systems, each given as one `Counts` a training seed, on the same documents.

    Documents are resampled and F1 is averaged over seeds, so the interval covers the choice of
    test documents, not the choice of seeds.
    """
    sizes = {len(counts.gold) for counts in (*ours, *theirs)}
    if len(sizes) != 1:
        raise ValueError("a paired test needs the same documents on both sides")
    n = sizes.pop()
    draws = np.random.default_rng(seed).multinomial(n, np.full(n, 1 / n), size=samples)
    draws = np.vstack([np.ones(n, int), draws])

    def f1(runs: Sequence[Counts]) -> np.ndarray:
        scores = [f1_score(draws @ c.matches, draws @ c.predicted, draws @ c.gold) for c in runs]
        return np.mean(scores, axis=0)

    observed, resampled = np.split(f1(ours) - f1(theirs), [1])
    low, high = np.percentile(resampled, [2.5, 97.5])
    tail = min(int(np.sum(resampled <= 0)), int(np.sum(resampled >= 0)))
    p = min(1.0, 2 * (tail + 1) / (samples + 1))
    return Difference(float(observed[0]), float(low), float(high), float(p))
