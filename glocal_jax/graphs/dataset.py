"""Many graphs as a few arrays."""

import contextlib
import operator
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np

from glocal_jax.graphs import dataset_files
from glocal_jax.graphs.columns import Column
from glocal_jax.graphs.packing import Packed, is_graph, pack

_CHUNK_EXAMPLES, _CHUNK_BYTES = 128, 8 << 20  # the most that is held unpacked


class Dataset(Sequence[Any]):
    """Graphs packed end to end, from which `Batcher` gathers a batch in one go.

    `dataset[i]` is a graph of read-only views. A slice, or an array of numbers or of booleans,
    gives a new `Dataset`.

    Args:
        graphs: any iterable of GraphsTuples, whose nodes, edges and globals may be any pytrees of
            arrays. An item may also be a tuple of graphs that belong together. They are read once,
            a few at a time, and an array that passes 32 MB goes on growing in a temporary file.
    """

    def __init__(self, graphs: Iterable[Any]) -> None:
        if is_graph(graphs):
            raise TypeError("Dataset takes a list of graphs: write Dataset([graph])")
        if isinstance(graphs, str | Path):
            raise TypeError("Dataset takes graphs; Dataset.load(folder) opens a saved one")
        self.packed: Packed = graphs.packed if isinstance(graphs, Dataset) else _packed(graphs)

    def __len__(self) -> int:
        return self.packed.offsets.shape[-1] - 1

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice) or np.ndim(index):
            return Dataset(map(self.__getitem__, np.arange(len(self))[index]))
        if not -len(self) <= (number := operator.index(index)) < len(self):
            raise IndexError(f"there is no graph {number} among {len(self)}")
        number %= len(self)
        bounds = self.packed.offsets[..., number : number + 2].tolist()
        return self.packed.map(lambda array, part, axis: array[slice(*bounds[part][axis])])

    def __repr__(self) -> str:
        n_node, n_edge, _ = self.packed.offsets[..., -1].sum(axis=0)
        return f"<Dataset of {len(self):,} graphs, {n_node:,} nodes and {n_edge:,} edges>"

    @property
    def nbytes(self) -> int:
        return _nbytes(self.packed)

    def save(self, folder: str | Path) -> None:
        """Write a new folder, all at once or not at all. An existing one is never replaced."""
        dataset_files.save(self.packed, folder)

    @classmethod
    def load(cls, folder: str | Path, *, like: Any = None, verify: bool = True) -> "Dataset":
        """Map a saved data set into memory. Opening one runs no code of its choosing.

        Args:
            like: an example, to get back your own classes of pytree. Without it they are named
                tuples or dicts with the same fields.
            verify: whether to read it once through for its checksums. Sizes are always checked.
        """
        dataset = cls.__new__(cls)
        dataset.packed = dataset_files.load(folder, like, verify)
        return dataset


def _nbytes(tree: Any) -> int:
    return sum(getattr(leaf, "nbytes", 0) for leaf in jax.tree.leaves(tree))


def _chunks(examples: Iterable[Any]) -> Iterator[list[Any]]:
    chunk, size = [], 0
    for example in examples:
        chunk.append(example)
        size += _nbytes(example)
        if len(chunk) >= _CHUNK_EXAMPLES or size >= _CHUNK_BYTES:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


def _packed(examples: Iterable[Any]) -> Packed:
    columns: list[Column] = []
    offsets: list[np.ndarray] = []
    like, count = None, 0
    with contextlib.ExitStack() as files:
        for chunk in _chunks(examples):
            packed = pack(chunk, like, first=count)
            arrays, structure = jax.tree.flatten(packed.joined)
            if like is None:
                like, offsets = chunk[0], [packed.offsets[..., :1]]
                columns = [files.enter_context(contextlib.closing(Column(a))) for a in arrays]
            for column, array in zip(columns, arrays, strict=True):
                column.append(array)
            offsets.append(offsets[-1][..., -1:] + packed.offsets[..., 1:])
            count += len(chunk)
        if not count:
            raise ValueError("a Dataset needs at least one graph")
        joined = jax.tree.unflatten(structure, [column.finish() for column in columns])
    return Packed(joined, np.concatenate(offsets, axis=-1))
