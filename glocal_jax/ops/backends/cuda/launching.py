"""Call the kernels in `cuda/` from JAX. They are compiled and loaded when a function is lowered."""

import dataclasses
import functools
import hashlib
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Array

from glocal_jax.ops import extension
from glocal_jax.ops.backends.cuda import driver, nvrtc
from glocal_jax.ops.backends.cuda.sizes import Sizes
from glocal_jax.ops.platforms import wrong_platform

THREADS = 256  # in a block
SOURCES = Path(__file__).with_name("kernels")


@dataclasses.dataclass(frozen=True)
class Module:
    """A source file, with the settings that it is compiled for."""

    file: str
    settings: tuple[tuple[str, int], ...] = ()  # those of cuda/teams.cuh, if it uses teams

    @functools.cached_property
    def source(self) -> str:
        files = ["common.cuh", *(["teams.cuh"] if self.settings else []), f"{self.file}.cu"]
        texts = [(SOURCES / file).read_text(encoding="utf-8") for file in files]
        defines = [f"#define {name} {value}\n" for name, value in self.settings]
        return "".join(defines + texts)

    @functools.cached_property
    def names(self) -> dict[str, str]:
        """Name each kernel by its source, so that a program from JAX's cache finds it."""
        digest = hashlib.sha256(self.source.encode()).hexdigest()[:16]
        kernels = re.findall(r"^KERNEL (\w+)", self.source, re.MULTILINE)
        return {kernel: f"{kernel}_{digest}" for kernel in kernels}

    def __call__(self, platform: str) -> None:
        """Make the kernels ready for a program that is being lowered for a platform."""
        try:
            if platform != driver.PLATFORM:
                raise RuntimeError(wrong_platform("cuda", platform))
            _load(self)
        except RuntimeError as error:
            raise RuntimeError(f"the cuda back end cannot run: {error}") from None

    def launch(
        self,
        kernel: str,
        grid: tuple[int, int],
        sizes: Sizes,
        operands: Sequence[Array],
        results: Sequence[extension.Result],
        aliases: dict[int, int] | None = None,
    ) -> Any:
        """Run a kernel whose parameters are the sizes, the operands and the results."""
        if max(sizes.n_sender, sizes.n_receiver) + sizes.n_edge >= 2**31 - 2**20:
            raise ValueError("the cuda back end takes fewer than 2**31 - 2**20 nodes and edges")
        attributes = {
            "kernel": self.names[kernel],
            "grid": np.maximum(grid, 1).astype(np.int32),
            "sizes": np.frombuffer(sizes.packed(), np.uint32),
        }
        return extension.call_target("glocal_launch", self, results, operands, attributes, aliases)


GROUPING = Module("grouping")


@functools.cache
def _load(module: Module) -> None:
    driver.load(module.source, module.names)


def not_installed() -> str | None:
    return extension.unavailable() or nvrtc.unavailable()


def device_fault() -> str | None:
    """Try to compile and load one module, and say what failed."""
    if not driver.has_gpu():
        return "JAX has no NVIDIA GPU here"
    if reason := not_installed():
        return reason
    try:
        _load(GROUPING)
    except RuntimeError as error:
        return str(error)
    return None
