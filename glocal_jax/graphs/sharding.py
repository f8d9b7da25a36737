"""Run graph code on arrays that are split among devices, whatever the types of the mesh's axes.

On explicit axes, which `jax.make_mesh` gives by default, JAX wants to be told how the result of
each gather and scatter is split. So graph code runs on automatic axes, where XLA decides.
"""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

import jax
import jax.numpy as jnp
from jax.sharding import AbstractMesh, AxisType

from glocal_jax.graphs.fields import is_traced

Function = TypeVar("Function", bound=Callable[..., Any])


def _arrays(tree: Any) -> list[jax.Array]:
    return [x for x in jax.tree.leaves(tree) if isinstance(x, jax.Array)]


def _map_arrays(function: Callable[[jax.Array], Any], tree: Any) -> Any:
    return jax.tree.map(lambda x: function(x) if isinstance(x, jax.Array) else x, tree)


def _on_the_mesh(x: jax.Array) -> jax.Array:
    """Give a float that has no mesh, such as a new parameter, the mesh of the context.

    `reshard` would too, but under `vmap` its gradient fails: it leads back to no mesh.
    """
    has_no_mesh = is_traced(x) and jax.typeof(x).sharding.mesh.empty
    return x * 1 if has_no_mesh and jnp.issubdtype(x.dtype, jnp.inexact) else x


def _on_automatic_axes(mesh: AbstractMesh, function: Callable, *arrays: jax.Array) -> Any:
    def split_like_an_argument(x: jax.Array) -> jax.Array:
        alike = (jax.typeof(y).sharding.spec[:1] for y in arrays if y.shape[:1] == x.shape[:1])
        return jax.reshard(x, jax.P(*next(filter(any, alike), ())))

    automatic = mesh.update_axis_types(dict.fromkeys(mesh.explicit_axes, AxisType.Auto))
    with jax.sharding.use_abstract_mesh(mesh):
        placed = [_on_the_mesh(x) for x in arrays]
        with jax.sharding.use_abstract_mesh(automatic):
            result = function(*(jax.reshard(x, jax.P()) for x in placed))
        return _map_arrays(split_like_an_argument, result)


def _call_compiled(function: Callable, arrays: list[jax.Array]) -> Any:
    """Call a function under `jit`. What is not an array in its result is passed round `jit`."""
    traced: list[Any] = []

    def run(*arrays: jax.Array) -> list[jax.Array]:
        traced.append(function(*arrays))
        return _arrays(traced[0])

    results = iter(jax.jit(run)(*arrays))
    return _map_arrays(lambda _: next(results), traced[0])


def on_any_mesh(function: Function) -> Function:
    """Let a pure function of arrays take arguments that are split along explicit axes.

    An axis that `vmap` maps stays split. A result's rows are split as are those of the first
    argument that has as many. Without explicit axes the function is simply called.
    """

    @functools.wraps(function)
    def wrapped(*args: Any, **kwargs: Any) -> Any:
        def of_arrays(*arrays: jax.Array) -> Any:
            remaining = iter(arrays)
            new_args, new_kwargs = _map_arrays(lambda _: next(remaining), (args, kwargs))
            return function(*new_args, **new_kwargs)

        arrays = _arrays((args, kwargs))
        mesh = jax.sharding.get_abstract_mesh()
        if mesh.explicit_axes:
            return _on_automatic_axes(mesh, of_arrays, *arrays)
        if not mesh.empty:
            return function(*args, **kwargs)
        for x in arrays:  # with no `jax.set_mesh`, the arrays may bring a mesh
            sharding = jax.typeof(x).sharding
            if sharding.mesh.explicit_axes and (is_traced(x) or any(sharding.spec)):
                # Only `jit` can place the function's new arrays on the devices of that mesh.
                run = functools.partial(_on_automatic_axes, sharding.mesh, of_arrays)
                return _call_compiled(run, arrays)
        return function(*args, **kwargs)

    return cast(Function, wrapped)
