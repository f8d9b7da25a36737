"""Give a back end's hand-written passes derivatives of any order, in either mode.

A first gradient runs the hand-written backward pass. All other derivatives are those of an
equivalent function that JAX can differentiate. Operands are one pytree, whose floats vary.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypeVar

import jax
import jax.numpy as jnp
from jax.core import ShapedArray
from jax.custom_derivatives import SymbolicZero
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir
from jax.typing import DTypeLike
from jaxtyping import Array

Shape = tuple[int, ...]
Operands = TypeVar("Operands")
Saved: TypeAlias = Any  # a pytree that a forward pass leaves for its own backward pass

# forward(operands, keep) gives the result and, if `keep`, what is saved.
Forward = Callable[[Operands, bool], tuple[Array, Saved]]
# backward(operands, result, saved, d_result, wanted) gives the operands with the gradient of each
# float that `wanted` names. The others may hold anything.
Wanted = frozenset[str]  # names of a dataclass's fields, or positions in a tuple
Backward = Callable[[Operands, Array, Saved, Array, Wanted], Operands]


def type_like(aval: ShapedArray, shape: Shape, dtype: DTypeLike | None = None) -> ShapedArray:
    """Give a type of another shape, which under `shard_map` varies as `aval` does."""
    sharding = aval.sharding if shape == aval.shape else aval.sharding.update(spec=jax.P())
    return aval.update(
        shape=shape, dtype=jnp.dtype(dtype or aval.dtype), sharding=sharding, weak_type=False
    )


def vary_alike(operands: Operands) -> Operands:
    """Under `shard_map`, make all operands vary alike, so that their gradients are summed right."""
    varying = [jax.typeof(x).manual_axis_type.varying for x in jax.tree.leaves(operands)]
    everywhere = frozenset().union(*varying)

    def vary(x: Array) -> Array:
        missing = everywhere - jax.typeof(x).manual_axis_type.varying
        return jax.lax.pcast(x, tuple(missing), to="varying") if missing else x

    return jax.tree.map(vary, operands)


def _name(path: tuple) -> str:
    return jax.tree_util.keystr(path[:1], simple=True)


def _is_float(x: Array) -> bool:
    return jnp.issubdtype(x.dtype, jnp.floating)


def _varying(tangents: object) -> Wanted:
    """Name the operands that are being differentiated."""
    leaves = jax.tree.leaves_with_path(tangents)
    varying = (path for path, x in leaves if not isinstance(x, SymbolicZero) and _is_float(x))
    return frozenset(map(_name, varying))


def _floats(tree: object, wanted: Wanted | None = None) -> list[Array]:
    """Give the floats of the operands that are wanted; by default, of all."""
    leaves = jax.tree.leaves_with_path(tree)
    return [x for path, x in leaves if _is_chosen(path, x, wanted)]


def _with_floats(tree: Operands, floats: list[Array], wanted: Wanted | None = None) -> Operands:
    """Put other floats in the places that `_floats` reads."""
    remaining = iter(floats)
    return jax.tree.map_with_path(
        lambda path, x: next(remaining) if _is_chosen(path, x, wanted) else x, tree
    )


def _is_chosen(path: tuple, x: Array, wanted: Wanted | None) -> bool:
    return _is_float(x) and (wanted is None or _name(path) in wanted)


def _jvp(function: Callable[[Operands], Any], operands: Operands, tangents: Operands) -> Any:
    """Give the result's tangent. Of `tangents`, only the floats are read."""

    def of_floats(floats: list[Array]) -> Any:
        return function(_with_floats(operands, floats))

    return jax.jvp(of_floats, [_floats(operands)], [_floats(tangents)])[1]


