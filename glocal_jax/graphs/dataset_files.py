"""The stored format of a data set: a JSON header beside raw arrays. No pickle.

folder/glocal.json   {"format": 1, "kind": "dataset", "metadata": {"tree": ...}, "arrays": [...]}
folder/N.bin         the bytes of the header's array N, in C order and little-endian

The arrays are the leaves of the tree, in order, and then the offsets.
"""

import collections
import functools
import math
import zlib
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jraph import GraphsTuple

from glocal_jax import stored
from glocal_jax.errors import InputError
from glocal_jax.graphs.columns import blocks, mapped
from glocal_jax.graphs.packing import Packed, is_graph, is_numeric, parts_of, with_parts

FORMAT = 1
KIND = "dataset"

# One class for each set of fields, so that two loaded sets have equal trees.
_record: Any = functools.cache(lambda fields: collections.namedtuple("Record", fields, rename=True))
_CONTAINERS: dict[str, Callable[[list[Any], list[Any]], Any]] = {
    "graph": lambda keys, values: GraphsTuple(**dict(zip(keys, values, strict=True))),
    "record": lambda keys, values: _record(tuple(keys))(*values),
    "dict": lambda keys, values: dict(zip(keys, values, strict=True)),
    "list": lambda _, values: values,
    "tuple": lambda _, values: tuple(values),
}


def _described(tree: Any, numbers: Iterator[int]) -> Any:
    """Describe a pytree in JSON: null, a leaf's number, or [kind, keys, children]."""
    if tree is None:
        return None
    if isinstance(tree, np.ndarray):
        return next(numbers)
    entries = jax.tree.leaves_with_path(tree, is_leaf=lambda child: child is not tree)
    paths = [path[0] for path, _ in entries]
    keys = [getattr(path, "name", getattr(path, "key", None)) for path in paths]
    if isinstance(tree, Mapping):
        kind = "dict"
        if odd := [key for key in keys if not isinstance(key, str | int)]:
            raise TypeError(f"a saved dict's keys must be strings or integers, not {odd[0]!r}")
    elif paths and all(isinstance(path, jax.tree_util.GetAttrKey) for path in paths):
        kind = "graph" if is_graph(tree) else "record"
    else:
        kind, keys = "list" if isinstance(tree, list) else "tuple", []
    return [kind, keys, [_described(child, numbers) for _, child in entries]]


def _built(description: Any, arrays: list[np.ndarray]) -> Any:
    if not isinstance(description, list):
        return None if description is None else arrays[description]
    kind, keys, children = description
    return _CONTAINERS[kind](keys, [_built(child, arrays) for child in children])


def _checksum(array: np.ndarray) -> int:
    return functools.reduce(lambda crc, block: zlib.crc32(block, crc), blocks(array), 0)


def save(packed: Packed, folder: str | Path) -> None:
    arrays = jax.tree.leaves(packed)
    tree = _described(packed.joined, iter(range(len(arrays))))
    with stored.new_folder(folder) as draft:
        for number, array in enumerate(arrays):
            with (draft / f"{number}.bin").open("wb") as file:
                file.writelines(blocks(array))
        entries = [{"type": a.dtype.name, "shape": a.shape, "crc32": _checksum(a)} for a in arrays]
        header = {"format": FORMAT, "kind": KIND, "metadata": {"tree": tree}, "arrays": entries}
        stored.write_header(draft, header)


def _opened(path: Path, entry: Mapping[str, Any], verify: bool) -> np.ndarray:
    dtype, shape = np.dtype(entry["type"]), tuple(entry["shape"])
    if not is_numeric(dtype):
        raise ValueError(f"{path.name} holds {dtype}, not numbers")
    if not path.is_file():
        raise ValueError(f"{path.name} is missing")
    if (size := path.stat().st_size) != (wanted := math.prod(shape) * dtype.itemsize):
        raise ValueError(f"{path.name} has {size:,} bytes, not {wanted:,}")
    with path.open("rb") as file:
        array = mapped(file, dtype, shape)
    if verify and _checksum(array) != entry["crc32"]:
        raise ValueError(f"the checksum of {path.name} differs")
    return array


def load(folder: str | Path, like: Any, verify: bool) -> Packed:
    header = stored.read_header(folder, "data set", FORMAT, {"kind", "metadata", "arrays"})
    if header["kind"] != KIND:
        raise InputError(f"{folder}: holds a {header['kind']!r}, not a {KIND!r}")
    with stored.as_damage(folder):
        *arrays, offsets = (
            _opened(Path(folder, f"{number}.bin"), entry, verify)
            for number, entry in enumerate(header["arrays"])
        )
        packed = Packed(_built(header["metadata"]["tree"], arrays), offsets)
        agree = packed.map(lambda array, part, axis: len(array) == offsets[part, axis, -1])
        if not all(jax.tree.leaves(agree)) or offsets[..., 0].any() or (packed.sizes < 0).any():
            raise ValueError("its offsets do not fit its arrays")
    if like is None:
        return packed
    filled = [g._replace(senders=0, receivers=0, n_edge=0) for g in parts_of(like)]  # may be None
    marks = jax.tree.map(lambda _: np.zeros(0), with_parts(like, filled))
    if _described(marks, iter(range(len(jax.tree.leaves(marks))))) != header["metadata"]["tree"]:
        raise InputError(f"{folder}: its graphs have other fields than the one given as like")
    return Packed(jax.tree.unflatten(jax.tree.structure(marks), arrays), offsets)
