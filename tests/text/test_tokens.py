import random
import warnings

import pytest

from glocal_jax.text import tagging
from glocal_jax.text.layout import in_references
from glocal_jax.text.post_tokens import tokenise_post
from glocal_jax.text.scanning import split
from glocal_jax.text.stemming import stem
from glocal_jax.text.tagging import Tag, penn_tag
from glocal_jax.text.tidying import tidy
from glocal_jax.text.tokens import tokenise


def test_technical_words_stay_whole():
    words = [
        "IL-6",
        "H5N1",
        "C++",
        "C#",
        "k-means",
        "Schro\u0308dinger",
        "802.11b",
        "TCP/IP",
        "U.S.",
    ]
    assert split(", ".join(words))[::2] == words


@pytest.mark.parametrize("text", ["हिन्दी भाषा", "தமிழ் மொழி", "ශ්\u200dරී ලංකා"])
def test_words_are_not_split_at_their_vowel_signs(text):
    assert split(text) == [token.form for token in tokenise_post(text)] == text.split()
    assert [token.form for token in tokenise_post(f"#{text}")] == text.split()


def test_underscores_for_emphasis_join_no_word_and_others_stay():
    assert split("the _marsh erosion_, _in\nvitro_") == split("the *marsh erosion*, *in\nvitro*")
    names = ["snake_case", "__init__", "_private", "x_1", "_i", "y_"]
    assert split(" ".join(names)) == names


def test_underscores_for_bold_join_no_word():
    text = "a __salt marsh__, ___mud___ and __3D maps__."
    assert split(text) == split(text.replace("_", "*"))


@pytest.mark.parametrize(
    "text",
    [
        *("Pre-\nand postoperative", "short-\r\n or long-term", "short-\nto medium-term"),
        *("B-\nand T-cells", "high-\nas well as low-income", "low-\nbut not high-dose"),
        *("Vor-\nund Nachteile", "in-\nen uitvoer", "pré-\net post-opératoire"),
    ],
)
def test_a_suspended_hyphen_at_a_line_s_end_joins_no_words(text):
    one_line = " ".join(text.split())
    tokens = tokenise(text)
    assert [text[a:b] for a, b in zip(tokens.starts, tokens.ends, strict=True)] == split(one_line)
    assert tidy(text) == one_line


@pytest.mark.parametrize("word", ["thous-\nand", "vect-\nor", "desenvolvimen-\nto", "Studi-\nen"])
def test_a_last_syllable_is_no_conjunction(word):
    assert tokenise(f"{word} more").words == [word.replace("-\n", ""), "more"]


@pytest.mark.parametrize("unit", ["a.", "\u0301\u0316"])
def test_long_runs_take_linear_time(unit):
    text = f"a{unit * 100_000}ab"  # in quadratic time, minutes
    assert tokenise(text).ends[-1] == tokenise_post(text)[-1].end == len(text)
    assert tidy(text).endswith("ab")


def test_a_damaged_lexicon_in_the_cache_is_made_again(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOCAL_CACHE", str(tmp_path))
    load = tagging.penn_tags.__wrapped__
    tags = load()
    [path] = (tmp_path / "lexicon").iterdir()
    path.write_bytes(path.read_bytes()[:-9])
    assert load() == tags
    monkeypatch.delattr(tagging, "_from_textblob")
    assert load() == tags


def test_clitics_are_function_words():
    tokens = tokenise("It\u2019s what we've said, isn't it")
    assert [tokens.words[i] for i in tokens.word[tokens.tags <= Tag.NUMBER]] == ["said"]


@pytest.mark.parametrize(
    ("typeset", "clean"),
    [
        ("optimi-\nzation", "optimization"),
        ("optimi- \r\n  zation", "optimization"),
        ("opti\u00admi\u00ad\nzation", "optimization"),
        ("PHOTO-\nSYNTHESIS", "PHOTOSYNTHESIS"),
        ("e\ufb03cient", "efficient"),
        ("IL-\n6", "IL-6"),
        ("k-\nmeans", "k-means"),
        ("peer-\nreviewed", "peer-reviewed"),
    ],
)
def test_typesetting_is_undone(typeset, clean):
    assert tokenise(typeset).words == [tidy(typeset)] == [clean]


def test_stems_are_semeval_s():
    assert (
        stem("QoS-based  Video encoding/decoding gateways") == "qo-base video encod/decod gatewai"
    )


def test_stems_are_nltk_s_and_tags_textblob_s():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        from nltk.stem.porter import PorterStemmer
        from textblob import en

        words = [w for w in list(en.lexicon.keys())[::9] if w.isalpha()] + [
            "Zorbing",
            "zorbing",
            "h5n1s",
        ]
        words += [f"zq{word}" for word in words] + ["zorb-like", "ZORBS", "zorbis", "zorbous"]
        lower_first = [word.lower() if word.lower() in en.lexicon else word for word in words]
        expected = [tag for _, tag in en.tag(" ".join(lower_first), tokenize=False)]
    assert list(map(penn_tag, words)) == expected
    words = list(filter(str.isalnum, words))
    assert list(map(stem, words)) == list(
        map(PorterStemmer(PorterStemmer.MARTIN_EXTENSIONS).stem, words)
    )


@pytest.mark.parametrize("seed", range(20))
def test_offsets_cover_all_but_white_space(seed):
    pieces = [*"ab Z9-.'+(\n\r\t\u00ad\u0301\ufb01中😀\ud800\0", "'s", "-\n", " of ", "x" * 70]
    text = "".join(random.Random(seed).choices(pieces, k=300))
    tokens = tokenise(text)
    assert [text[a:b] for a, b in zip(tokens.starts, tokens.ends, strict=True)] == split(text)
    gaps = zip([0, *tokens.ends], [*tokens.starts, len(text)], strict=True)
    assert all(a <= b and not text[a:b].replace("\u00ad", "").strip() for a, b in gaps)


def test_references_end_where_prose_resumes():
    prose = "We have shown that this is what it was. " * 60
    cited = "[1] A. Author. Sorting networks. Journal of Sorting, 3(2), 1999.\n" * 40
    text = f"{prose}\nAs the references\nshow.\n7. REFERENCES\n{cited}Appendix\n{prose}"
    tokens = tokenise(text)
    marked = tokens.starts[in_references(tokens)]
    assert marked[0] == text.index("7. REF")
    assert abs(marked[-1] - text.index("Appendix")) < 700
