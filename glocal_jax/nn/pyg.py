"""Our layers from PyG's, with their settings and weights. PyG itself is not imported."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from flax import nnx

from glocal_jax.graphs.pyg_data import to_numpy
from glocal_jax.nn.cheb import ChebConv
from glocal_jax.nn.gat import GATConv
from glocal_jax.nn.gatv2 import GATv2Conv
from glocal_jax.nn.gcn import GCNConv
from glocal_jax.nn.graph_norm import GraphNorm


class _Counterpart(NamedTuple):
    ours: Callable
    arguments: Callable[[Any], dict[str, Any]]
    names: dict[str, str]  # of PyG's parameters, by ours; "*" stacks a numbered list
    fixed: dict[str, Any]  # PyG's settings that have one value here


def _convolution(layer: Any, linear: Any) -> dict[str, Any]:
    # A lazy layer's `in_channels` stays -1, so the width is read from its kernel.
    sizes = {"in_features": linear.weight.shape[1], "out_features": layer.out_channels}
    return sizes | {"use_bias": layer.bias is not None}


def _attention(layer: Any, linear: Any) -> dict[str, Any]:
    if not isinstance(layer.in_channels, int):
        raise ValueError(f"there are no bipartite layers, and in_channels is {layer.in_channels}")
    same = {n: getattr(layer, n) for n in ("heads", "concat", "negative_slope", "dropout")}
    edge_features = layer.lin_edge and layer.lin_edge.weight.shape[1]
    renamed = {"self_loops": layer.add_self_loops, "edge_features": edge_features}
    return _convolution(layer, linear) | same | renamed


_ATTENTION = {"aggr": "add", "flow": "source_to_target", "residual": False, "fill_value": "mean"}
COUNTERPARTS = {
    "GATConv": _Counterpart(
        GATConv,
        lambda layer: _attention(layer, layer.lin),
        {
            "kernel": "lin.weight",
            "sender_attention": "att_src",
            "receiver_attention": "att_dst",
            "edge_kernel": "lin_edge.weight",
            "edge_attention": "att_edge",
        },
        _ATTENTION,
    ),
    "GATv2Conv": _Counterpart(
        GATv2Conv,
        lambda layer: _attention(layer, layer.lin_l) | {"share_weights": layer.share_weights},
        {
            "sender_kernel": "lin_l.weight",
            "sender_bias": "lin_l.bias",
            "receiver_kernel": "lin_r.weight",
            "receiver_bias": "lin_r.bias",
            "attention": "att",
            "edge_kernel": "lin_edge.weight",
        },
        _ATTENTION,
    ),
    "GCNConv": _Counterpart(
        GCNConv,
        lambda layer: _convolution(layer, layer.lin) | {"self_loops": layer.add_self_loops},
        {"kernel": "lin.weight"},
        {"aggr": "add", "flow": "source_to_target", "improved": False, "normalize": True},
    ),
    "ChebConv": _Counterpart(
        ChebConv,
        lambda layer: _convolution(layer, layer.lins[0]) | {"order": len(layer.lins)},
        {"kernel": "lins.*.weight"},
        {"aggr": "add", "flow": "source_to_target", "normalization": "sym"},
    ),
    "GraphNorm": _Counterpart(
        GraphNorm,
        lambda layer: {"features": layer.in_channels, "epsilon": layer.eps},
        {"scale": "weight"},
        {},
    ),
}


def _read(weights: dict[str, Any], name: str) -> np.ndarray:
    if "*" in name:
        names = (name.replace("*", str(k)) for k in range(len(weights)))
        return np.stack([_read(weights, each) for each in names if each in weights])
    array = to_numpy(weights[name])
    return array.T if name.endswith(".weight") else array  # a linear map's is [out, in]


def from_pyg(layer: Any, **options: Any) -> Any:
    """Give our NNX module for a PyG layer, with its settings, its weights and its training mode.

    `options` are further arguments of the module, such as `backend` or `rngs`.
    """
    kind = type(layer).__name__
    if kind not in COUNTERPARTS:
        raise TypeError(f"{kind} has no counterpart; these have: {', '.join(COUNTERPARTS)}")
    ours, arguments, names, fixed = COUNTERPARTS[kind]
    for setting, value in fixed.items():
        found = getattr(layer, setting, value)
        unused = setting == "fill_value" and not (layer.edge_dim and layer.add_self_loops)
        if not unused and str(found).replace("sum", "add") != str(value):
            raise ValueError(
                f"{kind} has a counterpart with {setting}={value!r} only, not {found!r}"
            )
    if any(type(p).__name__ == "UninitializedParameter" for p in layer.parameters()):
        raise ValueError(f"this {kind} is lazy and has no weights yet; call it once first")
    module, weights = (
        ours(**{"rngs": nnx.Rngs(0), **arguments(layer), **options}),
        layer.state_dict(),
    )
    for (name,), param in nnx.to_flat_state(nnx.state(module, nnx.Param)):
        array = _read(weights, names.get(str(name), str(name))).reshape(param.shape)
        getattr(module, str(name))[...] = jnp.asarray(array, param.dtype)
    if not layer.training:
        module.eval()
    return module
