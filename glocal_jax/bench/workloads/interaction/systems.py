"""Who runs an interaction network: each back end of ours, jraph and PyG."""

from pathlib import Path
from typing import Any

from glocal_jax.bench.workloads.cases import Case
from glocal_jax.bench.workloads.runners import Runner
from glocal_jax.bench.workloads.systems import JAX, TORCH, System, Systems, on_backends


def _ours(case: Case, folder: Path, **options: Any) -> Runner:
    from glocal_jax.bench.workloads.interaction.jax_side import OurRunner

    return OurRunner(case, folder, **options)


def _jraph(case: Case, folder: Path, **options: Any) -> Runner:
    from glocal_jax.bench.workloads.interaction.jax_side import JraphRunner

    return JraphRunner(case, folder, **options)


def _dense(case: Case, folder: Path, **options: Any) -> Runner:
    from glocal_jax.bench.workloads.interaction.jax_side import DenseRunner

    return DenseRunner(case, folder, **options)


def _theirs(case: Case, folder: Path, **options: Any) -> Runner:
    from glocal_jax.bench.workloads.interaction.torch_side import PygRunner

    return PygRunner(case, folder, **options)


_OTHERS = {
    "jraph": System("jraph's `InteractionNetwork`", JAX, _jraph, {}),
    "pyg": System("PyG, eager", TORCH, _theirs, {}),
    "pyg-compiled": System("PyG, compiled", TORCH, _theirs, {"compiled": True}, quick=False),
    "pyg-graphed": System(
        "PyG, compiled, one CUDA graph",
        TORCH,
        _theirs,
        {"compiled": True, "graphed": True},
        needs="gpu",
    ),
    "dense": System("dense products alone", JAX, _dense, {}),
}


def systems_for(backends: list[str]) -> Systems:
    return on_backends(_ours, backends[:1]) | _OTHERS | on_backends(_ours, backends[1:])
