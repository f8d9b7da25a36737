"""Call a kernel of `kernels/` from JAX. It is compiled and loaded when a function is lowered."""

import dataclasses
import functools
import hashlib
import struct
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from glocal_jax.ops import extension
from glocal_jax.ops.backends.cuda import driver, nvrtc
from glocal_jax.ops.platforms import wrong_platform

WARP = 32  # threads
SOURCES = Path(__file__).with_name("kernels")

# For each file of kernels: the headers before it, and the flags and counts that it may be given.
_ROWS = "heads quads row lanes chunks team share bfloat16 loops "
_GRADIENTS = "d_values d_sender_logits d_edge_logits d_beta "
_FILES = {
    "grouping": ("common", "first last loops"),
    "edge_dot": ("common teams", _ROWS),
    "aggregation": ("common teams walks", _ROWS + "weights mean keep at_receiver at_edge"),
    "gatv2": ("common teams walks", _ROWS + "features keep"),
    "attention": (
        "common teams walks",
        _ROWS + _GRADIENTS + "vectors node_logits edge_logits beta dropout keep low",
    ),
}


class Sizes(NamedTuple):
    """Every kernel's first parameter. `Sizes` in kernels/common.cuh explains each field."""

    n_sender: int
    n_receiver: int
    n_edge: int
    n_loop: int = 0
    turns: int = 1
    piece_warps: int = 0
    slot_turns: int = 1
    sort_pass: int = 0
    bits: int = 0
    threshold: int = 0
    scale: float = 1.0
    slope: float = 1.0

    def packed(self) -> bytes:
        return struct.pack("10I2f", *self)


@dataclasses.dataclass(frozen=True)
class Kernel:
    """One kernel of a source file, with the constants that it is compiled for."""

    file: str
    name: str
    warps: int  # in a block
    settings: tuple[tuple[str, int], ...] = ()  # those that are left out are 0

    @functools.cached_property
    def source(self) -> str:
        headers, names = _FILES[self.file]
        settings = dict.fromkeys(names.split(), 0) | dict(self.settings) | {"warps": self.warps}
        files = [*(f"{header}.cuh" for header in headers.split()), f"{self.file}.cu"]
        defines = [f"#define {name.upper()} {value:d}\n" for name, value in settings.items()]
        texts = [(SOURCES / file).read_text(encoding="utf-8") for file in files]
        return "".join(defines + texts).replace(f"\nKERNEL {self.name}(", f"\nENTRY {self.name}(")

    @functools.cached_property
    def full_name(self) -> str:
        """Name the kernel by its source, so that a program from JAX's cache finds it."""
        return f"{self.name}_{hashlib.sha256(self.source.encode()).hexdigest()[:16]}"

    def __call__(self, platform: str) -> None:
        """Make the kernel ready for a program that is being lowered for a platform."""
        try:
            if platform != driver.PLATFORM:
                raise RuntimeError(wrong_platform("cuda", platform))
            _load(self)
        except RuntimeError as error:
            raise RuntimeError(f"the cuda back end cannot run: {error}") from None

    def launch(
        self,
        blocks: tuple[int, int],
        sizes: Sizes,
        operands: Sequence[Array | None],
        results: Sequence[extension.Result],
        zeroed: int = -1,
    ) -> list[Array]:
        """Run the kernel, whose parameters are the sizes, the operands and the results.

        Args:
            blocks: the grid, in x and y.
            sizes: what is not known when the kernel is compiled.
            operands: arrays. One that is None is passed as empty.
            results: their shapes and types.
            zeroed: the number of a result that the kernel expects to be all zeros.
        """
        if max(sizes.n_sender, sizes.n_receiver) + sizes.n_edge >= 2**31 - 2**20:
            raise ValueError("the cuda back end takes fewer than 2**31 - 2**20 nodes and edges")
        arrays = [jnp.zeros(0, jnp.float32) if x is None else x for x in operands]
        shapes = [x.shape for x in arrays] + [
            r[0] if isinstance(r[0], tuple) else r for r in results
        ]
        attributes = {
            "kernel": self.full_name,
            "grid": np.maximum([*blocks, WARP * self.warps], 1).astype(np.int32),
            "sizes": np.frombuffer(sizes.packed(), np.uint32),
            "ranks": np.array([len(shape) for shape in shapes], np.int32),
            "zeroed": np.int32(zeroed),
        }
        return extension.call_target("glocal_launch", self, results, arrays, attributes)


@functools.cache
def _load(kernel: Kernel) -> None:
    driver.load(kernel.source, kernel.name, kernel.full_name)


def not_installed() -> str | None:
    return extension.unavailable() or nvrtc.unavailable()


def device_fault() -> str | None:
    """Try to compile and load one kernel, and say what failed."""
    if not driver.has_gpu():
        return "JAX has no NVIDIA GPU here"
    if reason := not_installed():
        return reason
    try:
        _load(Kernel("grouping", "count_digits", warps=8))
    except RuntimeError as error:
        return str(error)
    return None
