"""Checks of the plain arguments that loaders take."""

import operator

from jax.sharding import Mesh


def integer(name: str, value: int, least: int) -> int:
    """Give a Python, NumPy or JAX integer as an `int`, and refuse anything else."""
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, not {value!r}") from None
    if number < least:
        raise ValueError(f"{name} must be at least {least}, not {number}")
    return number


def check_mesh(mesh: Mesh | None) -> None:
    if mesh is not None and not isinstance(mesh, Mesh):
        raise TypeError(f"mesh must be a Mesh, such as training.data_mesh(), not {mesh!r}")
