"""Read a user's examples from a list, a sequence or a stream.

An example is a GraphsTuple, or a pytree of them that belong together. Those are its parts.
"""

import os
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

import jax
import numpy as np
from jaxtyping import PyTree
from jraph import GraphsTuple

from glocal_jax.graphs.fields import checked_counts
from glocal_jax.graphs.shapes import Shape

Example = TypeVar("Example")


def is_graph(tree: object) -> bool:
    return isinstance(tree, GraphsTuple)


def parts_of(example: PyTree[GraphsTuple], name: str = "the graph") -> list[GraphsTuple]:
    graphs = [example] if is_graph(example) else jax.tree.leaves(example, is_leaf=is_graph)
    if not graphs or not all(map(is_graph, graphs)):
        kind = type(example).__name__
        advice = "; graphs.from_pyg converts it" if hasattr(type(example), "num_nodes") else ""
        raise TypeError(f"{name}: expected a GraphsTuple or a tuple of them, not {kind}{advice}")
    return graphs


def with_parts(like: Example, parts: Sequence[GraphsTuple]) -> Example:
    return jax.tree.unflatten(jax.tree.structure(like, is_leaf=is_graph), parts)


def sizes_of(example: PyTree[GraphsTuple], name: str = "the graph") -> list[Shape]:
    """Give the size of each part."""
    sizes = []
    for graph in parts_of(example, name):
        n_node, n_edge = checked_counts(graph, name)
        sizes.append(Shape(sum(n_node), sum(n_edge), len(n_node)))
    return sizes


def check_collection(graphs: object, taker: str) -> None:
    """Explain the usual slips in what is given to `taker` as its graphs."""
    if is_graph(graphs):
        raise TypeError(f"{taker} takes a list of graphs: write {taker}([graph])")
    if isinstance(graphs, str | bytes | os.PathLike):
        raise TypeError(f"{taker} takes graphs; Dataset.load(folder) opens a saved data set")
    if not isinstance(graphs, Iterable) and not hasattr(graphs, "__getitem__"):
        raise TypeError(f"{taker} takes an iterable of graphs, not {type(graphs).__name__}")


def read_all(examples: Iterable[Example]) -> Iterator[Example]:
    """Give every example, as it was when it was read."""
    if isinstance(examples, list | tuple):
        return iter(examples)
    # Python iterates over such a sequence until any IndexError, even one from a bug inside it.
    iterates_by_index = getattr(type(examples), "__iter__", None) in (None, Sequence.__iter__)
    if iterates_by_index and hasattr(examples, "__len__"):
        return read_at(examples, range(len(examples)))  # type: ignore[arg-type]
    return (_copied(example) for example in examples)


def read_at(examples: Sequence[Example], numbers: Iterable[int]) -> Iterator[Example]:
    """Give the examples with these numbers, as they were when they were read."""
    for number in numbers:
        try:
            example = examples[number]
        except StopIteration as error:
            raise RuntimeError(f"graph {number}: reading it raised StopIteration") from error
        yield _copied(example)


def _copied(example: Example) -> Example:
    """Copy an example, since its source may refill the same arrays for the next one."""
    leaves, structure = jax.tree.flatten(example)
    copies = [np.asanyarray(leaf).copy() if hasattr(leaf, "__array__") else leaf for leaf in leaves]
    return jax.tree.unflatten(structure, copies)
