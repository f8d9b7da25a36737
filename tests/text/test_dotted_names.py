import pytest

from glocal_jax.papers.candidates import phrase_key
from glocal_jax.text.dotted_names import with_dotted_names
from glocal_jax.text.stemming import stem
from glocal_jax.text.tokens import tokenise

NAMES = [
    *("E. coli", "E.coli", "E. Coli", "e. coli", "S.\naureus", "S.\u00a0aureus", "C. difficile"),
    *("M. tuberculosis", "L. monocytogenes", "Ae. aegypti", "St. Louis", "Node.js", "D3.js"),
    *("ASP.NET", ".NET", "Socket.IO", "H.264", "B.1.1.7", "ClinicalTrials.gov", "data.table"),
]


def words(text):
    tokens = with_dotted_names(text, tokenise(text))
    found = [text[a:b] for a, b in zip(tokens.starts, tokens.ends, strict=True)]
    assert found == [tokens.spellings[word] for word in tokens.word]
    return found


@pytest.mark.parametrize("name", NAMES)
def test_a_name_is_one_token_with_the_key_of_its_gold(name):
    text = f"We use {name} and {name}."
    assert words(text) == ["We", "use", name, "and", name, "."]
    assert with_dotted_names(text, tokenise(text)).keys[2] == phrase_key(stem(name))


@pytest.mark.parametrize(
    "text",
    [
        *("in hepatitis B. Patients were", "the set S. where", "good results.The next"),
        *("good results.however it", "see Fig.3 and A.1", "B. results", "vitamin D.\n\ncoli"),
        *("", ".", "a.", "in cells.DNA was", f"{'x' * 60}.{'y' * 60}"),
    ],
)
def test_other_dots_join_nothing(text):
    assert len(words(text)) == len(tokenise(text))


def test_a_title_s_capitals_follow_the_text():
    assert words("On S. Pyogenes. We grew S. pyogenes.")[1] == "S. Pyogenes"
