"""Run graph code on arrays that are split among devices, whatever the types of the mesh's axes.

On explicit axes, which `jax.make_mesh` gives by default, JAX wants to be told how the result of
each gather and scatter is split. So graph code runs on automatic axes, where XLA decides.
"""

import functools
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import jax
from jax.sharding import AbstractMesh, AxisType

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def _explicit_mesh(arrays: list[jax.Array]) -> AbstractMesh | None:
    """Give the mesh of the context or else of the arrays, if it has an explicit axis."""
    meshes = [jax.sharding.get_abstract_mesh(), *(jax.typeof(x).sharding.mesh for x in arrays)]
    mesh = next((mesh for mesh in meshes if not mesh.empty), None)
    return mesh if mesh is not None and mesh.explicit_axes else None


def _map_arrays(function: Callable[[jax.Array], Any], tree: Any) -> Any:
    return jax.tree.map(lambda x: function(x) if isinstance(x, jax.Array) else x, tree)


def on_any_mesh(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Let a function of arrays take arguments that are split along explicit axes.

    An axis that `vmap` maps stays split. A result's rows are split as are those of the first
    argument that has as many. Without explicit axes the function is simply called.
    """

    @functools.wraps(function)
    def wrapped(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        arrays = [x for x in jax.tree.leaves((args, kwargs)) if isinstance(x, jax.Array)]
        mesh = _explicit_mesh(arrays)
        if mesh is None:
            return function(*args, **kwargs)

        def split_like_an_argument(x: jax.Array) -> jax.Array:
            alike = (jax.typeof(y).sharding.spec[:1] for y in arrays if y.shape[:1] == x.shape[:1])
            return jax.reshard(x, jax.P(*next(filter(any, alike), ())))

        automatic = mesh.update_axis_types(dict.fromkeys(mesh.explicit_axes, AxisType.Auto))
        with jax.sharding.use_abstract_mesh(automatic):
            args, kwargs = _map_arrays(lambda x: jax.reshard(x, jax.P()), (args, kwargs))
            result = function(*args, **kwargs)
        with jax.sharding.use_abstract_mesh(mesh):
            return _map_arrays(split_like_an_argument, result)

    return wrapped
