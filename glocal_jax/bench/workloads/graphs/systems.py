"""Who runs a graph network: each back end of ours, jraph, and PyG in its faster forms."""

from pathlib import Path
from typing import Any

from glocal_jax.bench.workloads.cases import CALLS, PASSES, Case
from glocal_jax.bench.workloads.graphs.layers import LAYERS
from glocal_jax.bench.workloads.runners import Runner
from glocal_jax.bench.workloads.systems import JAX, TORCH, System, Systems, on_backends


def _ours(case: Case, folder: Path, **options: Any) -> Runner:
    from glocal_jax.bench.workloads.graphs.jax_side import OurRunner

    return OurRunner(case, folder, **options)


def _grouped(case: Case, folder: Path, **options: Any) -> Runner:
    from glocal_jax.bench.workloads.graphs.jax_side import GroupedRunner

    return GroupedRunner(case, folder, **options)


def _jraph(case: Case, folder: Path, **options: Any) -> Runner:
    from glocal_jax.bench.workloads.graphs.jax_side import JraphRunner

    return JraphRunner(case, folder, **options)


def _dense(case: Case, folder: Path, **options: Any) -> Runner:
    from glocal_jax.bench.workloads.graphs.jax_side import DenseRunner

    return DenseRunner(case, folder, **options)


def _theirs(case: Case, folder: Path, **options: Any) -> Runner:
    from glocal_jax.bench.workloads.graphs.torch_side import PygRunner

    return PygRunner(case, folder, **options)


def _pyg(label: str, options: dict[str, Any], **fields: Any) -> System:
    return System(f"PyG, {label}", TORCH, _theirs, options, **fields)


def _graphed(label: str, **options: Any) -> System:
    # A CUDA graph is recorded for one shape, and no two of PyG's batches have the same.
    return _pyg(
        f"{label}, one CUDA graph", options | {"graphed": True}, measures=CALLS, needs="gpu"
    )


_FIRST = {
    "pyg": _pyg("eager", {}),
    "pyg-graphed": _graphed("compiled", compiled=True),
    "pyg-eager-graphed": _graphed("eager"),
}
_FUSED = {"pyg-sparse-graphed": _graphed("sparse adjacency", edges="csr")}
_GROUPED = {"grouped": System("`auto`, edges grouped beforehand", JAX, _grouped, {}, CALLS)}
_JRAPH = {"jraph": System("jraph's GAT", JAX, _jraph, {})}
_LAST = {
    "pyg-edge-index": _pyg("`EdgeIndex`", {"edges": "EdgeIndex"}),
    "pyg-sparse": _pyg("sparse adjacency", {"edges": "csr"}),
    "pyg-torch-sparse": _pyg("`SparseTensor`", {"edges": "SparseTensor"}, needs="torch_sparse"),
    "pyg-compiled": _pyg("compiled", {"compiled": True}, quick=False),
    "pyg-workers": _pyg(
        "loader processes",
        {"workers": True},
        measures=PASSES,
        needs="cpu",
        quick=False,
        passive=True,  # spinning threads would take the loader's cores
    ),
    "host-fed": System(
        "`auto`, fed from the host", JAX, _ours, {"on_device": False}, PASSES, quick=False
    ),
    "dense": System("dense products alone", JAX, _dense, {}, CALLS),
}


def systems_for(case: Case, backends: list[str]) -> Systems:
    layer = LAYERS[case.layer]
    has_jraph = layer.jraph and not case.edge_features and case.precision != "bfloat16"
    return (
        on_backends(_ours, backends[:1])
        | _FIRST
        | ({} if layer.attends else _FUSED)
        | on_backends(_ours, backends[1:])
        | _GROUPED
        | (_JRAPH if has_jraph else {})
        | _LAST
    )
