import pytest

from glocal_jax.text.variants import Variants

SAME = """
    solar cell/Solar Cells, data set/datasets/data-set, real-time/real time, study/studies,
    virus/viruses, analysis/analyses, bias/biases, matrix/matrices, child/children, box/boxes,
    larva/larvae, case/cases, GPU/GPUs, cache/caches, tumour/tumors, behavioural/behavioral,
    optimisation/optimization, haemoglobin/hemoglobin, oedema/edema, foetal/fetal, fibre/fibers,
    modelling/modeling, catalogue/catalog, defence/defense, sulphur/sulfur, ageing/aging,
    programmes/program, analyse/analyze, E. coli/E.coli, paediatric centres/pediatric center,
    œdema/edema, naïve/naive, Alzheimer's disease/Alzheimer disease, DNA/dna, PET/PETs,
    OIL RIGS/oil rig, COVID-19/Covid19, leaf/leaves
"""
DIFFERENT = """
    organ/organisation, C/C++, AIDS/aid, plan/plane, four/for, poet/pet, PM2.5/PM25,
    community/communication, filling/filing, rate/rat, PET/pets, PET/pet, PDA/PDAE,
    PET scan/pet scan,
    SARS/SAR, news/new, basis/base, economics/economic, university/universe, IL-1-2/IL-12
"""
SAME_IN = {
    "de": "erneuerbare Energie/erneuerbaren Energien, Wald/Wäldern, Lehrer/Lehrer:innen",
    "es": "red neuronal/redes neuronales, política pública/Políticas Públicas, economía/ECONOMIA",
    "fr": "énergie renouvelable/Energies renouvelables, cœur/coeur/cœurs, l'eau/l\u2019eau",
    "it": "rete neurale/reti neurali, stato/stati",
    "nl": "neuraal netwerk/neurale netwerken",
    "pt": "sistema ambiental/sistemas ambientais",
    "ru": "изменение климата/измене\u0301ния кли\u0301мата, временной ряд/временных рядов, "
    "ёлка/елки",
    "sv": "skog/skogar/skogen",
}
DIFFERENT_IN = {
    "de": "Bär/Bar, zählen/zahlen",
    "es": "campana/campaña, casa/caso, puerto/puerta, papa/papá, PDA/PDAE",
    "fr": "côte/côté, port/porte",
    "it": "casa/caso",
    "pt": "país/pais, PET/pets",
    "sv": "mål/mal",
}


def cases(english, others):
    rows = {"en": english, **others}.items()
    return [(code, forms.strip().split("/")) for code, row in rows for forms in row.split(",")]


@pytest.mark.parametrize(("language", "forms"), cases(SAME, SAME_IN), ids=str)
def test_variants_are_one_group_in_either_order(language, forms):
    for ordered in (forms, forms[::-1]):
        assert len(set(map(Variants(language).add, ordered))) == 1


@pytest.mark.parametrize(("language", "forms"), cases(DIFFERENT, DIFFERENT_IN), ids=str)
def test_other_words_are_not(language, forms):
    assert len(set(map(Variants(language).add, forms))) == 2
