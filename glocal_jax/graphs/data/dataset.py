"""A data set of many graphs, packed into a few arrays."""

import contextlib
import operator
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import SupportsIndex, overload

import jax
import numpy as np
from jaxtyping import PyTree

from glocal_jax.graphs.data import dataset_files
from glocal_jax.graphs.data.columns import Column
from glocal_jax.graphs.data.digests import checksum, digest_of
from glocal_jax.graphs.data.examples import Example, check_collection, read_all
from glocal_jax.graphs.data.packing import Packed, pack
from glocal_jax.graphs.dtypes import is_integer_mask

# Graphs are packed a chunk at a time.
_CHUNK_EXAMPLES = 128
_CHUNK_BYTES = 2 << 20  # few enough to be joined while they are still in the CPU's cache
_FEW = 4  # graphs: of so few, a draw with replacement may well take only graphs 0 and 1

Selection = slice | Sequence[int] | np.ndarray


class Dataset(Sequence[Example]):
    """Graphs packed end to end, from which `Batcher` gathers a batch in one go.

    `dataset[i]` is a graph of read-only views. A slice, or an array of numbers or of booleans,
    gives a new `Dataset`, which is a copy.

    Args:
        graphs: any iterable of GraphsTuples with the same fields. Their nodes, edges and globals
            may be any pytrees of arrays, with a row for each node, edge or graph. An item may also
            be a tuple of graphs that belong together. They are read once, a few at a time, and
            large arrays are kept in temporary files, so the set may be larger than memory.

    Raises:
        ValueError: a graph is malformed, or unlike the first. The message names it by its place.

    Example:
        >>> import numpy as np
        >>> from scipy.sparse import csr_array
        >>> from glocal_jax import graphs
        >>> cliques = (graphs.from_scipy(csr_array(1 - np.eye(n))) for n in (2, 3, 4))
        >>> dataset = graphs.Dataset(cliques)
        >>> dataset[1].n_node.tolist()
        [3]
        >>> dataset[1:]
        <Dataset of 2 graphs, 7 nodes and 18 edges>
    """

    def __init__(self, graphs: Iterable[Example]) -> None:
        check_collection(graphs, "Dataset")
        if isinstance(graphs, Dataset):
            self.packed: Packed = graphs.packed
            self._checksums: list[int] = graphs._checksums
        else:
            self.packed, self._checksums = _packed(graphs)

    def __len__(self) -> int:
        return self.packed.offsets.shape[-1] - 1

    @overload
    def __getitem__(self, index: int | np.integer) -> Example: ...

    @overload
    def __getitem__(self, index: Selection) -> "Dataset[Example]": ...

    def __getitem__(self, index: SupportsIndex | Selection) -> "Example | Dataset[Example]":
        if not isinstance(index, slice) and not np.ndim(index):  # type: ignore[arg-type]
            return self._example(operator.index(index))  # type: ignore[arg-type]
        chosen = index if isinstance(index, slice) else self._vector(index)
        return Dataset(self._example(number) for number in np.arange(len(self))[chosen].tolist())

    def _vector(self, index: object) -> np.ndarray:
        vector = np.asarray(index)  # as an index, NumPy would take a tensor of one for a scalar
        if vector.ndim != 1:
            raise IndexError(f"graphs are chosen by a vector, not by shape {vector.shape}")
        if len(self) > _FEW and is_integer_mask(vector, len(self)):
            raise IndexError(
                "the index has a 0 or 1 for each graph, so it seems to be a mask; "
                "give it as booleans: dataset[mask == 1]"
            )
        return vector if len(vector) else vector.astype(int)

    def _example(self, number: int) -> Example:
        if not -len(self) <= number < len(self):
            raise IndexError(f"there is no graph {number} among {len(self)}")
        number %= len(self)
        starts = self.packed.offsets[..., number].tolist()
        ends = self.packed.offsets[..., number + 1].tolist()
        return self.packed.map(
            lambda array, part, axis: array[starts[part][axis] : ends[part][axis]]
        )

    def __repr__(self) -> str:
        n_node, n_edge, _ = self.packed.offsets[..., -1].sum(axis=0)
        return f"<Dataset of {len(self):,} graphs, {n_node:,} nodes and {n_edge:,} edges>"

    @property
    def nbytes(self) -> int:
        """The size of its arrays in bytes, whether they are in memory or on disk."""
        return _nbytes(self.packed)

    def digest(self) -> str:
        """Give a checksum of all the graphs. It was taken when they were packed.

        Returns:
            A short text, which is the same for the same graphs, in memory or saved.
        """
        return digest_of(self.packed, self._checksums)

    def save(self, folder: str | Path) -> None:
        """Write the data set to a new folder, all at once or not at all.

        Args:
            folder: where to write. One that holds anything is refused, never replaced.

        Example:
            >>> import numpy as np
            >>> from scipy.sparse import csr_array
            >>> from glocal_jax import graphs
            >>> graphs.Dataset([graphs.from_scipy(csr_array(1 - np.eye(3)))]).save("triangle")
        """
        dataset_files.save(self.packed, self._checksums, folder)

    @classmethod
    def load(
        cls, folder: str | Path, *, like: Example | None = None, verify: bool = True
    ) -> "Dataset[Example]":
        """Open a saved data set. Its arrays are memory-mapped, and no code in the folder is run.

        Args:
            folder: what `save` wrote.
            like: one of your graphs, to get back your own classes of pytree. Without it they are
                named tuples or dicts with the same fields.
            verify: whether to read the arrays once through for their checksums. The header, the
                sizes and the offsets are always checked.

        Raises:
            InputError: the folder is damaged, half copied or of a newer format.

        Example:
            >>> import numpy as np
            >>> from scipy.sparse import csr_array
            >>> from glocal_jax import graphs
            >>> cliques = [graphs.from_scipy(csr_array(1 - np.eye(n))) for n in (2, 3)]
            >>> graphs.Dataset(cliques).save("cliques")
            >>> graphs.Dataset.load("cliques")
            <Dataset of 2 graphs, 5 nodes and 8 edges>
        """
        dataset = cls.__new__(cls)
        dataset.packed, dataset._checksums = dataset_files.load(folder, like, verify)
        return dataset


