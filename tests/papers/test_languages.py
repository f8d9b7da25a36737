"""The shipped model in other languages than English."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

import glocal_jax
from experiments.corpora.unseen import read_portuguese_news
from glocal_jax.extraction import TextWarning
from glocal_jax.extraction.scores import count_matches
from glocal_jax.text.languages import LANGUAGES, stop_words
from glocal_jax.text.stemming import stem

ROOT = Path(__file__).parents[2]
# A text, and phrases that must be among its best five.
SAMPLES = {
    "de": (
        "Künstliche Intelligenz schützt die Wälder. Wir zeigen, wie künstliche Intelligenz den "
        "Borkenkäfer in den Wäldern früh erkennt.",
        {"künstliche intelligenz", "borkenkäfer"},
    ),
    "es": (
        "La energía solar crece en las islas. Se estudia el consumo de agua de la energía solar, "
        "y el consumo de agua de los hoteles.",
        {"energía solar", "consumo de agua"},
    ),
    "fr": (
        "Jeanne Martin défend l\u2019assurance chômage\n\nMardi, Jeanne Martin a présenté une loi "
        "sur l'assurance chômage. L'État doit aider la Côte d'Ivoire, a-t-elle dit.",
        {"jeanne martin", "assurance chômage", "côte d'ivoire", "état"},
    ),
    "it": (
        "L'intelligenza artificiale cambia il mercato del lavoro. Si misura l'effetto "
        "dell'intelligenza artificiale sul mercato del lavoro.",
        {"intelligenza artificiale", "mercato del lavoro"},
    ),
    "nl": (
        "Duurzame energie is goedkoop. Dit onderzoek gaat over de prijs van duurzame energie en "
        "over de zeespiegel.",
        {"duurzame energie"},
    ),
    "pt": (
        "O sistema de saúde de São Paulo está em crise. O governo prometeu mais médicos para o "
        "sistema de saúde.",
        {"sistema de saúde", "são paulo"},
    ),
    "ru": (
        "Изменение климата влияет на урожай. Нейронные сети позволяют оценить последствия "
        "изменения климата, и нейронные сети дёшевы.",
        {"изменение климата", "нейронные сети"},
    ),
    "sv": (
        "Förnybar energi är viktig för svenska skogar. Vi undersöker hur förnybar energi kan "
        "minska utsläppen av koldioxid.",
        {"förnybar energi"},
    ),
}
ENGLISH = [
    *("", "Photosynthesis.", "Sizing router buffers.", "hybrid gauss-trapezoidal quadrature rules"),
    "Zhang Wei, José de la Cruz, Ludwig van Beethoven, Charles de Gaulle",
    "El Niño and La Niña effects in São Paulo and Rio de Janeiro",
    "Drosophila melanogaster in vivo de novo assembly",
    "Les Misérables, À la recherche du temps perdu and Le rouge et le noir are novels.",
    "GRAPH NETWORKS FOR THE POWER OF TIDAL TURBINES IN THE NORTH OF SCOTLAND AND IN WALES",
]


@pytest.fixture(scope="module")
def model():
    return glocal_jax.load("papers")


def test_each_language_has_a_sample():
    assert {*SAMPLES, "en"} == set(LANGUAGES)


@pytest.mark.parametrize("code", SAMPLES)
def test_a_language_is_identified_and_gives_its_phrases_at_their_offsets(model, code):
    text, wanted = SAMPLES[code]
    phrases = model.extract(text, top=5)
    assert model.language_of(text) == code
    assert phrases == model.extract(text, top=5, language=code.upper())
    assert wanted <= {phrase.text.lower() for phrase in phrases}
    for phrase in phrases:
        assert phrase.text in {text[start:end] for start, end in phrase.spans}
        assert phrase.text.split()[-1].lower() not in stop_words(code)
        assert 0 < phrase.score < 1


@pytest.mark.parametrize("text", ["", " ", "le la les", "12 ?"])
def test_nothing_to_find(model, text):
    assert model.extract(text, language="fr") == []


def test_english_stays_english_and_loads_no_other_language_s_library():
    script = f"""
import sys
from glocal_jax.text.identification import identify
from glocal_jax.text.variants import variant_key
assert {{identify(text) for text in {ENGLISH[:5]!a} if variant_key(text)}} == {{"en"}}
assert not {{"py3langid", "stopwordsiso", "Stemmer"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], cwd=ROOT, check=True)


@pytest.mark.parametrize("text", ENGLISH)
def test_short_english_with_foreign_names_stays_english(model, text):
    assert model.language_of(text) == "en"


@pytest.mark.parametrize(
    ("code", "text"),
    [
        ("de", "Keime wie E. coli wachsen z. B. nicht im Eis, z. B. kleiner Seen."),
        ("fr", "Selon Marie D. plusieurs puits et Paul R. signalent E. coli dans la ville."),
    ],
)
def test_an_initial_joins_a_species_but_no_ordinary_word(model, code, text):
    phrases = [phrase.text for phrase in model.extract(text, language=code, top=100)]
    assert "E. coli" in phrases
    assert not [phrase for phrase in phrases if "." in phrase.replace("E. coli", "")]


def test_a_mixed_stream_keeps_its_order(model):
    texts = [SAMPLES["fr"][0], "Tidal turbines leave wakes.", SAMPLES["ru"][0], "Osmosis."]
    together = [[p.text for p in phrases] for phrases in model.extract_many(texts)]
    assert together == [[p.text for p in model.extract(text)] for text in texts]
    assert model.explain(texts[0]) == (model.extract(texts[0]), None, [])


def test_a_language_that_is_not_supported_gets_a_warning(model):
    polish = "Zmiany klimatu wpływają na rolnictwo w Polsce, ale nie jest to jedyny problem."
    with pytest.warns(TextWarning, match="'pl' is not supported"):
        assert "ale" not in [phrase.text for phrase in model.extract(polish)]
    with pytest.warns(TextWarning, match="'xx' is not supported"):
        model.extract("Osmosis.", language="xx")


def test_no_other_model_is_rerouted():
    own = glocal_jax.load(ROOT / "tests" / "stored" / "format3" / "scorer")
    assert own.language_of(SAMPLES["fr"][0]) == "en"
    with pytest.raises(glocal_jax.InputError, match="only the shipped papers model"):
        own.extract_many([], language="fr")


def test_it_scores_on_portuguese_news_what_the_results_record(model, data):
    documents = read_portuguese_news(data)
    found = model.extract_many(document.text for document in documents)
    rankings = [[stem(phrase.text) for phrase in phrases] for phrases in found]
    f1 = count_matches(rankings, [document.gold for document in documents], 10).micro().f1
    recorded = json.loads((ROOT / "experiments" / "results" / "languages.json").read_text())
    assert f1 == pytest.approx(recorded["papers"]["all"]["f1@10"], abs=0.15)
    assert f1 > 1.1 * max(recorded[f"yake {n}"]["all"]["f1@10"] for n in (1, 2, 3))
