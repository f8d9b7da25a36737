"""PyTorch's timed calls: as they are, or replayed as CUDA graphs."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import torch

from glocal_jax.bench.workloads.on_torch import finished
from glocal_jax.bench.workloads.runners import Call, Runner

_WARM_UPS = 2  # calls before a capture: they compile, tune, and make Adam's state


@contextlib.contextmanager
def _refusing_to_wait() -> Iterator[None]:
    """Raise where the host would wait for the GPU, which no CUDA graph can hold."""
    torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode("default")


def _peak_bytes(function: Callable[[], object]) -> int:
    torch.cuda.reset_peak_memory_stats()
    idle = torch.cuda.memory_allocated()
    function()
    return torch.cuda.max_memory_allocated() - idle


class TorchRunner(Runner):
    """With `graphed`, each piece of work is recorded once as a CUDA graph, and then replayed."""

    def __init__(self, graphed: bool = False) -> None:
        super().__init__()
        self.graphed = graphed
        self._graphed_bytes = 0

    def launcher(self, work: Callable[[], Any]) -> Callable[[], Any]:
        """Give a function that does `work` and does not wait. A replay refills the same result."""
        if not self.graphed:
            return work
        stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(_WARM_UPS):
                work()
            with _refusing_to_wait():
                self._graphed_bytes = _peak_bytes(work)  # a replay allocates nothing
        with torch.cuda.graph(graph, stream=stream):
            result = work()

        def replay(_kept_alive: object = work) -> Any:  # the graph reads the tensors `work` holds
            graph.replay()
            return result

        return replay

    def call(self, work: Callable[[], Any]) -> Call:
        launch = self.launcher(work)
        return lambda: finished(launch())

    def call_each(self, works: Iterable[Callable[[], Any]]) -> Call:
        launches = [self.launcher(work) for work in works]
        return lambda: finished([launch() for launch in launches])

    def device_bytes(self, function: Call) -> int | None:
        return self._graphed_bytes if self.graphed else _peak_bytes(function)
