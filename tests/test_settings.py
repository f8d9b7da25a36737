"""A config checks itself when it is made."""

import dataclasses
import json
import math
from typing import Literal

import jax.numpy as jnp
import numpy as np
import pytest

from glocal_jax import InputError
from glocal_jax.settings import BelowOne, Checked, Count, Sections
from glocal_jax.training import TrainConfig

FIELDS = [field.name for field in dataclasses.fields(TrainConfig)]


@dataclasses.dataclass(frozen=True)
class Network(Checked):
    layer: Literal["gcn", "gat"] = "gcn"
    widths: tuple[Count, ...] = (8,)
    dropout: BelowOne = 0.0
    shortlist: Count | None = None
    bias: bool = True


@dataclasses.dataclass(frozen=True)
class Config(Sections):
    network: Network = dataclasses.field(default_factory=Network)


@pytest.mark.parametrize("value", [-1, math.nan, -math.inf, "1", True, [1], 1j, np.ones(2)])
def test_no_setting_takes_what_is_no_number_from_zero(value):
    for name in FIELDS:
        with pytest.raises(InputError, match=f"^{name} must be a (whole )?number"):
            TrainConfig(**{name: value})


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("average", 1.5),
        ("epochs", 0),
        ("epochs", 2.5),
        ("decay", -0.5),
        ("learning_rate", math.inf),
        ("batch_size", 0),
        ("seed", 2**32),
    ],
)
def test_a_setting_out_of_range_is_refused(name, value):
    with pytest.raises(InputError, match=f"^{name} must be .*, not {value}$"):
        TrainConfig(**{name: value})


@pytest.mark.parametrize("scalar", [np.int64, np.uint8, np.float32, np.array, jnp.int32, float])
def test_scalars_of_any_library_become_plain(scalar):
    names = set(FIELDS) - {"average"}
    given, plain = (TrainConfig(**dict.fromkeys(names, make(1))) for make in (scalar, int))
    assert json.dumps(dataclasses.asdict(given)) == json.dumps(dataclasses.asdict(plain))


def test_no_limit_may_be_written_as_none_or_infinity():
    assert TrainConfig(clip=None, average=False) == TrainConfig()
    assert TrainConfig(patience=math.inf, clip=math.inf).patience == math.inf


def test_lists_choices_and_flags_are_checked_and_an_error_names_the_section():
    made = Network(np.str_("gat"), np.array([2, 3]), shortlist=np.int8(4), bias=np.False_)
    assert repr(made) == repr(Network("gat", (2, 3), 0.0, 4, False))
    wrong = {"layer": "GAT", "widths": [0], "dropout": 1, "shortlist": 0, "bias": "no"}
    for name, value in wrong.items():
        with pytest.raises(InputError, match=rf"^network\.{name} must be "):
            Config().updated(network={name: value})
