"""Make a back end's hand-written forward and backward passes differentiable in reverse mode.

`jax.custom_vjp` would do that too, but could not tell a user of forward mode what to do instead.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import jax
import jax.numpy as jnp
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir
from jaxtyping import Array

Shape = tuple[int, ...]

_FIRST_ONLY = (
    "This back end has first derivatives in reverse mode only. "
    'For forward mode and higher derivatives, use backend="segment".'
)


def type_like(aval: Any, shape: Shape, dtype: Any = None) -> Any:
    """Give a type of another shape, which under `shard_map` varies as `aval` does."""
    sharding = aval.sharding if shape == aval.shape else aval.sharding.update(spec=jax.P())
    return aval.update(
        shape=shape, dtype=jnp.dtype(dtype or aval.dtype), sharding=sharding, weak_type=False
    )


def _refuse(*_: Any, message: str = _FIRST_ONLY, **__: Any) -> NoReturn:
    raise NotImplementedError(message)


def _transpose(
    cotangent: Any, *operands: Any, n_tangent: int, backward: Callable, **_: Any
) -> list[Any]:
    tangents, residuals = operands[:n_tangent], operands[n_tangent:]
    gradients = backward(ad.instantiate_zeros(cotangent), *residuals)
    wanted = [
        g if ad.is_undefined_primal(t) else None for t, g in zip(tangents, gradients, strict=True)
    ]
    return wanted + [None] * len(residuals)


def _batch(
    operands: Sequence[Array],
    axes: Sequence[Any],
    *,
    n_tangent: int,
    backward: Callable,
    shape: Shape,
) -> tuple[Array, int]:
    pairs = list(zip(operands, axes, strict=True))
    size = next(x.shape[axis] for x, axis in pairs if axis is not None)
    tangents = [batching.bdim_at_front(x, axis, size) for x, axis in pairs[:n_tangent]]
    backward = jax.vmap(backward, (0, *axes[n_tangent:]))
    return _linear_p.bind(
        *tangents,
        *operands[n_tangent:],
        n_tangent=n_tangent,
        backward=backward,
        shape=(size, *shape),
    ), 0


# A linear map known only by its transpose, `backward`. Its operands are tangents, then residuals,
# and its result has `shape` and the first tangent's type. Forward mode would have to evaluate it.
_linear_p = Primitive("glocal_linear")
_linear_p.def_impl(_refuse)
_linear_p.def_abstract_eval(lambda first, *_, shape, **__: type_like(first, shape))
mlir.register_lowering(_linear_p, _refuse)
ad.primitive_jvps[_linear_p] = _refuse
ad.primitive_transposes[_linear_p] = _transpose
batching.primitive_batchers[_linear_p] = _batch


def final(function: Callable, message: str = _FIRST_ONLY) -> Callable:
    """Turn a further derivative of a pass into a clear error."""
    guarded = jax.custom_jvp(function)
    guarded.defjvp(functools.partial(_refuse, message=message))
    return guarded


def vary_alike(operands: Any) -> Any:
    """Under `shard_map`, make all operands vary alike, so that their gradients are summed right."""
    varying = [jax.typeof(x).manual_axis_type.varying for x in jax.tree.leaves(operands)]
    everywhere = frozenset().union(*varying)

    def vary(x: Array) -> Array:
        missing = everywhere - jax.typeof(x).manual_axis_type.varying
        return jax.lax.pcast(x, tuple(missing), to="varying") if missing else x

    return jax.tree.map(vary, operands)


def _floats(tree: Any) -> list[Array]:
    return [x for x in jax.tree.leaves(tree) if jnp.issubdtype(x.dtype, jnp.floating)]


def differentiable(forward: Callable, backward: Callable) -> Callable[[Any], Array]:
    """Join two passes over a pytree of operands.

    `forward(operands, keep)` gives the result and, if `keep`, what is saved for the other pass.
    `backward(operands, result, saved, d_result)` gives the operands with each float's gradient.
    """

    def jvp(primals: tuple[Any], tangents: tuple[Any]) -> tuple[Array, Array]:
        out, saved = final(functools.partial(forward, keep=True))(*primals)
        residuals, structure = jax.tree.flatten((*primals, out, saved))

        def transposed(d_out: Array, *residuals: Array) -> list[Array]:
            return _floats(final(backward)(*jax.tree.unflatten(structure, residuals), d_out))

        floats = _floats(tangents)
        return out, _linear_p.bind(
            *floats, *residuals, n_tangent=len(floats), backward=transposed, shape=out.shape
        )

    function = jax.custom_jvp(lambda operands: forward(operands, keep=False)[0])
    function.defjvp(jvp)
    return lambda operands: function(vary_alike(operands))
