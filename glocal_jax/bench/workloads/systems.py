"""Who is measured: each back end, and the peers in each of their faster forms."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from glocal_jax.bench.workloads.cases import BILSTM, CALLS, MEASURES, PASSES, TAGGER, Case
from glocal_jax.bench.workloads.graphs.layers import LAYERS

JAX, TORCH = "jax", "torch"  # the libraries, each of which has a worker process
PYG_LIB = "pyg_lib"


class System(NamedTuple):
    label: str
    library: str
    runner: str  # module.Class of this package, a `runners.Runner`
    options: dict[str, Any]
    measures: tuple[str, ...] = MEASURES
    needs: str = ""  # what PyTorch's worker must report that it has
    quick: bool = True  # whether a quick run has it
    passive: bool = False  # whether PyTorch's threads must never spin

    @property
    def compiles(self) -> bool:
        return self.library == JAX or bool(self.options.get("compiled"))


def _pyg(label: str, options: dict[str, Any], **fields: Any) -> System:
    return System(f"PyG, {label}", TORCH, "graphs.peers.Runner", options, **fields)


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
_JRAPH = {"jraph": System("jraph's GAT", JAX, "graphs.ours.JraphRunner", {})}
_FUSED = {"pyg-sparse-graphed": _graphed("sparse adjacency", edges="csr")}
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
        "`auto`, fed from the host",
        JAX,
        "graphs.ours.Runner",
        {"on_device": False},
        PASSES,
        quick=False,
    ),
    "dense": System("dense products alone", JAX, "graphs.ours.DenseRunner", {}, CALLS),
}


def _ours(runner: str, backends: Iterable[str]) -> dict[str, System]:
    return {name: System(f"`{name}`", JAX, runner, {"backend": name}) for name in backends}


def _on_graphs(case: Case, backends: list[str]) -> dict[str, System]:
    layer = LAYERS[case.layer]
    has_jraph = layer.jraph and not case.edge_features and case.precision != "bfloat16"
    return (
        _ours("graphs.ours.Runner", backends[:1])
        | _FIRST
        | ({} if layer.attends else _FUSED)
        | _ours("graphs.ours.Runner", backends[1:])
        | (_JRAPH if has_jraph else {})
        | _LAST
    )


def _on_posts(case: Case, backends: list[str]) -> dict[str, System]:
    ours, peers = {BILSTM: ("ours", "peers"), TAGGER: ("jax_tagger", "torch_tagger")}[case.layer]
    if case.precision == "bfloat16":
        backends = [name for name in backends if name != "native"]  # it takes float32 only
    systems = _ours(f"sequences.{ours}.Runner", backends)
    for form in ("padded", "packed"):
        options = {"packed": form == "packed"}
        eager = System(f"PyTorch, {form}", TORCH, f"sequences.{peers}.Runner", options)
        systems[f"torch-{form}"] = eager
        systems[f"torch-{form}-graphed"] = eager._replace(
            label=f"cuDNN, {form}, one CUDA graph", options=options | {"graphed": True}, needs="gpu"
        )
    return systems


def _neighbour_loader(label: str, **options: Any) -> System:
    return System(f"PyG, {label}", TORCH, "sampling.peers.Runner", options, needs=PYG_LIB)


def _on_samples(backends: list[str]) -> dict[str, System]:
    workers = _neighbour_loader("bipartite, sparse, loader processes", form="sparse", workers=True)
    host_fed = _LAST["host-fed"]._replace(runner="sampling.ours.Runner")
    return (
        _ours("sampling.ours.Runner", backends[:1])
        | {
            "pyg": _neighbour_loader("trimmed layers", form="trimmed"),
            "pyg-bipartite": _neighbour_loader("bipartite layers", form="bipartite"),
            "pyg-sparse": _neighbour_loader("bipartite, sparse", form="sparse"),
            "pyg-workers": workers._replace(quick=False, passive=True),
            "host-fed": host_fed,
        }
        | _ours("sampling.ours.Runner", backends[1:])
    )


def systems_for(case: Case, backends: list[str]) -> dict[str, System]:
    """List the systems of a case, those that matter most first. `backends[0]` is the default."""
    if case.reads_posts:
        return _on_posts(case, backends)
    return _on_samples(backends) if case.fanouts else _on_graphs(case, backends)
