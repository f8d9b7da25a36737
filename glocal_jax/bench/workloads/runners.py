"""What a worker process asks of each system."""

import contextlib
from collections.abc import Callable
from typing import Any

import numpy as np

LEARNING_RATE = 1e-4

Call = Callable[[], Any]  # does the work once, and waits for the device
Pass = Callable[[], dict[str, Any]]  # likewise, and gives figures of its own to record
KernelTimes = dict[str, tuple[float, int]]  # microseconds and launches, by kernel


def summed_over_nodes(inputs: np.ndarray, gradient: np.ndarray) -> np.ndarray:
    """Reduce the inputs' gradient to [feature, feature], as a kernel's is, for comparing.

    Where a ReLU's input is within rounding of 0, single nodes' rows rightly differ by much.
    """
    return inputs.T @ gradient


class Runner:
    """A system on a case. It is made from `(case, folder, **options)`.

    It has a method for each of its measures, which gives the `Call` or the `Pass` to time.
    """

    def __init__(self) -> None:
        self.cleanup = contextlib.ExitStack()  # closed after each measure

    def compared(self, measure: str, result: Any) -> np.ndarray | None:
        """Give the float32 array that all systems must agree on, from a measure's first result."""
        raise NotImplementedError

    def device_bytes(self, function: Call) -> int | None:
        """Give the accelerator's memory that a call takes beyond its inputs."""
        raise NotImplementedError
