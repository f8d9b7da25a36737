"""The structure of a pytree of arrays as JSON, which names no class to import."""

import collections
import functools
import itertools
from collections.abc import Iterator, Mapping, Sequence

import jax
import numpy as np
from jaxtyping import PyTree
from jraph import GraphsTuple

Description = list | int | None  # [kind, keys, children], an array's number, or nothing


def describe(tree: PyTree[np.ndarray]) -> Description:
    """Describe a tree, with its arrays numbered in the order of its leaves."""
    return _described(tree, itertools.count())


def _described(tree: PyTree[np.ndarray], numbers: Iterator[int]) -> Description:
    if tree is None:
        return None
    if isinstance(tree, np.ndarray):
        return next(numbers)
    entries = jax.tree.leaves_with_path(tree, is_leaf=lambda child: child is not tree)
    steps = [path[0] for path, _ in entries]
    keys = [getattr(step, "name", getattr(step, "key", None)) for step in steps]
    if isinstance(tree, Mapping):
        kind = "dict"
        for key in keys:
            if not isinstance(key, str | int):
                raise TypeError(f"a saved dict's keys must be strings or integers, not {key!r}")
    elif steps and all(isinstance(step, jax.tree_util.GetAttrKey) for step in steps):
        kind = "graph" if isinstance(tree, GraphsTuple) else "record"
    else:
        kind = "list" if isinstance(tree, list) else "tuple"
        keys = []
    return [kind, keys, [_described(child, numbers) for _, child in entries]]


def rebuild(description: Description, arrays: Sequence[np.ndarray]) -> PyTree[np.ndarray]:
    """Make the tree that a description stands for. It must name each array once, in order."""
    used: list[int] = []

    def build(description: Description) -> PyTree[np.ndarray]:
        if description is None:
            return None
        if isinstance(description, int):
            used.append(description)
            return arrays[description]
        kind, keys, children = description
        return _container(kind, keys, [build(child) for child in children])

    tree = build(description)
    if used != list(range(len(arrays))):
        raise ValueError("its tree does not name each array once")
    return tree


def _container(kind: str, keys: list, children: list) -> PyTree:
    match kind:
        case "graph":
            return GraphsTuple(**dict(zip(keys, children, strict=True)))
        case "record":
            return _record_class(tuple(keys))(*children)
        case "dict":
            return dict(zip(keys, children, strict=True))
        case "list":
            return children
        case "tuple":
            return tuple(children)
    raise ValueError(f"its tree has the unknown kind {kind!r}")


@functools.cache
def _record_class(fields: tuple[str, ...]) -> type:
    """Give one class for each set of fields, so that two loaded sets have equal trees."""
    return collections.namedtuple("Record", fields, rename=True)
