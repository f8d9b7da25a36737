import copy
import operator

import numpy as np
import pytest

import glocal_jax
from glocal_jax.graphs.batching.padded_shapes import Buckets
from glocal_jax.graphs.batching.streaming import host_batches
from glocal_jax.graphs.convert.edge_lists import make_graph
from glocal_jax.graphs.shapes import Shape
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


def test_a_batch_is_given_before_much_more_is_read():
    """Otherwise the network would wait until every text had been analysed."""
    buckets = Buckets([Shape(10, 4, 33)])
    examples = iter([make_graph(4, [], [], np.zeros(4))] * 41)
    batches = host_batches(examples, buckets)
    assert next(batches)[1] == 2
    assert operator.length_hint(examples) >= 37
    assert [count for _, count in batches] == [2] * 19 + [1]
