import pytest

from glocal_jax import InputError
from glocal_jax.posts.gaze import read_frequencies


@pytest.mark.parametrize(
    "text",
    [
        'word\tcount\nthe\t300\n7\t1\n"\t2\n',
        'count\t5\nthe\t300\n7\t1\n"\t2\n',
        '200 the at0 9\n100 The zz0 1\n1 7 crd 1\n2 " puq 1\n',
        ', 5\nthe 300\n7 1\n" 2\n',
        '"the"\t"300"\n"7"\t"1"\n"\t2\n',
        '"Count"\t"Word"\n300\t"the"\n1\t"7"\n2\t"\n',
        ',word,count\n0,the,300\n1,7,1\n2,"""",2\n3,",",5\n,,\n',
        'the\t3e+02\n7\t1.0\n"\t2\n',
        'count;token\n300;the\n1;7\n2;""""\n',
    ],
)
def test_each_layout_gives_the_same_frequencies(tmp_path, text):
    (tmp_path / "bnc").write_text(text)
    found = list(map(read_frequencies(tmp_path / "bnc"), ("the", "7", '"', "unseen")))
    assert found == pytest.approx([3, 0.01, 0.02, 0], rel=0.002)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("word,count\n\nthe,many\n", "bnc, line 3: expected a word and its count"),
        ("the\t6.187\n", "bnc, line 1: expected a word and its count"),
        ("the\t3\nof\n", "bnc, line 2: expected a word and its count"),
        ("word\tcount\n", "bnc: holds no word counts"),
        pytest.param("prose " * 30_000, "bnc, line 1: expected a word", id="one long line"),
        ("", "bnc: holds no word counts"),
    ],
)
def test_a_bad_list_is_named(tmp_path, text, message):
    (tmp_path / "bnc").write_text(text)
    with pytest.raises(InputError, match=message):
        read_frequencies(tmp_path / "bnc")


def test_wordfreq_stands_in():
    per_million = read_frequencies(None)
    assert per_million("the") > 10_000 > per_million("court") > 1


def test_title_rows_and_decomposed_accents_change_nothing(tmp_path):
    (tmp_path / "a.csv").write_text("sep=;\nOur list\n\nword;count\ncafe\u0301;100\n", "utf-8")
    assert read_frequencies(tmp_path / "a.csv")("café") == pytest.approx(1, rel=0.01)
