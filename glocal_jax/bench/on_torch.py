"""What the runners in PyTorch share."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import torch_geometric.typing

_EXTENSIONS = {
    "pyg_lib": torch_geometric.typing.WITH_PYG_LIB,
    "torch_scatter": torch_geometric.typing.WITH_TORCH_SCATTER,
    "torch_sparse": torch_geometric.typing.WITH_TORCH_SPARSE,
}
device = torch.device("cpu")


def start(platform: str | None) -> dict[str, Any]:
    """Set this process up, on the GPU if JAX is on one, and say what can run in it."""
    global device
    gpu = platform == "gpu" and torch.cuda.is_available()
    device = torch.device("cuda" if gpu else "cpu")
    torch.set_float32_matmul_precision("highest")
    torch.backends.cudnn.allow_tf32 = False
    extensions = [name for name, found in _EXTENSIONS.items() if found]
    return {
        "platform": "gpu" if gpu else "cpu",
        "device": torch.cuda.get_device_name() if gpu else "cpu",
        "extensions": extensions,
        "has": ["gpu" if gpu else "cpu", *extensions],
    }


def finished(result: Any = None) -> Any:
    if device.type == "cuda":
        torch.cuda.synchronize()
    return result


class TorchRunner:
    def compared(self, measure: str, result: torch.Tensor) -> np.ndarray:
        return result.detach().cpu().numpy().copy()

    def device_bytes(self, function: Callable[[], Any]) -> int | None:
        torch.cuda.reset_peak_memory_stats()
        idle = torch.cuda.memory_allocated()
        function()
        return torch.cuda.max_memory_allocated() - idle
