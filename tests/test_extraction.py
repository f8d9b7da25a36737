import copy

import pytest

import glocal_jax
from tests.readers.samples import ABSTRACT


def test_a_table_is_not_a_list_of_texts():
    class Frame(list):  # as pandas', it iterates over its columns' names
        columns = ("text",)

    with pytest.raises(TypeError, match="pass a column"):
        glocal_jax.load("textrank").extract_many(Frame(["text"]))


@pytest.mark.parametrize("name", ["papers", "posts"])
def test_a_model_that_has_been_used_can_be_copied(name):
    model = glocal_jax.load(name)
    phrases = model.extract(ABSTRACT)
    assert copy.deepcopy(model).extract(ABSTRACT) == phrases


def test_a_phrase_in_underscores_is_found():
    text = ABSTRACT.replace("marsh erosion", "_marsh erosion_")
    found = {phrase.text: phrase for phrase in glocal_jax.load("papers").extract(text)}
    assert {text[start:end] for start, end in found["marsh erosion"].spans} == {"marsh erosion"}
