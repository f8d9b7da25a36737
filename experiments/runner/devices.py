"""Where and how a run computes: devices, hosts, back end and precision."""

import argparse
import json
import platform
from typing import TypeVar

import jax
import numpy as np
from jax.experimental import multihost_utils

from experiments.runner.cache import work_folder
from glocal_jax.errors import InputError
from glocal_jax.models.loading import check_backend
from glocal_jax.ops import default_backend, default_lstm_backend

T = TypeVar("T")


def connect(options: argparse.Namespace) -> jax.sharding.Mesh | None:
    """Join the other hosts, and give a mesh of the devices to use, or None for one device."""
    joins = options.distributed or options.coordinator
    if not joins and (options.processes or options.process is not None):
        raise InputError("--processes and --process need --coordinator")
    if options.processes and not 0 <= (options.process or 0) < options.processes:
        raise InputError(f"--process must be from 0 to {options.processes - 1}")
    if joins and not jax.distributed.is_initialized():
        try:
            jax.distributed.initialize(options.coordinator, options.processes, options.process)
        except ValueError as error:
            raise InputError(
                f"the hosts could not be joined ({error}); outside a cluster that JAX knows, "
                "give --coordinator, --processes and --process"
            ) from error
    check_backend(options.backend)
    if not jax.config.values["jax_compilation_cache_dir"]:
        jax.config.update("jax_compilation_cache_dir", str(work_folder() / "compiled"))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)
    devices = jax.devices()
    wanted = options.devices or len(devices)
    if wanted > len(devices) or (wanted < len(devices) and jax.process_count() > 1):
        raise InputError(
            f"--devices {wanted}: there are {len(devices)}, and several hosts must use them all"
        )
    return jax.sharding.Mesh(devices[:wanted], ("data",)) if wanted > 1 else None


def describe(options: argparse.Namespace, mesh: jax.sharding.Mesh | None) -> dict[str, str]:
    """Give what, beside the settings and the data, can change a result."""
    first, backend = jax.devices()[0], options.backend
    automatic = dict.fromkeys(f(first.platform) for f in (default_backend, default_lstm_backend))
    precision = jax.config.values["jax_default_matmul_precision"] or "default"
    return {
        "device": f"{mesh.size if mesh else 1} x {first.device_kind} ({platform.machine()})",
        "backend": " and ".join(automatic) if backend == "auto" else backend,
        "precision of products": "bfloat16" if options.bfloat16 else precision,
    }


def from_first_host(value: T) -> T:
    """Give every host the first one's JSON value: hosts need not share a file system."""
    if jax.process_count() == 1:
        return value
    content = np.frombuffer(json.dumps(value).encode(), np.uint8)
    size = int(multihost_utils.broadcast_one_to_all(np.int32(len(content))))
    shared = multihost_utils.broadcast_one_to_all(np.resize(content, size))
    return json.loads(np.asarray(shared, np.uint8).tobytes())
