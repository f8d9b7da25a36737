"""Make a back end's hand-written forward and backward passes differentiable in reverse mode.

`jax.custom_vjp` would do that too, but could not tell a user of forward mode what to do instead.
"""

import functools
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any, NoReturn

import jax
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir
from jaxtyping import Array

from glocal_jax.ops.graph.operands import Attention, Edges

_FIRST_ONLY = (
    "The native and gather back ends have first derivatives in reverse mode only. "
    'For forward mode and higher derivatives, use backend="segment".'
)


def _refuse(*_: Any, message: str = _FIRST_ONLY, **__: Any) -> NoReturn:
    raise NotImplementedError(message)


def _transpose(cotangent: Any, *operands: Any, n_tangent: int, backward: Callable) -> list[Any]:
    tangents, residuals = operands[:n_tangent], operands[n_tangent:]
    gradients = backward(ad.instantiate_zeros(cotangent), *residuals)
    wanted = [
        g if ad.is_undefined_primal(t) else None for t, g in zip(tangents, gradients, strict=True)
    ]
    return wanted + [None] * len(residuals)


def _batch(
    operands: Sequence[Array], axes: Sequence[Any], *, n_tangent: int, backward: Callable
) -> tuple[Array, int]:
    pairs = list(zip(operands, axes, strict=True))
    size = next(x.shape[axis] for x, axis in pairs if axis is not None)
    tangents = [batching.bdim_at_front(x, axis, size) for x, axis in pairs[:n_tangent]]
    backward = jax.vmap(backward, (0, *axes[n_tangent:]))
    return _linear_p.bind(
        *tangents, *operands[n_tangent:], n_tangent=n_tangent, backward=backward
    ), 0


# A linear map known only by its transpose, `backward`. Its operands are tangents, then residuals,
# and its result is shaped like the first tangent. Forward mode would have to evaluate it.
_linear_p = Primitive("glocal_linear")
_linear_p.def_impl(_refuse)
_linear_p.def_abstract_eval(lambda first, *_, **__: first)
mlir.register_lowering(_linear_p, _refuse)
ad.primitive_jvps[_linear_p] = _refuse
ad.primitive_transposes[_linear_p] = _transpose
batching.primitive_batchers[_linear_p] = _batch


def final(function: Callable, message: str = _FIRST_ONLY) -> Callable:
    """Turn a further derivative of a pass into a clear error."""
    guarded = jax.custom_jvp(function)
    guarded.defjvp(functools.partial(_refuse, message=message))
    return guarded


def _tangent(backward: Callable, tangents: Sequence[Array], residuals: Any) -> Array:
    leaves, structure = jax.tree.flatten(residuals)

    def flat_backward(d_out: Array, *leaves: Array) -> Any:
        return final(backward)(d_out, *jax.tree.unflatten(structure, leaves))

    return _linear_p.bind(*tangents, *leaves, n_tangent=len(tangents), backward=flat_backward)


def vary_alike(operands: Any) -> Any:
    """Under `shard_map`, make all operands vary alike, so that their gradients are summed right."""
    varying = [jax.typeof(x).manual_axis_type.varying for x in jax.tree.leaves(operands)]
    everywhere = frozenset().union(*varying)

    def vary(x: Array) -> Array:
        missing = everywhere - jax.typeof(x).manual_axis_type.varying
        return jax.lax.pcast(x, tuple(missing), to="varying") if missing else x

    return jax.tree.map(vary, operands)


def differentiable_attend(passes: ModuleType) -> Callable[[Attention], Array]:
    """Join a back end's `attend` and `attend_backward`."""

    def floats(a: Attention) -> list[Array]:
        return [a.values, a.sender_attention, a.receiver_attention, a.beta]

    def backward(d_out: Array, a: Attention, out: Array, saved: Any) -> list[Array]:
        return floats(passes.attend_backward(a, out, saved, d_out))

    def jvp(primals: tuple[Attention], tangents: tuple[Attention]) -> tuple[Array, Array]:
        out, saved = final(passes.attend)(*primals)
        return out, _tangent(backward, floats(*tangents), (*primals, out, saved))

    attend = jax.custom_jvp(lambda a: passes.attend(a)[0])
    attend.defjvp(jvp)
    return lambda a: attend(vary_alike(a))


def differentiable_propagate(passes: ModuleType) -> Callable[[Array, Array, Edges], Array]:
    """Give `propagate` its gradients: itself on the reversed edges, and `edge_products`."""

    def backward(d_out: Array, values: Array, weights: Array, edges: Edges) -> list[Array]:
        d_values = passes.propagate(d_out, weights, edges.reversed())
        return [d_values, passes.edge_products(values, d_out, edges)]

    def jvp(primals: Any, tangents: Any) -> tuple[Array, Array]:
        return final(passes.propagate)(*primals), _tangent(backward, tangents[:2], primals)

    propagate = jax.custom_jvp(passes.propagate)
    propagate.defjvp(jvp)
    return lambda *operands: propagate(*vary_alike(operands))
