"""The stored format of a data set: a JSON header beside raw arrays.

folder/glocal.json   {"format": 2, "kind": "dataset", "metadata": {"tree": ...}, "arrays": [...],
                      "crc32": ...}
folder/N.bin         the bytes of the header's array N, in C order and little-endian

The arrays are the leaves of the tree, in order, and then the offsets. Format 1 lacks only the
header's own checksum. The tree is described in JSON and names no class, so opening a data set
imports and runs nothing of its choosing.
"""

import collections
import functools
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jaxtyping import PyTree
from jraph import GraphsTuple

from glocal_jax.errors import InputError
from glocal_jax.graphs.data.columns import byte_blocks, mapped
from glocal_jax.graphs.data.digests import checksum
from glocal_jax.graphs.data.examples import parts_of, with_parts
from glocal_jax.graphs.data.packing import Packed
from glocal_jax.graphs.dtypes import is_numeric
from glocal_jax.storage import folders

FORMAT = 2
KIND = "dataset"
Description = list | int | None  # [kind, keys, children], an array's number, or nothing


def save(packed: Packed, checksums: Sequence[int], folder: str | Path) -> None:
    tree = describe(packed.joined)
    with folders.new_folder(folder) as draft:
        entries = []
        for number, array in enumerate(jax.tree.leaves(packed)):
            with (draft / f"{number}.bin").open("wb") as file:
                file.writelines(byte_blocks(array))
            entry = {"type": array.dtype.name, "shape": array.shape, "crc32": checksums[number]}
            entries.append(entry)
        header = {"format": FORMAT, "kind": KIND, "metadata": {"tree": tree}, "arrays": entries}
        folders.write_header(draft, header)


def load(
    folder: str | Path, like: PyTree[GraphsTuple] | None, verify: bool
) -> tuple[Packed, list[int]]:
    """Give the arrays, and the checksums that were saved with them."""
    fields = {"kind", "metadata", "arrays"}
    header = folders.read_header(folder, "data set", FORMAT, fields, checked_from=2)
    if header["kind"] != KIND:
        raise InputError(f"{folder}: holds a {header['kind']!r}, not a {KIND!r}")
    with folders.as_damage(folder):
        description = header["metadata"]["tree"]
        arrays = [
            _opened(Path(folder, f"{number}.bin"), entry, verify)
            for number, entry in enumerate(header["arrays"])
        ]
        checksums = [entry["crc32"] for entry in header["arrays"]]
        offsets = arrays.pop()
        packed = Packed(rebuild(description, arrays), offsets)
        _check_offsets(packed)
    if like is None:
        return packed, checksums
    placeholders = _placeholders(like)
    if describe(placeholders) != description:
        raise InputError(f"{folder}: its graphs have other fields than the one given as like")
    return Packed(jax.tree.unflatten(jax.tree.structure(placeholders), arrays), offsets), checksums


def _opened(path: Path, entry: Mapping[str, Any], verify: bool) -> np.ndarray:
    dtype = np.dtype(entry["type"])
    shape = tuple(entry["shape"])
    if not is_numeric(dtype):
        raise ValueError(f"{path.name} holds {dtype}, not numbers")
    if not path.is_file():
        raise ValueError(f"{path.name} is missing")
    size = path.stat().st_size
    expected_size = math.prod(shape) * dtype.itemsize
    if size != expected_size:
        raise ValueError(f"{path.name} has {size:,} bytes, not {expected_size:,}")
    with path.open("rb") as file:
        array = mapped(file, dtype, shape)
    if verify and checksum(array) != entry["crc32"]:
        raise ValueError(f"the checksum of {path.name} differs")
    return array


def _check_offsets(packed: Packed) -> None:
    offsets = packed.offsets
    lengths_agree = packed.map(lambda array, part, axis: len(array) == offsets[part, axis, -1])
    count_up_from_zero = not offsets[..., 0].any() and (packed.sizes >= 0).all()
    if not all(jax.tree.leaves(lengths_agree)) or not count_up_from_zero:
        raise ValueError("its offsets do not fit its arrays")


def _placeholders(like: PyTree[GraphsTuple]) -> PyTree[GraphsTuple]:
    """Give `like` with an empty array wherever a packed set has an array."""
    parts = [
        graph._replace(senders=0, receivers=0, n_node=0, n_edge=0)  # they may be None, or lists
        for graph in parts_of(like, "like")
    ]
    return jax.tree.map(lambda _: np.zeros(0), with_parts(like, parts))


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
