import random

import pytest

from experiments.corpora import posts as readers
from glocal_jax import InputError
from glocal_jax.posts.labelled import Post, distinct, from_hashtag, from_phrases
from glocal_jax.posts.spans import label, well_formed
from glocal_jax.text.post_tokens import tokenise_post


def test_the_tokeniser_knows_tweets():
    text = "@Ann_1 Obama's #NBAFinals2016 &amp; can't wait!!! 👩🏽\u200d🚀🇫🇷 (https://a.example/x?y=1)."
    tokens = tokenise_post(text)
    assert (
        " ".join(t.form for t in tokens)
        == "<user> obama 's nba finals 2016 & can't wait ! 👩🏽\u200d🚀 🇫🇷 ( <url> ) ."
    )
    assert [text[t.start : t.end] for t in tokens[3:6]] == ["NBA", "Finals", "2016"]


@pytest.mark.parametrize("seed", range(10))
def test_offsets_are_ordered_and_miss_no_letter(seed):
    pieces = [*"aB9_ #@.'İ😀\n\ud800", "http://", "&amp;", "'s"]
    text = "".join(random.Random(seed).choices(pieces, k=300))
    tokens = tokenise_post(text)
    gaps = zip([0, *(t.end for t in tokens)], [*(t.start for t in tokens), len(text)], strict=True)
    assert all(a <= b and not text[a:b].strip(" \n#_") for a, b in gaps)


@pytest.mark.parametrize(
    ("text", "phrases"),
    [
        ("What would a  #HillaryClinton court do?", ["hillary clinton"]),
        ("The #H5N1 virus is #1 now", ["h5n1"]),
        ("Two #tags are #too many", None),
        ("It trails the post #Fail https://a.example", None),
        ("Nice day #Beach @ Santa Monica", None),
        ("#First word only", None),
    ],
)
def test_the_hashtag_recipe(text, phrases):
    post = from_hashtag(text)
    assert (post and post.phrases) == phrases
    assert not post or post.text == " ".join(post.text.lower().split())


def test_gold_phrases_are_found_in_posts_as_people_write_them():
    post = from_phrases(
        "Love #MachineLearning, and (art)! Smart.", ["machine learning", "Art", "absent"]
    )
    tokens = tokenise_post(post.text)
    spans = well_formed(label(tokens, post.spans))
    assert [[t.form for t in tokens[a:b]] for a, b, _ in spans] == [
        ["machine", "learning"],
        ["art"],
    ]


def test_a_label_is_never_a_mention_and_ignores_spacing_and_apostrophes():
    post = from_phrases(
        "@apple An apple in #NewYork, a dog’s life", ["apple", "NewYork", "dog's life"]
    )
    assert [post.text[a:b] for a, b in post.spans] == ["apple", "new york", "dog’s life"]
    assert post.spans[0] == (10, 15)


def test_general_twitter_loses_its_leaks(tmp_path):
    path = tmp_path / "tweets"
    path.write_text("Tomorrow Is  fathers day! Call\tfathers day!\nno match\tmat\n")
    [post] = readers.read_general_twitter(path)
    assert (post.text, post.phrases) == ("tomorrow is fathers day! call", ["fathers day"])


def test_general_twitter_with_its_columns_swapped_is_an_error(tmp_path):
    (tmp_path / "tweets").write_text("art\tall about art\n")
    with pytest.raises(InputError, match="tweets: no line is a post, a tab and a keyphrase"):
        list(readers.read_general_twitter(tmp_path / "tweets"))


def test_the_token_layout(tmp_path):
    (tmp_path / "test").write_bytes(
        b"vote 0.1 S\r\nfor 0.2 O\r\na 0 B\r\nb 0 I\r\nc 0 E\r\n\r\nx 1 S"
    )
    assert [p.phrases for p in readers.read_token_lines(tmp_path / "test")] == [
        ["vote", "a b c"],
        ["x"],
    ]


@pytest.mark.parametrize("read", [readers.read_general_twitter, readers.read_token_lines])
def test_a_malformed_line_is_named(tmp_path, read):
    (tmp_path / "data").write_text("o\tO\n\nno tab or tag\n")
    with pytest.raises(InputError, match=f"{tmp_path}/data, line 3: expected"):
        list(read(tmp_path / "data"))


def test_templated_posts_count_once_and_never_cross_splits():
    posts = [Post(text, ()) for text in ("win 1 @a", "win 2 @b", "other", "held 1")]
    assert distinct(posts, [Post("held 2", ())]) == [posts[0], posts[2]]


def test_the_real_data_sets(data):
    general = readers.split_by_bucket(list(readers.read_general_twitter(data / "general-twitter")))
    assert (sum(map(len, general)), len(general.test)) == (29_734, 3_078)
    posts = list(readers.read_token_lines(data / "election-trec" / "test.zip"))
    assert (len(posts), sum(len(p.spans) for p in posts)) == (3_027, 2_261 + 807)
    folds = [readers.split_fold(posts, fold) for fold in range(5)]
    assert sorted(p for fold in folds for p in fold.test) == sorted(distinct(posts))
    assert all(
        fold.validation and not set(fold.train) & {*fold.test, *fold.validation} for fold in folds
    )
