"""What the hosts of a mesh tell each other outside a step."""

import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import Mesh


def of_each_host(value: float, mesh: Mesh | None) -> list[float]:
    """Exchange a number among the hosts of a mesh, with all its 64 bits."""
    if mesh is None or not mesh.is_multi_process:
        return [value]
    halves = multihost_utils.process_allgather(np.array([value], float).view(np.uint32))
    return np.ascontiguousarray(halves).view(float).ravel().tolist()
