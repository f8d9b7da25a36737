"""Who is measured: each back end, and the peers in each of their faster forms."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from glocal_jax.bench.cases import BILSTM, CALLS, LAYERS, MEASURES, PASSES, Case

JAX, TORCH = "jax", "torch"  # the two worker processes


class System(NamedTuple):
    label: str
    library: str
    runner: str  # module.Class of this package, which is made from (case, folder, **options)
    options: dict[str, Any]
    measures: tuple[str, ...] = MEASURES
    needs: str = ""  # what its worker must report that it has
    quick: bool = True  # whether a quick run has it


def _pyg(label: str, options: dict[str, Any], **fields: Any) -> System:
    return System(f"PyG, {label}", TORCH, "on_pyg.Runner", options, **fields)


_FIRST = {
    "pyg": _pyg("eager", {}),
    # A CUDA graph is recorded for one shape, and no two of PyG's batches have the same.
    "pyg-graphed": _pyg("CUDA graphs", {"mode": "reduce-overhead"}, measures=CALLS, needs="gpu"),
}
_JRAPH = {"jraph": System("jraph's GAT", JAX, "on_jax.JraphRunner", {})}
_LAST = {
    "pyg-edge-index": _pyg("`EdgeIndex`", {"edges": "EdgeIndex"}),
    "pyg-sparse": _pyg("sparse adjacency", {"edges": "csr"}),
    "pyg-torch-sparse": _pyg("`SparseTensor`", {"edges": "SparseTensor"}, needs="torch_sparse"),
    "pyg-compiled": _pyg("compiled", {"mode": "default"}, quick=False),
    "pyg-workers": _pyg(
        "loader processes", {"workers": True}, measures=PASSES, needs="cpu", quick=False
    ),
    "host-fed": System(
        "`auto`, fed from the host", JAX, "on_jax.Runner", {"on_device": False}, PASSES, quick=False
    ),
    "dense": System("dense products alone", JAX, "on_jax.DenseRunner", {}, CALLS),
}
_LSTM_PEERS = {
    f"torch-{form}": System(f"PyTorch, {form}", TORCH, "torch_lstm.Runner", {"packed": packed})
    for form, packed in (("padded", False), ("packed", True))
}


def systems_for(case: Case, backends: Iterable[str]) -> dict[str, System]:
    """List the systems of a case, those that matter most first. `backends[0]` is the default."""
    runner = "jax_lstm.Runner" if case.layer == BILSTM else "on_jax.Runner"
    default, *others = ((b, System(f"`{b}`", JAX, runner, {"backend": b})) for b in backends)
    if case.layer == BILSTM:
        return dict([default, *others]) | _LSTM_PEERS
    jraph = _JRAPH if LAYERS[case.layer].jraph and not case.edge_features else {}
    return dict([default]) | _FIRST | dict(others) | jraph | _LAST
