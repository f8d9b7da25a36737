"""Compile a program for a device that is only described, and read what XLA made of it.

    python -m tests.ops.cuda.described h100 cuda     # a hand-made step; needs jax[cuda13]
    python -m tests.ops.cuda.described two-h100s     # a batch of graphs that is split between two

For "v5e", which loads libtpu, run it only as test_described.py does, with no network.
"""

import collections
import json
import re
import sys
import tempfile
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.experimental import topologies
from jraph import GraphsTuple

from glocal_jax.graphs import Edges
from glocal_jax.nn import dropout, functional

H100 = """
gpu_device_info {
  threads_per_block_limit: 1024 threads_per_warp: 32 threads_per_core_limit: 2048
  shared_memory_per_block: 49152 shared_memory_per_block_optin: 232448
  shared_memory_per_core: 233472 core_count: 132 fpus_per_core: 128 clock_rate_ghz: 1.98
  block_dim_limit_x: 2147483647 block_dim_limit_y: 65535 block_dim_limit_z: 65535
  memory_bandwidth: 3352320000000 l2_cache_size: 52428800 device_memory_size: 84942979072
  registers_per_core_limit: 65536 registers_per_block_limit: 65536
  cuda_compute_capability { major: 9 feature_extension: ACCELERATED_FEATURES }
  driver_version: "13.0.0" runtime_version: "13.0.0" compile_time_toolkit_version: "13.0.0"
  dnn_version: "9.12.0"
}
platform_name: "CUDA" device_description_str: "NVIDIA H100 80GB HBM3"
dnn_version_info { major: 9 minor: 12 } runtime_version { major: 13 }
"""
N_NODE, N_EDGE = 11_264, 90_112  # 16 SemEval word graphs, padded
_QUICK_COMPILATION = {
    "xla_gpu_enable_triton_gemm": False,  # its search needs a device
    "xla_gpu_disable_gpuasm_optimizations": True,  # they come after all that is read here
}


def one_device(target):
    """Give a sharding that puts an array on a described device."""
    if target == "h100":
        topology = topologies.get_topology_desc(
            platform="cuda", target_config=H100, topology="1x1x1"
        )
    else:
        topology = topologies.get_topology_desc(f"{target}:2x2", "tpu")
    return jax.NamedSharding(jax.sharding.Mesh(topology.devices[:1], ("one",)), jax.P())


def placed(arguments, sharding):
    """Replace each array by its shape and type on a described device."""

    def place(x):
        if not isinstance(x, jax.Array | np.ndarray | jax.ShapeDtypeStruct):
            return x
        dtype = jax.dtypes.canonicalize_dtype(x.dtype, allow_extended_dtype=True)
        return jax.ShapeDtypeStruct(x.shape, dtype, sharding=sharding)

    return jax.tree.map(place, arguments)


def _outside_command_buffers(thunks):
    """Yield the kind of each thunk that the host runs. The dump nests them by indentation."""
    buffer_depth = None
    for indent, kind in re.findall(r"^( *)\d+: k(\w+)", thunks, re.MULTILINE):
        if buffer_depth is None or len(indent) <= buffer_depth:
            buffer_depth = len(indent) if kind == "CommandBuffer" else None
            yield kind


def host_waits(program, thunks):
    """Name each place where the host must hear from the device before the program can go on.

    A call back to Python is not among them, since it cannot be lowered for a described device.
    """
    loops = re.findall(r"^.* while\(.*$", program, re.MULTILINE)
    waits = ["a loop with no fixed count" for loop in loops if "known_trip_count" not in loop]
    waiting = re.compile("Conditional|DynamicSlice$|Infeed|Outfeed|.*Host")
    return waits + list(filter(waiting.match, _outside_command_buffers(thunks)))


