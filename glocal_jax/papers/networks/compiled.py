"""Run a network under `jit`, without walking its modules on each call."""

import functools
from typing import Any

import jax
from flax import nnx

from glocal_jax.papers.examples import Example


class _Structure:
    """A network without its arrays. Equal ones share their compiled code, and it is hashed once."""

    def __init__(self, graphdef: nnx.GraphDef, tree: Any) -> None:
        self.graphdef, self.tree, self._hash = graphdef, tree, hash(graphdef)

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, _Structure) and vars(self) == vars(other))


@functools.partial(jax.jit, static_argnums=0)
def _scores(structure: _Structure, arrays: list[jax.Array], batch: Example) -> jax.Array:
    network = nnx.merge(structure.graphdef, jax.tree.unflatten(structure.tree, arrays))
    with jax.default_matmul_precision("highest"):  # a TPU's default reorders close phrases
        return network.scores(batch)


class CompiledScores:
    """A network's `scores`, with its present weights but the back end that it had at the start."""

    def __init__(self, network: nnx.Module) -> None:
        graphdef, state = nnx.split(network)
        self._structure = _Structure(graphdef, jax.tree.structure(state))
        self._variables = jax.tree.leaves(state, is_leaf=lambda x: isinstance(x, nnx.Variable))

    def __call__(self, batch: Example) -> jax.Array:
        return _scores(self._structure, [v.get_raw_value() for v in self._variables], batch)
