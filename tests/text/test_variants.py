import pytest

from glocal_jax.text.variants import variant_key

SAME = """
    solar cell/Solar Cells, data set/datasets/data-set, real-time/real time, study/studies,
    virus/viruses, analysis/analyses, bias/biases, matrix/matrices, child/children, box/boxes,
    larva/larvae, case/cases, GPU/GPUs, cache/caches, tumour/tumors, behavioural/behavioral,
    optimisation/optimization, haemoglobin/hemoglobin, oedema/edema, foetal/fetal, fibre/fibers,
    modelling/modeling, catalogue/catalog, defence/defense, sulphur/sulfur, ageing/aging,
    programmes/program, analyse/analyze, E. coli/E.coli, paediatric centres/pediatric center
"""
DIFFERENT = """
    organ/organisation, C/C++, AIDS/aid, plan/plane, four/for, poet/pet, PM2.5/PM25,
    community/communication, filling/filing, rate/rat
"""


@pytest.mark.parametrize("forms", SAME.split(","), ids=str.strip)
def test_variants_share_a_key(forms):
    assert len(set(map(variant_key, forms.split("/")))) == 1


@pytest.mark.parametrize("forms", DIFFERENT.split(","), ids=str.strip)
def test_other_words_do_not(forms):
    assert len(set(map(variant_key, forms.split("/")))) == 2


@pytest.mark.parametrize(
    ("language", "forms"),
    [
        ("fr", ("énergie renouvelable", "Energies renouvelables")),
        ("de", ("erneuerbare Energie", "erneuerbaren Energien")),
        ("ru", ("изменение климата", "изменения климата")),
    ],
)
def test_inflections_share_a_key(language, forms):
    assert len({variant_key(form, language) for form in forms}) == 1
