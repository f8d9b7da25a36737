"""What the hosts of a mesh tell each other outside a step."""

import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import Mesh

from glocal_jax.errors import InputError


def of_each_host(value: float, mesh: Mesh | None) -> list[float]:
    """Exchange a number among the hosts of a mesh, with all its 64 bits."""
    if mesh is None or not mesh.is_multi_process:
        return [value]
    halves = multihost_utils.process_allgather(np.array([value], float).view(np.uint32))
    return np.ascontiguousarray(halves).view(float).ravel().tolist()


def check_hosts_are_joined() -> None:
    """Refuse several processes that `jax.distributed` has not joined, since they cannot save.

    On a TPU pod JAX finds the other hosts without it, so nothing else fails before the first save.
    """
    if jax.process_count() > 1 and not jax.distributed.is_initialized():
        raise InputError(
            f"JAX runs in {jax.process_count()} processes that are not joined, so nothing could be "
            "saved; call jax.distributed.initialize() first, or give an experiment --distributed"
        )
