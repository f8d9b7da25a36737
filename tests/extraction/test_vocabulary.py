"""A term finds its inflections and spellings, and no other word."""

import pytest

from glocal_jax.extraction.vocabulary import Vocabulary


def found(terms, text, language="en"):
    phrases = Vocabulary(tuple(terms)).rank(text, language, iter(()))
    return sorted([text[start:end] for start, end in phrase.spans] for phrase in phrases)


@pytest.mark.parametrize(
    ("language", "term", "forms", "others"),
    [
        ("en", "university", "Universities, university", "universe, universal"),
        ("en", "organization", "organisations", "organs, organized, organic"),
        ("en", "generation", "generations", "general, generated, generic"),
        ("en", "mining", "Mining", "mines, mined"),
        ("en", "network", "networks", "networking"),
        ("en", "vaccinate", "vaccinated, vaccinates", "vaccine, vaccination"),
        ("en", "alveolus", "alveoli", "alveolar"),
        ("en", "diagnosis", "diagnoses", "diagnose, diagnostic"),
        ("en", "leaf", "leaves", "leave"),
        ("en", "news", "news", "new"),
        ("en", "aid", "aid, aids", "AIDS"),
        ("en", "PET", "PET, PETs", "pet, pets"),
        ("en", "e-mail", "email, E-mails, e mail", "mail"),
        ("en", "email", "e-mail", "mail"),
        ("en", "Alzheimer disease", "Alzheimer's disease, Alzheimer\u2019s Disease", "Alzheimer's"),
        ("en", "Crohn's disease", "Crohn disease, Crohns disease", "Crohn"),
        ("en", "Graves disease", "Graves' disease", "disease"),
        ("de", "Wald", "Wälder, Wäldern", "Waldung"),
        ("de", "Lehrer", "Lehrern, Lehrer:innen", "Lehre"),
        ("es", "universidad", "universidades", "universo, universal"),
        ("es", "campana", "campanas", "campaña"),
        ("fr", "coeur", "cœur, cœurs", "cour"),
        ("fr", "travail", "travaux", "travailleur"),
        ("it", "stato", "stato, stati", "è, sono"),
        ("it", "rete neurale", "reti neurali", "rete"),
        ("ru", "временной ряд", "временно\u0301й ряд, временны\u0301х рядо\u0301в", "ряд"),
        ("ru", "за\u0301мок", "замок", "замена"),
    ],
)
def test_a_term_finds_its_forms_alone(language, term, forms, others):
    assert found([term], f"{others}, {forms}, {others}.", language) == [forms.split(", ")]


def test_the_short_words_of_a_heading_are_no_acronyms():
    assert found(["oil rig"], "OIL RIGS AT SEA\n\nIt is cold.") == [["OIL RIGS"]]
    assert found(["OIL RIGS"], "An oil rig is cold.") == [["oil rig"]]


def test_the_short_words_of_a_vocabulary_in_capitals_are_no_acronyms():
    assert found(["SOIL", "CLIMATE CHANGE"], "The soil is dry.") == [["soil"]]
    assert found(["PET", "MRI"], "A pet has no PET.") == [["PET"]]


def test_two_forms_of_a_term_give_one_phrase():
    assert found(["cell", "cells"], "A cell has no cells.") == [["cell", "cells"]]


def test_each_language_of_a_text_has_its_own_inflections():
    text = "Las redes de la ciudad son lentas. The networks of the cities are slow."
    assert found(["red", "city"], text, "es") == [["cities"], ["redes"]]
