"""Check arguments and settings against their types and ranges.

A frozen dataclass of settings inherits from `Checked`, and then checks its fields when it is made.
"""

import dataclasses
import functools
import math
import numbers
import typing
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

import numpy as np

from glocal_jax.errors import InputError


@dataclasses.dataclass(frozen=True)
class Range:
    """The values of a number, as in `Annotated[float, Range(most=1)]`. Both ends are included."""

    least: float = 0
    most: float | None = None  # None for any finite number
    excluded: float | None = None  # an end that is not included

    def __contains__(self, value: float) -> bool:
        is_low_enough = math.isfinite(value) if self.most is None else value <= self.most
        return is_low_enough and value >= self.least and value != self.excluded

    def __str__(self) -> str:
        lower = f"above {self.least}" if self.excluded == self.least else f"from {self.least}"
        if self.most in (None, math.inf):
            return lower
        return f"{lower} to {'below ' if self.excluded == self.most else ''}{self.most}"


# A plain `int` or `float` is finite and from 0.
Count = Annotated[int, Range(1)]
Seed = Annotated[int, Range(most=2**32 - 1)]
Positive = Annotated[float, Range(excluded=0)]
Share = Annotated[float, Range(most=1)]
BelowOne = Annotated[float, Range(most=1, excluded=1)]


@functools.cache
def field_types(settings: type) -> dict[str, Any]:
    hints = typing.get_type_hints(settings, include_extras=True)
    return {field.name: hints[field.name] for field in dataclasses.fields(settings)}


def checked(value: Any, kind: Any) -> Any:
    """Give a value as plain Python of its type, or raise a `ValueError` of what was wanted."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if getattr(value, "shape", None) == ():  # a scalar of NumPy or JAX
        value = value.item()
    if origin is Annotated:
        return _number(value, *arguments)
    if kind in (int, float):
        return _number(value, kind, Range())
    if type(None) in arguments:
        return None if value is None else checked(value, arguments[0])
    if origin is tuple:
        if not isinstance(value, tuple | list | range | np.ndarray):
            raise ValueError("a list")
        return tuple(checked(item, arguments[0]) for item in value)
    if origin is Literal and value not in arguments:
        raise ValueError(f"one of {', '.join(map(str, arguments))}")
    if kind is str and not isinstance(value, str):
        raise ValueError("text")
    if kind is bool and value not in (True, False):
        raise ValueError("true or false")
    return bool(value) if kind is bool else value


def _number(value: Any, kind: type, allowed: Range) -> float:
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if is_number and value in allowed:
        if kind is float or value == math.inf:
            return float(value)
        if value == int(value):
            return int(value)
    raise ValueError(f"a {'whole ' if kind is int else ''}number {allowed}")


def checked_field(name: str, value: Any, kind: Any) -> Any:
    """Give a value as plain Python of its type, or raise an `InputError` that names it."""
    try:
        return checked(value, kind)
    except ValueError as wanted:
        raise InputError(f"{name} must be {wanted}, not {value!r}") from None


def whole_number(name: str, value: object, least: int = 0) -> int:
    """Give a whole number of Python, NumPy or JAX as an `int`, and refuse anything else."""
    return checked_field(name, value, Annotated[int, Range(least)])


class Checked:
    """A frozen dataclass that refuses a wrong type or range, and makes NumPy's scalars plain."""

    def __post_init__(self) -> None:
        own_class: type = type(self)
        for name, kind in field_types(own_class).items():
            object.__setattr__(self, name, checked_field(name, getattr(self, name), kind))


class Sections:
    """A frozen dataclass whose fields are frozen dataclasses of settings."""

    def __post_init__(self) -> None:
        for name, section in vars(self).items():  # a section need not be `Checked`
            for field in dataclasses.fields(section):
                if typing.get_origin(field.type) is Literal:
                    checked_field(f"{name}.{field.name}", getattr(section, field.name), field.type)

    def updated(self, **sections: Mapping[str, Any]) -> Self:
        """Override fields by section: `config.updated(training={"seed": 1})`."""
        changed = {}
        for name, values in sections.items():
            try:
                changed[name] = dataclasses.replace(getattr(self, name), **values)
            except InputError as error:  # its message begins with the field's name
                raise InputError(f"{name}.{str(error).removeprefix(f'{name}.')}") from None
        return type(self)(**vars(self) | changed)

    def with_preset(self, presets: Mapping[str, Mapping[str, Any]], name: str) -> Self:
        if name not in presets:
            raise ValueError(f"the presets are {', '.join(presets)}, not {name!r}")
        return self.updated(**presets[name])
