"""Who trains on samples: each back end of ours, and PyG's `NeighborLoader`."""

from pathlib import Path
from typing import Any

from glocal_jax.bench.workloads.cases import Case
from glocal_jax.bench.workloads.runners import Runner
from glocal_jax.bench.workloads.systems import JAX, TORCH, System, Systems, on_backends

PYG_LIB = "pyg_lib"


def _ours(case: Case, folder: Path, **options: Any) -> Runner:
    from glocal_jax.bench.workloads.sampling.jax_side import OurRunner

    return OurRunner(case, folder, **options)


def _theirs(case: Case, folder: Path, **options: Any) -> Runner:
    from glocal_jax.bench.workloads.sampling.torch_side import PygRunner

    return PygRunner(case, folder, **options)


def _pyg(label: str, **options: Any) -> System:
    return System(f"PyG, {label}", TORCH, _theirs, options, needs=PYG_LIB)


def systems_for(backends: list[str]) -> Systems:
    workers = _pyg("bipartite, sparse, loader processes", form="sparse", workers=True)
    others = {
        "pyg": _pyg("trimmed layers", form="trimmed"),
        "pyg-bipartite": _pyg("bipartite layers", form="bipartite"),
        "pyg-sparse": _pyg("bipartite, sparse", form="sparse"),
        "pyg-workers": workers._replace(quick=False, passive=True),
        "host-fed": System(
            "`auto`, fed from the host", JAX, _ours, {"on_device": False}, quick=False
        ),
    }
    return on_backends(_ours, backends[:1]) | others | on_backends(_ours, backends[1:])
