"""Hold a model's small parameters end to end in a few long arrays while it trains.

XLA compiles, and a GPU launches, several kernels for each array that Adam updates. With a hundred
small arrays that is most of a step's program. Adam treats every number alike, so it gives the
same weights on the joined arrays.
"""

import dataclasses
import itertools
import math
from collections import defaultdict
from collections.abc import Hashable
from typing import Any, Self

import jax
import numpy as np
from jaxtyping import Array, PyTree

from glocal_jax.training.variables import Params

_LARGEST = 1 << 17  # numbers; copying a larger array in each step would cost more than it saves


def decayed(params: Params) -> PyTree[bool]:
    """Mark what weight decay applies to: all but biases and scales.

    Those of layers stacked by `nnx.vmap` have two axes, and are known only by name.
    """

    def is_decayed(path: jax.tree_util.KeyPath, param: Array) -> bool:
        keys = [step.key for step in path if isinstance(step, jax.tree_util.DictKey)]
        name = next((key for key in reversed(keys) if isinstance(key, str)), "")
        return param.ndim > 1 and name != "scale" and "bias" not in name.split("_")

    return jax.tree.map_with_path(is_decayed, params)


@dataclasses.dataclass(frozen=True)
class Layout:
    """Which parameters share an array. Those of a group have one type and decay alike."""

    structure: Any  # of the tree of parameters
    shapes: tuple[tuple[int, ...], ...]  # of its leaves
    groups: tuple[tuple[int, ...], ...]  # the leaves of each joined array, by number
    decayed: tuple[bool, ...]  # for each group

    @classmethod
    def of(cls, params: Params) -> Self:
        leaves, structure = jax.tree.flatten(params)
        decays = jax.tree.leaves(decayed(params))
        by_kind: dict[Hashable, list[int]] = defaultdict(list)
        for number, leaf in enumerate(leaves):
            is_small = leaf.size <= _LARGEST
            by_kind[(leaf.dtype.name, decays[number]) if is_small else number].append(number)
        groups = tuple(map(tuple, by_kind.values()))
        shapes = tuple(leaf.shape for leaf in leaves)
        return cls(structure, shapes, groups, tuple(decays[group[0]] for group in groups))

    def join(self, tree: Params, module: Any = np) -> list[Array]:
        """Join a tree that is shaped like the parameters, with NumPy or with `jax.numpy`."""
        leaves = jax.tree.leaves(tree)
        return [
            module.concatenate([leaves[n].ravel() for n in group])
            if len(group) > 1
            else leaves[group[0]]
            for group in self.groups
        ]

    def split(self, arrays: list[Array]) -> Params:
        """Undo `join`."""
        leaves = {}
        for group, array in zip(self.groups, arrays, strict=True):
            ends = itertools.accumulate(math.prod(self.shapes[n]) for n in group)
            for number, (start, end) in zip(group, itertools.pairwise([0, *ends]), strict=True):
                own = array[start:end] if len(group) > 1 else array
                leaves[number] = own.reshape(self.shapes[number])
        return jax.tree.unflatten(self.structure, [leaves[n] for n in range(len(leaves))])
