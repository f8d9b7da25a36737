import numpy as np

from experiments.systems.maui import Collection, MauiConfig, describe
from glocal_jax.papers.candidates import phrase_key
from glocal_jax.readers.documents import Document


def test_the_features_by_hand():
    texts = ["cost of living , rent , cost of living", "rent , rent", "cost , cost"]
    documents = [describe(Document(0, text, (("cost",),)), MauiConfig()) for text in texts]
    collection, first = Collection.of(documents), documents[0]
    rows = dict(zip(first.keys.tolist(), collection.features(first, counted=True), strict=True))
    assert rows.keys() == set(map(phrase_key, ["cost", "live", "cost of live"]))
    # Of 7 words, at 0 and 4. One of the two other documents holds "cost", and both have it as gold.
    np.testing.assert_allclose(rows[phrase_key("cost")], [2 / 7 * np.log2(1.5), 2, 0, 4 / 7, 1])
    np.testing.assert_allclose(
        rows[phrase_key("cost of live")], [2 / 7 * np.log2(3), 0, 0, 4 / 7, 3], rtol=1e-6
    )
