"""Compile a training step for a device that is only described. Prints what came out, as JSON.

    python -m tests.cuda.described h100 cuda     # needs jax[cuda13]

For "v5e", which loads libtpu, run it only as test_described.py does, with no network.
"""

import collections
import json
import os
import re
import sys
import tempfile
from pathlib import Path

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


def compile_step(target, backend):
    import jax
    import jax.numpy as jnp
    import optax
    from jax.experimental import topologies
    from jraph import GraphsTuple

    from glocal_jax.nn import dropout, functional

    if target == "h100":
        topology = topologies.get_topology_desc(
            platform="cuda", target_config=H100, topology="1x1x1"
        )
    else:
        topology = topologies.get_topology_desc(f"{target}:2x2", "tpu")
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

    there = jax.NamedSharding(jax.sharding.Mesh(topology.devices[:1], ("one",)), jax.P())
    shapes = jax.tree.map(
        lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=there),
        jax.eval_shape(arguments, jax.random.key(0)),
    )
    with jax.default_matmul_precision("highest"):
        return jax.jit(update).lower(*shapes).compile()


def main(target, backend):
    with tempfile.TemporaryDirectory() as dump:
        flags = f"--xla_dump_to={dump} --xla_dump_hlo_module_re=update"
        flags += " --xla_gpu_enable_triton_gemm=false"
        os.environ |= {"JAX_PLATFORMS": "cpu", "XLA_FLAGS": flags}
        compiled = compile_step(target, backend)
        thunks = "".join(p.read_text() for p in Path(dump).glob("*after_thunk_passes.txt"))
    text = compiled.as_text()
    found = {
        "temporary MB": compiled.memory_analysis().temp_size_in_bytes / 1e6,
        "top level": re.findall(r"^\d+: k(\w+)", thunks, re.MULTILINE),
        "thunks": collections.Counter(re.findall(r"\d+: k(\w+)", thunks)),
        "operations": collections.Counter(re.findall(r" (while|sort|scatter)\(", text)),
        "kernels": collections.Counter(re.findall(r"kernel = \W*(\w+)_[0-9a-f]{16}", text)),
    }
    print(json.dumps(found))


if __name__ == "__main__":
    main(*sys.argv[1:])
