"""Split a run's wall time into preprocessing, tracing, compiling, training, validation and saving.

The code marks its phases with `phase`, JAX reports what it traces and compiles, and a `Stopwatch`
adds both up.
"""

import contextlib
import threading
import time
from collections.abc import Iterator
from typing import Self

import jax

PHASES = ("preprocessing", "tracing", "compiling", "training", "validation", "saving", "other")
_OF_EVENT = {
    "/jax/core/compile/jaxpr_trace_duration": "tracing",
    "/jax/core/compile/jaxpr_to_mlir_module_duration": "tracing",  # lowering, which is Python too
    "/jax/core/compile/backend_compile_duration": "compiling",  # or reading from the cache
}
_running: list["Stopwatch"] = []


class Stopwatch:
    """Measure what the calling thread spends its time on, within a `with`.

    Where phases are nested the inner one counts, so compiling within validation is compiling.
    Work on other threads counts only while this one waits for it.

    Attributes:
        n_trace: how often JAX has traced or lowered a function on this thread.
        compilations: the seconds of each program that JAX has compiled, on any thread.

    Example:
        >>> from glocal_jax.training import timing
        >>> with timing.Stopwatch() as watch, timing.phase("saving"):
        ...     pass
        >>> watch.seconds["training"]
        0.0
    """

    def __enter__(self) -> Self:
        self.n_trace = 0
        self.compilations: list[float] = []
        self._thread, self._start = threading.get_ident(), time.time()  # the clock of JAX's events
        self._spans: list[tuple[float, float, str]] = []
        jax.monitoring.register_event_time_span_listener(self._hear)
        _running.append(self)
        return self

    def __exit__(self, *_: object) -> None:
        _running.remove(self)
        jax.monitoring.unregister_event_time_span_listener(self._hear)
        self._spans.append((self._start, time.time(), "other"))

    def _hear(self, event: str, start_time: float, end_time: float, **_: str | int) -> None:
        if name := _OF_EVENT.get(event):
            self._add(name, start_time, end_time)
        if name == "compiling":
            self.compilations.append(end_time - start_time)

    def _add(self, name: str, start: float, end: float) -> None:
        if threading.get_ident() == self._thread:
            self._spans.append((start, end, name))
            self.n_trace += name == "tracing"

    @property
    def seconds(self) -> dict[str, float]:
        """Give the seconds of each of `PHASES`, once the `with` has ended. They add up to it."""
        seconds = dict.fromkeys(PHASES, 0.0)
        counted: list[tuple[float, float]] = []  # the start and length of the outermost spans
        for start, end, name in self._spans:  # an inner span ends first, so it comes first
            inner = 0.0
            while counted and counted[-1][0] >= start:
                inner += counted.pop()[1]
            seconds[name] += max(end - start - inner, 0.0)
            counted.append((start, end - start))
        return seconds


def record(name: str, start: float) -> None:
    """Count the time since `start`, a value of `time.time()`, as one of `PHASES`."""
    end = time.time()
    for watch in list(_running):
        watch._add(name, start, end)


@contextlib.contextmanager
def phase(name: str) -> Iterator[None]:
    """Count a block, or each call of a decorated function, as one of `PHASES`."""
    start = time.time()
    try:
        yield
    finally:
        record(name, start)