def _nbytes(tree: PyTree) -> int:
    return sum(getattr(leaf, "nbytes", 0) for leaf in jax.tree.leaves(tree))


def _chunks(examples: Iterable[Example]) -> Iterator[list[Example]]:
    chunk = []
    size = 0
    for example in examples:
        chunk.append(example)
        size += _nbytes(example)
        if len(chunk) >= _CHUNK_EXAMPLES or size >= _CHUNK_BYTES:
            yield chunk
            chunk = []
            size = 0
    if chunk:
        yield chunk


def _packed(examples: Iterable[Example]) -> tuple[Packed, list[int]]:
    """Pack the examples, and give the checksum of each of the result's arrays."""
    columns: list[Column] = []
    offsets: list[np.ndarray] = []
    count = 0
    with contextlib.ExitStack() as open_columns:
        for chunk in _chunks(read_all(examples)):
            if count == 0:
                like = chunk[0]
            numbers = range(count, count + len(chunk))
            packed = pack(chunk, numbers, like)
            if count == 0:
                offsets.append(packed.offsets[..., :1])
                for array in jax.tree.leaves(packed.joined):
                    columns.append(open_columns.enter_context(Column(array)))
            _append(columns, packed, numbers)
            offsets.append(offsets[-1][..., -1:] + packed.offsets[..., 1:])
            count += len(chunk)
        if count == 0:
            raise ValueError("a Dataset needs at least one graph")
        arrays = [column.finish() for column in columns]
    joined = jax.tree.unflatten(jax.tree.structure(packed.joined), arrays)
    packed = Packed(joined, np.concatenate(offsets, axis=-1))
    return packed, [*(column.checksum for column in columns), checksum(packed.offsets)]


def _append(columns: list[Column], packed: Packed, numbers: range) -> None:
    arrays = jax.tree.leaves_with_path(packed.joined)
    for column, (path, array) in zip(columns, arrays, strict=True):
        try:
            column.append(array)
        except ValueError as error:
            label = jax.tree_util.keystr(path).removeprefix(".")
            raise ValueError(f"graphs 0 to {numbers[-1]}: {label} {error}") from None
