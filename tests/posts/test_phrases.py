import numpy as np
import pytest

import glocal_jax
from glocal_jax.posts.batches import Example, PostArrays, make_batch
from glocal_jax.posts.config import preset
from glocal_jax.posts.labelled import from_phrases
from glocal_jax.posts.model import PostModel
from glocal_jax.posts.phrases import PhraseTable
from glocal_jax.posts.training import encode, evaluate, train
from glocal_jax.text.vectors import WordVectors

NO_VECTORS = WordVectors.from_stems([], np.zeros((0, 4)))


def table_of(examples):
    return PhraseTable.empty().plus(PostArrays(examples, NO_VECTORS).phrase_keys())


def counts(example, table):
    return make_batch([example], 1, NO_VECTORS, table).counts[0]


def test_it_counts_posts_whatever_the_spacing_and_never_mentions():
    posts = [
        from_phrases("@sam in new york , new york", ["new york"]),
        from_phrases("@sam in newyork", ["newyork"]),
        from_phrases("@sam in new york today", ["today"]),
    ]
    found = counts(Example(["<user>", "in", "new", "york", "now"]), table_of(list(encode(posts))))
    assert found[2, 1].tolist() == [3, 2]  # new york
    assert found[1, 0].tolist() == [3, 0]  # in
    assert not found[2, 0].any()  # new: in too few posts
    assert not found[0].any()


def test_a_training_post_gets_the_counts_of_a_table_without_it():
    random = np.random.default_rng(0)
    texts = [random.choice(["a", "b", "ab", "c", "d", "!"], 6).tolist() for _ in range(25)]
    posts = [from_phrases(" ".join(w), [" ".join(w[2 : 3 + n % 2])]) for n, w in enumerate(texts)]
    examples = list(encode(filter(None, posts)))
    table = table_of(examples)
    assert (table.counts[:, 1] > 1).any()
    for n, example in enumerate(examples):
        others = table_of(examples[:n] + examples[n + 1 :])
        np.testing.assert_array_equal(
            counts(example, table), counts(Example(example.words), others)
        )


def test_a_model_names_the_phrase_that_only_its_table_knows_and_keeps_it_on_saving(tmp_path):
    random = np.random.default_rng(0)
    # The tagger reads a long word by its ends, so it cannot tell these apart.
    words = [f"sameend{n:02}alike" for n in range(40)]

    def post():
        gold = random.choice(words[:20])
        return from_phrases(
            " ".join(random.permutation([gold, *random.choice(words[20:], 3)])), [gold]
        )

    config = preset("default").updated(
        tagger={"hidden": 4, "attention": "none"}, training={"epochs": 3, "learning_rate": 0.03}
    )
    model = PostModel(config, NO_VECTORS)
    train(model, [post() for _ in range(400)], [post() for _ in range(20)], None)
    model.save(tmp_path / "model")
    loaded = glocal_jax.load(tmp_path / "model")
    assert evaluate(loaded, [post() for _ in range(50)]).micro().f1 == pytest.approx(100)
