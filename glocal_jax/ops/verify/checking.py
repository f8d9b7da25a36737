"""Compare a back end with the reference on one of the `cases`, in values and in gradients."""

import functools
from collections.abc import Callable, Iterator

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import PyTree

from glocal_jax.ops.verify.cases import Case

Results = dict[str, np.ndarray]

# Compiling is nearly all of a check's time. On a GPU, XLA's search among Triton products can take
# a minute for each function.
_QUICK_COMPILATION: dict[str, dict[str, int | bool]] = {
    "cpu": {"xla_backend_optimization_level": 0},
    "gpu": {"xla_gpu_enable_triton_gemm": False},
}


def values_and_gradients(
    function: Callable[[PyTree], PyTree], operands: PyTree
) -> dict[str, jax.Array]:
    """Give the results and the gradients for a fixed cotangent, by name."""

    def cotangent(x: jax.Array) -> jax.Array:
        return (jnp.arange(x.size) * 7 % 11 - 5).astype(x.dtype).reshape(x.shape) / 4

    with jax.default_matmul_precision("highest"):
        out, pull = jax.vjp(function, operands)
        [gradients] = pull(jax.tree.map(cotangent, out))
    return {
        f"{kind}{jax.tree_util.keystr(path)}": leaf
        for kind, tree in (("output", out), ("gradient", gradients))
        for path, leaf in jax.tree.leaves_with_path(tree)
        if leaf.dtype != jax.dtypes.float0
    }


def _runner(case: Case, backend: str, device: jax.Device) -> Callable[[PyTree], Results]:
    both = functools.partial(
        values_and_gradients, lambda operands: case.function(operands, backend)
    )
    compiled = jax.jit(both, compiler_options=_QUICK_COMPILATION.get(device.platform))
    return lambda operands: jax.device_get(compiled(jax.device_put(operands, device)))


@functools.lru_cache(maxsize=1)
def _expected(case: Case) -> dict[str, Results]:
    """Run the reference, on the CPU if JAX has one."""
    try:
        device = jax.local_devices(backend="cpu")[0]
    except RuntimeError:
        device = jax.local_devices()[0]
    run = _runner(case, case.reference, device)
    return {name: run(operands) for name, operands in case.inputs().items()}


def faults(case: Case, backend: str, device: jax.Device) -> Iterator[str]:
    """Describe each array that differs from the reference's, or between two runs that must not."""
    run = _runner(case, backend, device)
    reference = _expected(case)
    for name, operands in case.inputs().items():
        found = run(operands)
        again = run(operands) if case.table[backend].deterministic else found
        for label, expected in reference[name].items():
            scale = max(np.abs(expected).max(initial=0), 1)
            error = np.abs(found[label] - expected).max(initial=0) / scale
            if not error <= case.tolerance:
                yield f"graph with {name}: {label} is off by {error:.1e}, over {case.tolerance:.0e}"
            elif not np.array_equal(found[label], again[label]):
                yield f"graph with {name}: {label} differs between two runs"
