"""A linear map that is given as two functions: itself, and its transpose.

JAX cannot transpose a kernel, so a derivative that is made of kernels is wrapped in this primitive.
Reverse mode calls the transpose, and forward mode the map. Either may be differentiated again.
"""

from collections.abc import Callable, Sequence
from typing import Any

import jax
from jax.core import ShapedArray
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir
from jaxtyping import Array

# Both take the residuals as a list, after what they are linear in.
Apply = Callable[[list[Array], list[Array]], Array]
Transpose = Callable[[Array, list[Array]], list[Array]]


def linear_map(
    inputs: Sequence[Array],
    residuals: Sequence[Array],
    apply: Apply,
    transpose: Transpose,
    result: ShapedArray,
) -> Array:
    """Give `apply(inputs, residuals)`, which is linear in `inputs` and has the type `result`."""
    return _linear_p.bind(
        *inputs, *residuals, n_input=len(inputs), apply=apply, transpose=transpose, result=result
    )


def _evaluate(*operands: Array, n_input: int, apply: Apply, **_: object) -> Array:
    return apply(list(operands[:n_input]), list(operands[n_input:]))


def _jvp(
    operands: Sequence[Array], tangents: Sequence[Array | ad.Zero], **params: Any
) -> tuple[Array, Array]:
    dense = [ad.instantiate_zeros(tangent) for tangent in tangents]
    _, tangent = jax.jvp(lambda *x: _evaluate(*x, **params), list(operands), dense)
    return _linear_p.bind(*operands, **params), tangent


def _transpose(
    cotangent: Array | ad.Zero, *operands: Array, n_input: int, transpose: Transpose, **_: object
) -> list[Array | None]:
    inputs, residuals = operands[:n_input], operands[n_input:]
    gradients = transpose(ad.instantiate_zeros(cotangent), list(residuals))
    wanted = [
        gradient if ad.is_undefined_primal(x) else None
        for x, gradient in zip(inputs, gradients, strict=True)
    ]
    return wanted + [None] * len(residuals)


def _batch(
    operands: Sequence[Array],
    axes: Sequence[int | None],
    *,
    n_input: int,
    apply: Apply,
    transpose: Transpose,
    result: ShapedArray,
) -> tuple[Array, int]:
    pairs = list(zip(operands, axes, strict=True))
    size = next(x.shape[axis] for x, axis in pairs if axis is not None)
    inputs = [batching.bdim_at_front(x, axis, size) for x, axis in pairs[:n_input]]
    in_axes = 0, list(axes[n_input:])
    sharding = result.sharding.update(spec=jax.P(None, *result.sharding.spec))
    batched = linear_map(
        inputs,
        operands[n_input:],
        apply=jax.vmap(apply, in_axes),
        transpose=jax.vmap(transpose, in_axes),
        result=result.update(shape=(size, *result.shape), sharding=sharding),
    )
    return batched, 0


_linear_p = Primitive("glocal_linear")
_linear_p.def_impl(_evaluate)
_linear_p.def_abstract_eval(lambda *_, result, **__: result)
mlir.register_lowering(_linear_p, mlir.lower_fun(_evaluate, multiple_results=False))
ad.primitive_jvps[_linear_p] = _jvp
ad.primitive_transposes[_linear_p] = _transpose
batching.primitive_batchers[_linear_p] = _batch
