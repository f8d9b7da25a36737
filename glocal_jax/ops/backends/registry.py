"""The table of the graph back ends. Each follows the protocol in `protocol.py`."""

from typing import Literal

from glocal_jax.ops import extension
from glocal_jax.ops.backends.cuda import driver, launching
from glocal_jax.ops.backends.cuda.primitives import Cuda
from glocal_jax.ops.backends.flat import Flat
from glocal_jax.ops.backends.gather import Gather
from glocal_jax.ops.backends.native.primitives import Native
from glocal_jax.ops.backends.protocol import Reference
from glocal_jax.ops.table import OTHER, BackendSpec, BackendTable

BACKENDS = BackendTable(
    native=BackendSpec(
        "fused, threaded C++ kernels",
        Native(),
        any_derivative=True,
        platform="cpu",
        default_on=("cpu",),
        fused=True,
        not_installed=extension.unavailable,
    ),
    cuda=BackendSpec(
        "fused CUDA kernels, compiled at first use",
        Cuda(),
        any_derivative=True,
        platform="cuda",
        default_on=("cuda",),
        fused=True,
        not_installed=launching.not_installed,
        has_device=driver.has_gpu,
        device_fault=launching.device_fault,  # `ops/__init__.py` puts the self-test here
    ),
    flat=BackendSpec(
        "segment sums over flat rows, with a backward pass of its own",
        Flat(),
        any_derivative=True,
        default_on=(OTHER,),
        deterministic=False,
    ),
    gather=BackendSpec(
        "plain XLA on neighbour tables, which it sums in a fixed order",
        Gather(),
        any_derivative=True,
    ),
    segment=BackendSpec(
        "segment sums; the readable reference",
        Reference(),
        any_derivative=True,
        default_on=("cpu",),
        deterministic=False,
    ),
)
Backend = Literal["auto", "native", "cuda", "flat", "gather", "segment"]
REFERENCE: Backend = "segment"
