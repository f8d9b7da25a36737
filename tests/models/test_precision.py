"""The shipped models under a TPU's default rounding of products, which is coarser than a GPU's."""

import itertools

import jax
import jax.numpy as jnp
import pytest

import glocal_jax
from experiments.corpora.keyphrases import read_corpus
from experiments.corpora.posts import read_general_twitter

BFLOAT16 = 7  # bits of mantissa; TF32 has 10


def top_ten(name, texts, bits=None):
    """Round the operands of each product that does not ask for the highest precision."""
    product, seen = jax.lax.dot_general_p.bind, []

    def rounded(*operands, precision, **settings):
        seen.append(precision)
        if bits and precision != (jax.lax.Precision.HIGHEST,) * 2:
            operands = [
                jax.lax.reduce_precision(x, 8, bits) if x.dtype == jnp.float32 else x
                for x in operands
            ]
        return product(*operands, precision=precision, **settings)

    jax.clear_caches()
    with pytest.MonkeyPatch.context() as patch, jax.default_matmul_precision(None):
        patch.setattr(jax.lax.dot_general_p, "bind", rounded)
        model = glocal_jax.load(name, backend="flat")
        found = [[phrase.text for phrase in phrases] for phrases in model.extract_many(texts)]
    jax.clear_caches()
    assert seen
    return found


@pytest.mark.slow
@pytest.mark.parametrize("name", ["papers", "posts"])
def test_the_top_ten_stay_the_same(name, data):
    if name == "papers":
        documents = read_corpus("semeval", data / "semeval2010").validation
    else:
        documents = list(itertools.islice(read_general_twitter(data / "general-twitter"), 300))
    texts = [document.text for document in documents]
    pairs = zip(top_ten(name, texts), top_ten(name, texts, BFLOAT16), strict=True)
    assert sum(exact == rounded for exact, rounded in pairs) >= 0.95 * len(texts)
