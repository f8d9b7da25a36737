import gzip

import numpy as np
import pytest

from glocal_jax import InputError
from glocal_jax.text.tokens import stem_key
from glocal_jax.text.vectors import read_vectors, train_vectors

models = pytest.importorskip("gensim.models")
FastText, KeyedVectors = models.FastText, models.KeyedVectors
save_facebook_model = models.fasttext.save_facebook_model

GLOVE = "graphs 1 -2 0.5\n. . . 3 3 3\ngraph 9 9 9\nkernel 0 1 0\n"


def vector(vectors, stem):
    return vectors.matrix()[vectors.rows(np.array([stem_key(stem)], np.uint64))[0]]


@pytest.mark.parametrize("name", ["glove.txt", "glove.txt.gz", "fasttext.vec", "word2vec.bin"])
def test_published_formats_read_alike(tmp_path, name):
    path = tmp_path / name
    if name.endswith(".bin"):
        keyed = KeyedVectors(3)
        keyed.add_vectors(["graphs", "graph"], np.array([[1, -2, 0.5], [9, 9, 9]]))
        keyed.save_word2vec_format(path, binary=True)
    else:
        data = (("4 3\n" if name.endswith(".vec") else "") + GLOVE).encode()
        path.write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
    vectors = read_vectors(path)
    np.testing.assert_allclose(vector(vectors, "graph"), [1, -2, 0.5], atol=0.01)
    assert not vector(vectors, "unseen").any()


def test_a_fasttext_model_is_read(tmp_path):
    model = FastText([["graph", "kernel"]] * 5, vector_size=4, min_count=1, bucket=10, workers=1)
    save_facebook_model(model, str(tmp_path / "model.bin"))
    found = vector(read_vectors(tmp_path / "model.bin"), "graph")
    np.testing.assert_allclose(found, model.wv["graph"], atol=0.002)


def test_a_fasttext_model_that_is_cut_short_is_refused(tmp_path):
    model = FastText([["graph", "kernel"]] * 5, vector_size=4, min_count=1, bucket=10, workers=1)
    save_facebook_model(model, str(path := tmp_path / "model.bin"))
    whole = path.read_bytes()
    for length in (20, 95, 110, 125, 200):
        path.write_bytes(whole[:length])
        with pytest.raises(InputError, match=r"model\.bin: not GloVe"):
            read_vectors(path)


@pytest.mark.parametrize("prefix", ["", "/c/en/"])
@pytest.mark.parametrize(("name", "binary"), [("v.vec", True), ("v.gz", True), ("v.bin", False)])
def test_the_content_shows_the_format_and_conceptnet_s_keys_are_words(
    tmp_path, name, binary, prefix
):
    keyed = KeyedVectors(3)
    words = ["/c/de/graph"] * bool(prefix) + [f"{prefix}graph"]
    keyed.add_vectors(words, np.array([[9, 9, 9], [1, -2, 0.5]])[-len(words) :])
    keyed.save_word2vec_format(tmp_path / name, binary=binary)
    found = vector(read_vectors(tmp_path / name, limit=1), "graph")
    np.testing.assert_allclose(found, [1, -2, 0.5], atol=0.01)


def test_a_name_goes_to_gensim_data_and_says_what_to_do_offline(monkeypatch):
    def offline(name):
        raise OSError(f"no route to {name}")

    monkeypatch.setattr("gensim.downloader.load", offline)
    with pytest.raises(InputError, match=r"no route to glove-twitter-25.*path instead"):
        read_vectors("glove-twitter-25")
    with pytest.raises(InputError, match="no such file"):
        read_vectors("glove.840B.txt")


def test_a_bad_line_is_named(tmp_path):
    (tmp_path / "v.txt").write_text(GLOVE + "short 1 2\n")
    with pytest.raises(InputError, match=r"v\.txt: .*line 5"):
        read_vectors(tmp_path / "v.txt")


def test_trained_vectors_put_words_of_a_topic_together():
    random = np.random.default_rng(0)
    sentences = [[f"{'ab'[i % 2]}{n}" for n in random.integers(30, size=20)] for i in range(4000)]
    vectors = train_vectors(sentences, width=16).narrowed(4)
    a0, a1, b0 = (vector(vectors, stem) for stem in ("a0", "a1", "b0"))
    assert a0 @ a1 > 0.5 > a0 @ b0