def with_derivatives(
    forward: Forward[Operands],
    backward: Backward[Operands],
    tangent: Callable[[Operands, Operands], Array],
) -> Callable[[Operands], Array]:
    """Join a forward pass to derivatives that are themselves differentiable.

    `tangent(operands, d_operands)` gives the result's tangent.
    """

    @jax.custom_jvp
    def function(operands: Operands) -> Array:
        return forward(operands, False)[0]

    def function_jvp(primals: tuple[Operands], tangents: tuple[Operands]) -> tuple[Array, Array]:
        [operands] = primals
        out, saved = forward(jax.lax.stop_gradient(operands), True)
        return computed_jvp((operands, out, saved), tangents)

    @jax.custom_jvp
    def computed(operands: Operands, out: Array, saved: Saved) -> Array:
        """Stand for `function` once its pass has run, so that a further derivative reuses it."""
        return out

    def computed_jvp(primals: tuple, tangents: tuple) -> tuple[Array, Array]:
        residuals, structure = jax.tree.flatten(primals)
        wanted = _varying(tangents[0])

        def apply(d_floats: list[Array], residuals: list[Array]) -> Array:
            operands, _, _ = jax.tree.unflatten(structure, residuals)
            zeros = _with_floats(operands, [jnp.zeros_like(x) for x in _floats(operands)])
            return tangent(operands, _with_floats(zeros, d_floats, wanted))

        def transpose(d_out: Array, residuals: list[Array]) -> list[Array]:
            operands, out, saved = jax.tree.unflatten(structure, residuals)
            return _floats(backward(operands, out, saved, d_out, wanted), wanted)

        out = computed(*primals)
        if not wanted:
            return out, jnp.zeros_like(out)
        d_floats = _floats(tangents[0], wanted)
        return out, linear_map(d_floats, residuals, apply, transpose, jax.typeof(out))

    function.defjvp(function_jvp, symbolic_zeros=True)
    computed.defjvp(computed_jvp, symbolic_zeros=True)
    return lambda operands: function(vary_alike(operands))


def differentiable(
    forward: Forward[Operands],
    backward: Backward[Operands],
    equivalent: Callable[[Operands], Array],
) -> Callable[[Operands], Array]:
    """Join two passes that JAX cannot differentiate, but which compute `equivalent`."""

    def differentiable_backward(
        operands: Operands, out: Array, saved: Saved, d_out: Array, wanted: Wanted
    ) -> Operands:
        def equivalent_gradients(arguments: tuple[Operands, Array]) -> list[Array]:
            operands, d_out = arguments
            floats = _floats(operands, wanted)
            _, pull = jax.vjp(lambda x: equivalent(_with_floats(operands, x, wanted)), floats)
            return pull(d_out)[0]

        @jax.custom_jvp
        def gradients(operands: Operands, out: Array, saved: Saved, d_out: Array) -> list[Array]:
            return _floats(backward(operands, out, saved, d_out, wanted), wanted)

        @gradients.defjvp
        def gradients_jvp(primals: tuple, tangents: tuple) -> tuple[list[Array], list[Array]]:
            # `out` and `saved` follow from the operands, so this is the whole derivative.
            arguments = primals[0], primals[-1]
            d_arguments = tangents[0], tangents[-1]
            return gradients(*primals), _jvp(equivalent_gradients, arguments, d_arguments)

        return _with_floats(operands, gradients(operands, out, saved, d_out), wanted)

    return with_derivatives(
        forward,
        differentiable_backward,
        tangent=lambda operands, d_operands: _jvp(equivalent, operands, d_operands),
    )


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
    """Give `apply(inputs, residuals)`, which is linear in `inputs` and has the type `result`.

    JAX cannot transpose a kernel, so a derivative that is made of kernels is wrapped in this
    primitive. Reverse mode calls `transpose`, and forward mode `apply`. Either may be
    differentiated again.
    """
    return _linear_p.bind(
        *inputs, *residuals, n_input=len(inputs), apply=apply, transpose=transpose, result=result
    )


def _evaluate(*operands: Array, n_input: int, apply: Apply, **_: object) -> Array:
    return apply(list(operands[:n_input]), list(operands[n_input:]))


def _linear_jvp(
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
ad.primitive_jvps[_linear_p] = _linear_jvp
ad.primitive_transposes[_linear_p] = _transpose
batching.primitive_batchers[_linear_p] = _batch
