"""Where a PyG layer keeps each of our parameters, for copying weights in either direction.

A parameter inside a module is named by its path, as in "mlp.layers.0.kernel".
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np


def _linears(**theirs_by_ours: str) -> dict[str, str]:
    kernels = {f"{ours}_kernel": f"{theirs}.weight" for ours, theirs in theirs_by_ours.items()}
    return kernels | {f"{ours}_bias": f"{theirs}.bias" for ours, theirs in theirs_by_ours.items()}


_ATTENTION = {"edge_kernel": "lin_edge.weight", "residual_kernel": "res.weight", "bias": "bias"}
_NORM = {"scale": "weight", "bias": "bias"}

# For each class of PyG's or PyTorch's: our name for a parameter, and theirs. "*" stands for each
# number of a list that we stack.
NAMES = {
    "GATConv": {
        "kernel": "lin.weight",
        "sender_attention": "att_src",
        "receiver_attention": "att_dst",
        "edge_attention": "att_edge",
        "receiver_kernel": "lin_dst.weight",
        **_ATTENTION,
    },
    "GATv2Conv": {"attention": "att", **_linears(sender="lin_l", receiver="lin_r"), **_ATTENTION},
    "TransformerConv": {
        **_linears(query="lin_query", key="lin_key", value="lin_value", root="lin_skip"),
        "edge_kernel": "lin_edge.weight",
        "gate_kernel": "lin_beta.weight",
    },
    "GCNConv": {"kernel": "lin.weight", "bias": "bias"},
    "ChebConv": {"kernel": "lins.*.weight", "bias": "bias"},
    "SAGEConv": {
        "neighbour_kernel": "lin_l.weight",
        "bias": "lin_l.bias",
        "root_kernel": "lin_r.weight",
        **_linears(project="lin"),
    },
    "GINConv": {"epsilon": "eps"},
    "GINEConv": {"epsilon": "eps", **_linears(edge="lin")},
    "GraphNorm": {"mean_scale": "mean_scale", **_NORM},
    "Linear": {"kernel": "weight", "bias": "bias"},
    "LayerNorm": _NORM,
    "BatchNorm1d": {"mean": "running_mean", "var": "running_var", **_NORM},
}


class Dropout(NamedTuple):
    """Stands for the dropout of PyG's `MLP`, which is no module."""

    p: float
    training: bool


def mlp_steps(network: Any) -> Iterator[Any]:
    """Give the steps of a GIN's network in order, with `Sequential` and PyG's `MLP` unfolded."""
    kind, package = type(network).__name__, type(network).__module__.partition(".")[0]
    if (package, kind) == ("torch", "Sequential"):
        for step in network:
            yield from mlp_steps(step)
    elif (package, kind) == ("torch_geometric", "MLP"):
        for number, (linear, rate) in enumerate(zip(network.lins, network.dropout, strict=True)):
            yield linear
            if number < len(network.norms):  # a plain last layer has no norm and no activation
                norm, act = network.norms[number], network.act
                for step in (act, norm) if network.act_first else (norm, act):
                    yield from mlp_steps(step)
            if rate:
                yield Dropout(rate, network.training)
    elif (package, kind) == ("torch_geometric", "BatchNorm"):
        yield network.module
    elif network is not None and (package, kind) != ("torch", "Identity"):
        yield network


def _views(module: Any) -> dict[str, Any]:
    """Give a module's tensors under our names, as views in our shapes. A list is to be stacked."""
    kind = type(module).__name__
    tensors = dict(module.named_buffers()) if kind == "BatchNorm1d" else {}
    # A bipartite GATConv calls the senders' projection "lin_src".
    tensors |= {name.replace("lin_src", "lin"): t for name, t in module.named_parameters()}
    if kind == "TransformerConv" and not module.root_weight:  # PyG makes it, and never uses it
        tensors = {name: t for name, t in tensors.items() if not name.startswith("lin_skip")}

    views: dict[str, Any] = {}
    for ours, theirs in NAMES[kind].items():
        if "*" in theirs:
            numbered = (theirs.replace("*", str(k)) for k in range(len(tensors)))
            views[ours] = [_in_our_shape(ours, tensors[n]) for n in numbered if n in tensors]
        elif theirs in tensors:
            views[ours] = _in_our_shape(ours, tensors[theirs])
    return views


def _in_our_shape(name: str, tensor: Any) -> Any:
    tensor = tensor.detach()
    if name.endswith("kernel"):
        return tensor.t()  # theirs is [out, in]
    if name.endswith("attention"):
        return tensor[0]
    return tensor.view(()) if name == "epsilon" else tensor


def read_pyg(module: Any) -> dict[str, np.ndarray]:
    """Give the parameters of a layer, or of a step of an MLP, in our names and shapes."""

    def read(view: Any) -> np.ndarray:
        is_list = isinstance(view, list)
        return np.stack([read(each) for each in view]) if is_list else view.cpu().double().numpy()

    return {name: read(view) for name, view in _views(module).items()}


def copy_to_pyg(layer: Any, value_of: Callable[[str, tuple[int, ...]], np.ndarray]) -> None:
    """Fill a PyG layer's parameters in place, with those of our layer of the same name.

    Args:
        layer: a PyG layer. A GIN's network is filled too, as the `nnx.Sequential` of its steps.
        value_of: gives one of our parameters, from its name and its shape.
    """
    views = _views(layer)
    for number, step in enumerate(mlp_steps(getattr(layer, "nn", None))):
        if type(step).__name__ in NAMES:
            views |= {f"mlp.layers.{number}.{name}": view for name, view in _views(step).items()}
    for name, view in views.items():
        if isinstance(view, list):
            pairs = zip(view, value_of(name, (len(view), *view[0].shape)), strict=True)
        else:
            pairs = zip([view], [value_of(name, tuple(view.shape))], strict=True)
        for tensor, value in pairs:
            tensor.copy_(tensor.new_tensor(np.asarray(value)))
