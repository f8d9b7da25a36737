import json
import math
from pathlib import Path

import pytest

import glocal_jax
from experiments.corpora.posts import read_general_twitter, split_by_bucket
from glocal_jax.posts.training import evaluate

POST = "Can't believe @sam missed the World Cup, again! https://a.example/1"


@pytest.fixture(scope="module")
def model():
    return glocal_jax.load("posts")


def test_a_post_as_people_write_it(model):
    best = model.extract(POST)[0]
    assert (best.text, best.spans) == ("World Cup", [(30, 39)])


def test_case_spacing_and_other_posts_change_nothing(model):
    others = ["word " * n for n in range(20)]
    *_, beside = model.extract_many([*others, POST.upper().replace(" THE", "  THE")])
    assert [p.score for p in beside] == pytest.approx(
        [p.score for p in model.extract(POST)], abs=1e-4
    )


@pytest.mark.parametrize("text", ["", "😀😀 🎉", "https://a.example/1", "@sam", "?!"])
def test_posts_without_words(model, text):
    assert model.extract(text) == []
    assert all(math.isfinite(w.weight) for w in model.attention(text))


def test_ten_thousand_words(model):
    text = " ".join([POST] * 1200)
    phrases = model.extract(text)
    assert phrases[0].spans[-1][1] > 0.9 * len(text)
    assert all(0 < p.score <= 1 and "@" not in p.text and "http" not in p.text for p in phrases)
    assert sum(w.weight for w in model.attention(text)) == pytest.approx(1, abs=1e-3)


def test_a_long_post_s_pieces_share_one_softmax(model):
    """Alone, the first piece's only word would have all the probability."""
    dull = "@sam " * 40 + "so " + "@sam " * 23
    assert model.extract(dull)[0].score == 1
    phrases = model.extract(f"{dull} {POST} {'and so on, ' * 6}")
    assert [p.text for p in phrases[:2]] == ["World Cup", "so"]
    assert phrases[1].score < 0.1 and sum(p.score for p in phrases) <= 1


@pytest.mark.slow
def test_it_scores_on_general_twitter_what_the_results_record(model, data):
    posts = split_by_bucket(list(read_general_twitter(data / "general-twitter"))).test
    recorded = json.loads(
        (Path(__file__).parents[2] / "experiments/results/shipped_posts.json").read_text()
    )
    assert evaluate(model, posts).micro().f1 == pytest.approx(recorded["general"]["f1"], abs=0.3)
