"""The gaze lexicon: how long readers look at a word, normalised by its frequency (N-ATRT)."""

import dataclasses
import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np
from jaxtyping import Float

PerMillion = Callable[[str], float]  # a word's frequency; 0 if unknown

_RAREST = 0.01  # per million: once in the BNC


def _rarity(per_million: PerMillion, words: Sequence[str]) -> np.ndarray:
    return np.array([-math.log(max(per_million(word), _RAREST)) for word in words])


def _scaled(values: np.ndarray, like: np.ndarray) -> np.ndarray:
    return ((values - like.min()) / max(np.ptp(like), 1e-12)).clip(0, 1)


@dataclasses.dataclass(frozen=True)
class GazeLexicon:
    """A value from 0 to 1 for each word that was read, and a rule for the others."""

    values: Mapping[str, float]
    unseen: Callable[[str], float]

    def __call__(self, words: Sequence[str]) -> Float[np.ndarray, " word"]:
        return np.array(
            [self.values[w] if w in self.values else self.unseen(w) for w in words], np.float32
        )

    @classmethod
    def from_values(cls, words: Sequence[str], values: np.ndarray) -> "GazeLexicon":
        """Give unseen words the mean, as the paper does."""
        mean = float(values.mean())
        return cls(dict(zip(words, values.tolist(), strict=True)), lambda _: mean)

    def shuffled(self, seed: int) -> "GazeLexicon":
        """Deal the same values out to the words at random: a control for whether gaze matters."""
        values = np.random.default_rng(seed).permutation(list(self.values.values()))
        return self.from_values(list(self.values), values)


def gaze_lexicon(
    times: Mapping[str, float], per_million: PerMillion, predict_unseen: bool = False
) -> GazeLexicon:
    """Multiply each word's mean reading time by its negative log frequency, both min-max scaled.

    With `predict_unseen`, a word that nobody read gets the time that a linear fit gives for its
    length and frequency, where the paper gives it the mean.
    """
    words, atrt = list(times), np.array(list(times.values()))
    rarity = _rarity(per_million, words)
    lexicon = GazeLexicon.from_values(words, _scaled(atrt, atrt) * _scaled(rarity, rarity))
    if not predict_unseen:
        return lexicon
    lengths = np.array(list(map(len, words)))
    slopes = np.linalg.lstsq(np.stack([np.ones(len(words)), lengths, rarity], axis=1), atrt)[0]

    def predict(word: str) -> float:
        if not word[:1].isalnum():  # punctuation, emoji, mentions and links
            return 0.0
        own = _rarity(per_million, [word])[0]
        time = slopes @ [1, min(len(word), lengths.max()), own]
        return float(_scaled(time, atrt) * _scaled(own, rarity))

    return GazeLexicon(lexicon.values, predict)


def frequency_lexicon(words: Sequence[str], per_million: PerMillion) -> GazeLexicon:
    """Give the same words their scaled negative log frequency alone: the other control."""
    rarity = _rarity(per_million, words)
    return GazeLexicon.from_values(words, _scaled(rarity, rarity))
