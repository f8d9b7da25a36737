"""What a list holds: no fragments or variants, and only what a user's vocabulary allows."""

from pathlib import Path

import pytest

import glocal_jax

ROOT = Path(__file__).parents[2]
PAPER = (ROOT / "examples" / "tidal-power.txt").read_text()
FEVER = (
    "Rift Valley fever in goats\n\nRift Valley fever spreads with rain. We compare Rift Valley "
    "fever with E. coli, and map E. coli with Node.js. Tumour data sets, tumor datasets and each "
    "tumor data-set show a novel method, for the state of the art in vitamin A. Who aids the WHO?"
)


@pytest.fixture(scope="module")
def model():
    return glocal_jax.load("papers")


def texts(phrases):
    return [phrase.text for phrase in phrases]


def fragments(phrases):
    return [
        phrase.text
        for at, phrase in enumerate(phrases)
        if all(
            any(a <= start and end <= b for better in phrases[:at] for a, b in better.spans)
            for start, end in phrase.spans
        )
    ]


@pytest.mark.parametrize("text", [FEVER, PAPER], ids=["abstract", "paper"])
def test_no_fragment_is_listed(model, text):
    assert fragments(model.extract(text, top=200)) == []


def test_a_part_is_listed_when_the_options_bar_the_whole(model):
    assert "fever" not in texts(model.extract(FEVER, top=100))
    assert "fever" in texts(model.extract(FEVER, top=100, max_words=1))


def test_dotted_names_stay_whole_and_variants_take_one_place(model):
    found = texts(model.extract(FEVER, top=100))
    assert {"E. coli", "Node.js"} <= set(found)
    assert not {"E", "coli", "Node", "js"} & set(found)
    variants = {"Tumour data sets", "tumor datasets", "tumor data-set"}
    assert len(variants & set(found)) == 1


def test_a_release_s_model_keeps_its_fragments_and_split_names():
    found = glocal_jax.load(ROOT / "tests" / "stored" / "format2" / "scorer").extract(FEVER, 200)
    assert fragments(found)
    assert "coli" in texts(found) and "E. coli" not in texts(found)


@pytest.mark.parametrize("name", ["papers", "tfidf", "kpminer", "posts"])
def test_a_vocabulary_s_terms_are_all_that_is_ranked(name):
    terms = ["goat", "state-of-the-art", "Vitamin A", "e. coli", "tumor data set", "wind farm", ""]
    phrases = glocal_jax.load(name).extract(FEVER, vocabulary=iter([*terms, "WHO", "AIDS"]))
    assert sorted([FEVER[a:b] for a, b in phrase.spans] for phrase in phrases) == [
        ["E. coli", "E. coli"],
        ["Tumour data sets", "tumor data-set"],
        ["WHO"],
        ["goats"],
        ["state of the art"],
        ["vitamin A"],
    ]
    assert phrases == sorted(phrases, key=lambda phrase: -phrase.score)


def test_a_term_keeps_the_model_s_score_in_a_large_vocabulary(model):
    best = model.extract(PAPER, top=3)
    terms = [*(f"absent{n} term" for n in range(5000)), *texts(best)]
    for found in model.extract_many([PAPER] * 2, vocabulary=terms):
        assert [p.score for p in found] == pytest.approx([p.score for p in best], abs=1e-5)
    assert model.extract(PAPER, vocabulary=[]) == []


def test_terms_and_stop_words_follow_the_language(model):
    text = "L'énergie solaire et les énergies solaires réduisent le coût de l'eau potable."
    [phrase] = model.extract(text, language="fr", vocabulary=["Energie solaire"])
    assert phrase.spans == [(2, 17), (25, 42)]
    assert "solaire" not in " ".join(texts(model.extract(text, stop_words=["solaires"])))


def test_stop_words_bar_any_phrase_that_holds_them(model):
    found = texts(model.extract(FEVER, top=100, stop_words=["Fevers", "novel", "set", "map E"]))
    assert {"Rift Valley", "method", "E. coli"} <= set(found)
    assert not [text for text in found if any(w in text for w in ("fever", "novel", "-set", "p E"))]


def test_a_stop_word_spares_other_words_of_its_stem(model):
    text = "Generative models aid general practice. Universal care needs universities."
    found = texts(model.extract(text, top=100, stop_words=["general", "university"]))
    assert {"Generative models", "Universal care"} <= set(found)
    assert not [text for text in found if "general" in text or "universities" in text]


@pytest.mark.parametrize("option", ["vocabulary", "stop_words"])
@pytest.mark.parametrize("value", ["solar cell", [float("nan")], Path("terms.txt")])
def test_only_a_list_of_strings_is_taken(model, option, value):
    with pytest.raises(TypeError, match=f"{option} takes a list"):
        model.extract(FEVER, **{option: value})
