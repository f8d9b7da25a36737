"""Checks of the plain arguments that loaders take."""

import numbers

from jax.sharding import Mesh


def is_integer(value: object) -> bool:
    return isinstance(value, numbers.Integral) and not isinstance(value, bool)


def integer(name: str, value: int, least: int) -> int:
    """Give a Python or NumPy integer as an `int`, and refuse anything else."""
    if not is_integer(value):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    if value < least:
        raise ValueError(f"{name} must be at least {least}, not {value}")
    return int(value)


def check_mesh(mesh: Mesh | None) -> None:
    if mesh is not None and not isinstance(mesh, Mesh):
        raise TypeError(f"mesh must be a Mesh, such as training.data_mesh(), not {mesh!r}")
