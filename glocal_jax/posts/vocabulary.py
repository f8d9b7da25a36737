"""The words that a tagger has embeddings for, as hashes, and their starting vectors."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from glocal_jax.errors import require_gensim
from glocal_jax.posts.config import TaggerConfig
from glocal_jax.readers.vector_files import read_keyed_vectors
from glocal_jax.text.vectors import WordVectors
from glocal_jax.training import timing

_MOST_WORDS = 40_000
_MOST_READ = 400_000  # of a published file's words, which come most frequent first


@timing.phase("preprocessing")
def starting_vectors(
    sentences: Sequence[list[str]], config: TaggerConfig, source: str | Path | None = None
) -> WordVectors:
    """Give the sentences' commoner words a vector: from `source`, else trained on the sentences."""
    require_gensim()
    from gensim.models import FastText, Word2Vec

    counts = Counter(word for sentence in sentences for word in sentence)
    words = [word for word, n in counts.most_common(_MOST_WORDS) if n >= config.min_count]
    if source is not None:
        keyed = read_keyed_vectors(source, _MOST_READ)
    elif not words:
        return WordVectors.from_stems([], np.zeros((0, config.vector_width)))
    else:
        options = {
            "vector_size": config.vector_width,
            "min_count": config.min_count,
            "sg": 1,
            "workers": 1,
        }
        model = (
            FastText(sentences, bucket=200_000, **options)
            if config.subwords
            else Word2Vec(sentences, **options)
        )
        keyed = model.wv
    matrix = np.zeros((len(words), keyed.vector_size), np.float32)
    known = [i for i, word in enumerate(words) if word in keyed]
    if known:
        found = keyed[[words[i] for i in known]]
        found = found - found.mean(axis=0)
        matrix[known] = 0.3 * found / max(found.std(), 1e-6)
    return WordVectors.from_stems(words, matrix)
