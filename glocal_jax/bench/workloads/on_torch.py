"""What the runners in PyTorch share: set-up, timed calls, loaders and the profiler."""

import contextlib
import os
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import torch
import torch_geometric.typing

from glocal_jax.bench.workloads.runners import Call, KernelTimes, Pass, Runner

_EXTENSIONS = {
    "pyg_lib": torch_geometric.typing.WITH_PYG_LIB,
    "torch_scatter": torch_geometric.typing.WITH_TORCH_SCATTER,
    "torch_sparse": torch_geometric.typing.WITH_TORCH_SPARSE,
}
_PROBE_SECONDS = 0.08
_MOST_LOADERS = 8
_WARM_UPS = 2  # calls before a capture: they compile, tune, and make Adam's state
device = torch.device("cpu")


def start(platform: str | None) -> dict[str, Any]:
    """Set this process up, on the GPU if JAX is on one, and say what can run in it."""
    global device
    gpu = platform == "gpu" and torch.cuda.is_available()
    device = torch.device("cuda" if gpu else "cpu")
    extensions = [name for name, found in _EXTENSIONS.items() if found]
    return {
        "platform": "gpu" if gpu else "cpu",
        "device": torch.cuda.get_device_name() if gpu else "cpu",
        "extensions": extensions,
        "has": ["gpu" if gpu else "cpu", *extensions],
    }


def on_gpu() -> bool:
    return device.type == "cuda"


def use_precision(precision: str) -> None:
    """Round as JAX does: by default a GPU's products are TF32, and a CPU's are exact."""
    tf32 = precision != "highest" and on_gpu()
    torch.set_float32_matmul_precision("high" if tf32 else "highest")
    torch.backends.cudnn.allow_tf32 = tf32


def release() -> None:
    torch.compiler.reset()  # or it would stop compiling after eight variants of a function
    if on_gpu():
        torch.cuda.empty_cache()


def finished(result: Any = None) -> Any:
    if on_gpu():
        torch.cuda.synchronize()
    return result


def tensor(parameter: Any) -> torch.Tensor:
    """Copy an array to this process's device."""
    return torch.tensor(np.array(parameter[...]), device=device)


def to_numpy(array: torch.Tensor) -> np.ndarray:
    return array.detach().float().cpu().numpy().copy()


def probe() -> float:
    """Give the mean seconds of a small layer's work, which wakes the threads several times."""
    x, kernel = torch.ones(4096, 128), torch.ones(128, 128)
    senders = torch.arange(len(x)).flip(0)

    def work() -> None:
        (x @ kernel).index_select(0, senders).relu().mul(x).sum(dim=1)

    work()
    begun, count = time.perf_counter(), 0
    while (seconds := time.perf_counter() - begun) < _PROBE_SECONDS:
        work()
        count += 1
    return seconds / max(count, 1)


def kernel_times(function: Call, calls: int) -> KernelTimes:
    """Profile some calls: a GPU's kernels, or on CPU each operator without those that it calls."""
    activities = torch.profiler.ProfilerActivity
    with torch.profiler.profile(
        activities=[activities.CUDA if on_gpu() else activities.CPU]
    ) as run:
        for _ in range(calls):
            function()
    field = "self_device_time_total" if on_gpu() else "self_cpu_time_total"
    events = [event for event in run.key_averages() if getattr(event, field)]
    return {event.key: (getattr(event, field), event.count) for event in events}


def loader_options(workers: bool) -> dict[str, Any]:
    """Load in other processes if asked to, and on any GPU, which also gets pinned memory."""
    count = min(max((os.cpu_count() or 1) // 2, 1), _MOST_LOADERS) if workers or on_gpu() else 0
    return {"num_workers": count, "persistent_workers": count > 0, "pin_memory": on_gpu()}


def each_batch(loader: Iterable[Any], use: Callable[[Any], object]) -> Pass:
    def run() -> dict[str, Any]:
        count = 0
        for batch in loader:
            use(batch.to(device, non_blocking=True) if on_gpu() else batch)
            count += 1
        return finished({"batches": count})

    return run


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
