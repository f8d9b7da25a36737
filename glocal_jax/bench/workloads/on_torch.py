"""What the runners in PyTorch share: set-up, loaders and the profiler."""

import os
import time
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import torch
import torch_geometric.typing

from glocal_jax.bench.workloads.runners import Call, KernelTimes, Pass

_EXTENSIONS = {
    "pyg_lib": torch_geometric.typing.WITH_PYG_LIB,
    "torch_scatter": torch_geometric.typing.WITH_TORCH_SCATTER,
    "torch_sparse": torch_geometric.typing.WITH_TORCH_SPARSE,
}
_PROBE_SECONDS = 0.08
_MOST_LOADERS = 8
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
