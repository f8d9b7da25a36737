"""The table of the graph back ends. Each follows the protocol in `protocol.py`."""

from typing import TYPE_CHECKING, Literal

from glocal_jax.ops import self_test
from glocal_jax.ops.ffi import driver, extension, launching
from glocal_jax.ops.graph.cuda import Cuda
from glocal_jax.ops.graph.flat import Flat
from glocal_jax.ops.graph.gather import Gather
from glocal_jax.ops.graph.native import Native
from glocal_jax.ops.graph.protocol import Reference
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
        device_fault=self_test.device_fault,
    ),
    flat=BackendSpec(
        "segment sums over flat rows, with a backward pass of its own",
        Flat(),
        any_derivative=True,
        default_on=(OTHER,),
        deterministic=False,
    ),
    gather=BackendSpec(
        "plain XLA on neighbour tables, with no scatter", Gather(), any_derivative=True
    ),
    segment=BackendSpec(
        "segment sums; the readable reference",
        Reference(),
        any_derivative=True,
        default_on=("cpu",),
        deterministic=False,
    ),
)
REFERENCE = "segment"

if TYPE_CHECKING:
    Backend = str
else:
    Backend = Literal[("auto", *BACKENDS)]
