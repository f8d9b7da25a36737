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
    "A Framework for Tidal Power\nJürgen Weißmann, Käthe Müller\nInstitut für Wasserbau, "
    "Universität Rostock\nAlbert-Einstein-Straße 2, Rostock, Deutschland",
    *("Van der Waals heterostructures", "Die casting of aluminium", "Metformin pharmacokinetics"),
    *("Los Angeles smog", "El Niño forecasting", "Von Neumann algebras", "Naïve Bayes classifier"),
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
    formulas = (
        "Proof. \u03d5 holds iff ctr meets init or upd, so \u03c8k gives every state one step. " * 9
    )
    authors = (
        "Pieter Oosterhuis, Ana López de Lara, Tiina Mäkelä: renal dysplasia, case report\n" * 9
    )
    texts = [*ENGLISH[:5], formulas, authors, "Los Angeles area"]
    script = f"""
import sys
from glocal_jax.text.identification import identify
from glocal_jax.text.variants import Variants
assert {{identify(text) for text in {texts!a} if text not in Variants("en")}} == {{"en"}}
assert not {{"py3langid", "stopwordsiso", "Stemmer"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], cwd=ROOT, check=True)


@pytest.mark.parametrize("text", ENGLISH)
def test_short_english_with_foreign_names_stays_english(model, text):
    assert model.language_of(text) == "en"


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("O meio ambiente é protegido por meio de leis. Cuide do meio ambiente.", "meio ambiente"),
        ("Saúde e meio ambiente nas cidades", "meio ambiente"),
        ("Lo stato di diritto è in crisi, ed è già stato detto.", "stato di diritto"),
        ("Die semantische Suche findet Dokumente nach ihrer Bedeutung.", "semantische Suche"),
        ("Временной ряд описывает спрос, который является сезонным.", "Временной ряд"),
        ("Большие данные меняют науку.", "Большие данные"),
        ("Sin embargo, el embargo comercial sigue en la isla.", "embargo comercial"),
        ("Le ministre a été clair sur les maladies rares.", "maladies rares"),
    ],
)
def test_a_stop_list_hides_no_topic(model, text, wanted):
    found = listed(model, text)
    assert wanted in found
    assert not {"meio de leis", "stato", "который", "является", "été", "été clair"} & set(found)


def listed(model, text, **options):
    return [phrase.text for phrase in model.extract(text, top=200, **options)]


@pytest.mark.parametrize(
    ("code", "text"),
    [
        ("de", "Der Hund und die Katze spielen im Garten."),
        ("de", "Das Kind hat die Hand in der Tasche."),
        ("de", "In der Bank war ein Mann."),
        ("de", "Die Geschichte der Stadt"),
        ("de", "Kunst und Kultur in der Stadt"),
        ("es", "Agua y salud"),
        ("es", "CALIDAD DE LA LECHE"),
        ("es", "Calidad De La Leche"),
        ("fr", "Le prix du pain"),
        ("it", "La storia della città"),
        ("nl", "De prijs van het brood"),
        ("pt", "A qualidade da água"),
        ("ru", "Цена на хлеб"),
        ("sv", "Priset på bröd och mjölk"),
    ],
)
def test_a_short_text_is_read_as_with_its_language_named(model, code, text):
    assert model.language_of(text) == code
    found = listed(model, text)
    assert found and found == listed(model, text, language=code)
    assert not edges(found) & stop_words(code)


def edges(phrases):
    return {phrase.lower().split()[end] for phrase in phrases for end in (0, -1)}


HONEY = {
    "en": "The colour of honey depends on the flowers of the region and on the age of the comb. ",
    "es": "El color de la miel depende de las flores de la región y de la edad de la colmena. ",
    "pt": "A cor do mel depende das flores da região e da idade dos favos, que não é igual. ",
    "de": "Die Farbe des Honigs hängt von den Blüten der Gegend und von dem Alter der Waben ab. ",
    "fr": "La couleur du miel dépend des fleurs de la région et de l'âge de la ruche. ",
    "ru": "Цвет мёда зависит от цветов в округе и от того, как стары соты. ",
}
FUNCTION_WORDS = {
    *("the", "of", "on", "and", "el", "de", "la", "las", "y", "a", "do", "das", "da", "dos", "e"),
    *("que", "não", "é", "die", "des", "von", "den", "der", "und", "dem", "ab", "du", "et"),
    *("от", "в", "и", "того", "как"),
}


@pytest.mark.parametrize("n_english", [1, 6])
@pytest.mark.parametrize("codes", ["es", "pt", "de", "fr", "ru", "pt es", "de fr"])
def test_a_text_in_several_languages_lists_the_function_words_of_none(model, codes, n_english):
    parts = [HONEY["en"] * n_english, *(HONEY[code] for code in codes.split())]
    for text in ("\n\n".join(parts), "".join(reversed(parts))):
        found = listed(model, text)
        assert "honey" in " ".join(found)
        assert not edges(found) & FUNCTION_WORDS


@pytest.mark.parametrize("case", [str.lower, str.title, str.upper])
def test_a_long_text_is_identified_in_any_case(model, case):
    assert model.language_of(case(HONEY["es"] * 4)) == "es"


def test_a_title_s_translation_with_a_name_is_read_as_english(model):
    found = listed(model, "Calidad de la leche en Galicia / Milk quality in Galicia")
    assert "Milk quality" in found and "in" not in edges(found)


def test_english_keeps_the_foreign_words_of_its_terms(model):
    text = "We use de novo assembly for the genome, and measure the van der Waals forces in it."
    assert {"de novo assembly", "van der Waals forces"} <= set(listed(model, text))


@pytest.mark.parametrize(
    ("code", "text", "wanted"),
    [
        ("de", "Die Ärzt*innen und Lehrer:innen helfen den Schüler(innen).", "Lehrer:innen"),
        ("de", "Die Lehrer/-innen und Erzieher_innen fragen jede:r für sich.", "Lehrer/-innen"),
        ("de", "Die Lehrer·innen und der Rat.", "Lehrer·innen"),
        ("fr", "Les enseignant-e-s et les agriculteur-rice-s sont là.", "enseignant-e-s"),
        ("fr", "Les agriculteur·rice·s et les étudiant.e.s sont là.", "agriculteur·rice·s"),
        ("es", "Los alumnos/as y los niño(a)s de la escuela.", "alumnos/as"),
        ("it", "Nessun'opera copre quell'area, che s\u2019allaga da vent'anni.", "area"),
    ],
)
def test_no_ending_or_elided_word_is_listed(model, code, text, wanted):
    found = listed(model, text, language=code)
    assert wanted in found
    assert not edges(found) & {"innen", "rice", "as", "nessun", "quell", "vent", "jede:r"}
    assert not [phrase for phrase in found if phrase.startswith(("Nessun", "quell", "s\u2019"))]


@pytest.mark.parametrize(
    ("code", "text", "counts"),
    [
        ("es", "La campana y la campaña, y las campañas.", {"campana": 1, "campaña": 2}),
        ("es", "La casa y el caso, y los casos.", {"casa": 1, "caso": 2}),
        ("fr", "Le cœur, le coeur et le cœur.", {"cœur": 3}),
        ("ru", "климат и кли\u0301мат, и климат.", {"климат": 3}),
    ],
)
def test_a_phrase_s_occurrences_are_its_variants_and_no_other_words(model, code, text, counts):
    found = model.extract(text, language=code)
    assert {p.text.lower(): len(p.spans) for p in found} == counts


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
    assert model.language_of(f"{polish} " * 5) == "pl"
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