def report(lowered):
    """Compile a lowered program, and sum up the result."""
    with tempfile.TemporaryDirectory() as dump:
        compiled = lowered.compile({"xla_dump_to": dump, **_QUICK_COMPILATION})
        # The first is written only if some thunks were put in a command buffer.
        files = [*Path(dump).glob("*after_thunk_passes.txt"), *Path(dump).glob("*sequence.txt")]
        thunks = files[0].read_text()
    program = compiled.as_text()
    return {
        "temporary MB": compiled.memory_analysis().temp_size_in_bytes / 1e6,
        "top level": re.findall(r"^\d+: k(\w+)", thunks, re.MULTILINE),
        "host waits": host_waits(program, thunks),
        "operations": collections.Counter(re.findall(r" (while|sort|scatter)\(", program)),
        "collectives": sorted(set(re.findall(r" (all-\w+|collective-\w+)[\w-]*\(", program))),
        "kernels": collections.Counter(re.findall(r"kernel = \W*(\w+)_[0-9a-f]{16}", program)),
    }


def lowered_step(target, backend):
    """Lower a training step of two Glocal layers on 16 word graphs."""
    optimiser = optax.adam(1e-4)

    def loss(params, graph, beta, key):
        for layer, (own, drop) in zip(params, jax.random.split(key, (2, 2)), strict=True):
            graph = graph._replace(nodes=dropout(graph.nodes, 0.5, own))
            options = {"beta": beta, "dropout": 0.5, "key": drop, "backend": backend}
            graph = functional.glocal_conv(layer, graph, **options)
            graph = graph._replace(nodes=jax.nn.relu(graph.nodes))
        return jnp.mean(graph.nodes**2)

    def update(params, moments, *inputs):
        updates, moments = optimiser.update(jax.grad(loss)(params, *inputs), moments)
        return optax.apply_updates(params, updates), moments

    def arguments(key):
        params = [functional.init_attention(key, inputs, 16, 8) for inputs in (303, 128)]
        ends, counts = jnp.zeros(N_EDGE, jnp.int32), jnp.zeros(17, jnp.int32)
        graph = GraphsTuple(jnp.zeros((N_NODE, 303)), None, ends, ends, None, counts, counts)
        return params, optimiser.init(params), graph, jnp.zeros(N_NODE), key

    shapes = placed(jax.eval_shape(arguments, jax.random.key(0)), one_device(target))
    with jax.default_matmul_precision("highest"):
        return jax.jit(update).lower(*shapes)


def lowered_batch(axis_type):
    """Lower the gradient of two layers that `vmap` maps over six graphs, on two H100s."""
    topology = topologies.get_topology_desc(platform="cuda", target_config=H100, topology="1x1x2")
    mesh = jax.sharding.Mesh(topology.devices, ("batch",), axis_types=(axis_type,))

    def one(params, x, senders, receivers, key):
        edges = Edges(senders, receivers, len(x))
        x = functional.gat_conv(params, x, edges, dropout=0.5, key=key, backend="cuda")
        return (functional.aggregate(edges, x, "mean", backend="cuda") ** 2).sum()

    def loss(params, *batch):
        return jax.vmap(one, (None, 0, 0, 0, 0))(params, *batch).sum()

    params = jax.eval_shape(lambda: functional.init_attention(jax.random.key(0), 32, 16, 8))
    ends, keys = np.zeros((6, 900), np.int32), jax.random.split(jax.random.key(0), 6)
    batch = np.zeros((6, 100, 32), np.float32), ends, ends, keys
    params = placed(params, jax.NamedSharding(mesh, jax.P()))
    batch = placed(batch, jax.NamedSharding(mesh, jax.P("batch")))
    with jax.sharding.use_abstract_mesh(mesh.abstract_mesh):
        traced = jax.jit(jax.grad(loss)).trace(params, *batch)
    return traced.lower(lowering_platforms=("cuda",))


if __name__ == "__main__":
    jax.config.update("jax_platforms", "cpu")
    if sys.argv[1] == "two-h100s":
        kinds = jax.sharding.AxisType.Auto, jax.sharding.AxisType.Explicit
        print(json.dumps([report(lowered_batch(kind)) for kind in kinds]))
    else:
        print(json.dumps(report(lowered_step(*sys.argv[1:]))))
