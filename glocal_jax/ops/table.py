"""A table of back ends: what each supports, where it runs, and which one "auto" takes."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax

OTHER = "other"  # stands for each platform that no row claims in `default_on`
_DEVICES = {"cpu": "CPU", "cuda": "NVIDIA GPUs"}


def _no_reason() -> None:
    return None


def lowering_name(platform: str) -> str:
    """Give the name that JAX compiles for, where `jax.default_backend()` says "gpu"."""
    return "cuda" if platform == "gpu" else platform


def wrong_platform(wanted: str, platform: str) -> str:
    return f'it runs on {_DEVICES[wanted]} only, not on {platform}; use "auto"'


@dataclasses.dataclass(frozen=True)
class BackendSpec:
    """One back end. The two functions give the reason that it cannot run, or None."""

    summary: str
    primitives: Any
    platform: str | None = None  # the only one that it runs on
    default_on: tuple[str, ...] = ()
    any_derivative: bool = False  # else the first, in reverse mode
    deterministic: bool = True  # on accelerators too
    fused: bool = False  # it holds no array of edges x heads x width numbers
    not_installed: Callable[[], str | None] = _no_reason
    device_fault: Callable[[], str | None] = _no_reason

    def unavailable(self, platform: str) -> str | None:
        """Say why it cannot run on this process's devices of a platform, or give None."""
        if self.platform and self.platform != lowering_name(platform):
            return wrong_platform(self.platform, platform)
        return self.not_installed() or self.device_fault()


class BackendTable(dict[str, BackendSpec]):
    """Back ends by name, in the order that "auto" prefers them."""

    def check(self, backend: str, platform: str | None = None) -> None:
        """Raise if a name is unknown or its back end not installed, or cannot run on `platform`."""
        if backend == "auto":
            return
        if backend not in self:
            raise ValueError(f"backend must be one of {('auto', *self)}, not {backend!r}")
        row = self[backend]
        if reason := row.unavailable(platform) if platform else row.not_installed():
            raise RuntimeError(f"the {backend} back end cannot run: {reason}")

    def runnable(self, platform: str) -> list[str]:
        """Name the back ends that can run on this process's devices of a platform."""
        return [name for name, row in self.items() if not row.unavailable(platform)]

    def default(self, platform: str) -> str:
        """Name the back end that "auto" takes on a platform."""
        return next(
            name
            for wanted in (lowering_name(platform), OTHER)
            for name, row in self.items()
            if wanted in row.default_on and not row.unavailable(platform)
        )

    def run(self, backend: str, choose: Callable[[BackendSpec], Callable], *operands: Any) -> Any:
        """Call the function that `choose` takes from a row. "auto" is settled on compiling."""
        self.check(backend)
        if backend != "auto":
            return choose(self[backend])(*operands)
        other = self.default(OTHER)
        claimed = sorted({platform for row in self.values() for platform in row.default_on})
        own = {p: choose(self[name]) for p in claimed if (name := self.default(p)) != other}
        return jax.lax.platform_dependent(*operands, default=choose(self[other]), **own)


Row, Table = BackendSpec, BackendTable
