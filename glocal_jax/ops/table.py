"""A table of back ends: what each supports, where it runs, and which one "auto" takes."""

import dataclasses
import functools
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import jax

from glocal_jax.ops.platforms import lowering_name, wrong_platform

OTHER = "other"  # stands for each platform that no back end claims in `default_on`


def _no_reason() -> None:
    return None


def _no_device() -> bool:
    return False


@dataclasses.dataclass(frozen=True)
class BackendSpec:
    """One back end. `not_installed` and `device_fault` give the reason it cannot run, or None."""

    summary: str
    primitives: Any  # the module that implements it
    platform: str | None = None  # the only one that it runs on
    default_on: tuple[str, ...] = ()
    any_derivative: bool = False  # else the first, in reverse mode
    deterministic: bool = True  # on accelerators too
    fused: bool = False  # it holds no array of edges x heads x width numbers
    not_installed: Callable[[], str | None] = _no_reason
    # For a back end that must prove itself on the device: whether there is one, and what it showed.
    has_device: Callable[[], bool] = _no_device
    device_fault: Callable[[], str | None] = _no_reason

    def unavailable(self, platform: str) -> str | None:
        """Say why it cannot run on this process's devices of a platform, or give None."""
        if self.platform and self.platform != lowering_name(platform):
            return wrong_platform(self.platform, platform)
        return self.device_fault() or self.not_installed()

    def untraceable(self) -> str | None:
        """Say why no program may use it, or give None. With no device, one may still be lowered."""
        if self.has_device():
            return self.device_fault()
        reason = self.not_installed()
        if reason and (platform := jax.default_backend()) != "cpu" and self.platform != "cpu":
            return self.unavailable(platform)  # on another accelerator, installing would not help
        return reason


class BackendTable(dict[str, BackendSpec]):
    """Back ends by name, in the order that "auto" prefers them."""

    def check(self, backend: str, platform: str | None = None) -> None:
        """Raise if a name is unknown, or its back end cannot run: on `platform`, or anywhere."""
        if backend == "auto":
            return
        if backend not in self:
            raise ValueError(f"backend must be one of {('auto', *self)}, not {backend!r}")
        spec = self[backend]
        reason = spec.unavailable(platform) if platform else spec.untraceable()
        if reason:
            raise RuntimeError(f"the {backend} back end cannot run: {reason}")

    def runnable(self, platform: str) -> list[str]:
        """Name the back ends that can run on this process's devices of a platform."""
        return [name for name, spec in self.items() if not spec.unavailable(platform)]

    def _preferred(self, platform: str) -> Iterator[str]:
        for wanted in (lowering_name(platform), OTHER):
            yield from (name for name, spec in self.items() if wanted in spec.default_on)

    def default(self, platform: str) -> str:
        """Name the back end that "auto" takes on a platform."""
        preferred = self._preferred(platform)
        return next(name for name in preferred if not self[name].unavailable(platform))

    def passed_over(self, platform: str) -> dict[str, str]:
        """Give the back ends that "auto" would rather take on a platform, and why it cannot."""
        reasons = {}
        for name in self._preferred(platform):
            reason = self[name].unavailable(platform)
            if not reason:
                break
            reasons[name] = reason
        return reasons

    def run(self, backend: str, choose: Callable[[BackendSpec], Callable], *operands: Any) -> Any:
        """Call the function that `choose` takes from a back end. "auto" is settled on compiling."""
        self.check(backend)
        if backend != "auto":
            return choose(self[backend])(*operands)
        fallback = self.default(OTHER)
        branches = {}
        for platform in sorted({claim for spec in self.values() for claim in spec.default_on}):
            taken = self.default(platform)
            for name, reason in self.passed_over(platform).items():
                if self[name].has_device():
                    _warn_once(f'backend="auto" takes {taken}, since {name} cannot run: {reason}')
            if taken != fallback:
                branches[platform] = choose(self[taken])
        return jax.lax.platform_dependent(*operands, default=choose(self[fallback]), **branches)


@functools.cache
def _warn_once(message: str) -> None:
    warnings.warn(message, RuntimeWarning, stacklevel=2)
