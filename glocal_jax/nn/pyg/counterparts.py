"""For each PyG layer that we reproduce: our layer, its arguments, and the settings allowed."""

from collections.abc import Callable
from typing import Any, NamedTuple

from glocal_jax.nn.cheb import ChebConv
from glocal_jax.nn.gat import GATConv
from glocal_jax.nn.gatv2 import GATv2Conv
from glocal_jax.nn.gcn import GCNConv
from glocal_jax.nn.gin import GINConv
from glocal_jax.nn.gine import GINEConv
from glocal_jax.nn.graph_norm import GraphNorm
from glocal_jax.nn.sage import SAGEConv
from glocal_jax.nn.transformer import TransformerConv

Arguments = dict[str, Any]


class Counterpart(NamedTuple):
    ours: Callable[..., Any]
    arguments: Callable[[Any], Arguments]
    supported: dict[str, tuple]  # the values of PyG's settings that we reproduce


def _width(linear: Any) -> int | None:
    """A lazy layer's `in_channels` stays -1, so widths are read from the kernels."""
    return None if linear is None else linear.weight.shape[1]


def _sizes(layer: Any, of_senders: Any, of_receivers: Any = None) -> Arguments:
    in_features: Any = _width(of_senders)
    if of_receivers is not None and _width(of_receivers) != in_features:
        in_features = in_features, _width(of_receivers)
    return {"in_features": in_features, "out_features": layer.out_channels}


def _same(layer: Any, *names: str) -> Arguments:
    return {name: getattr(layer, name) for name in names}


def _aggregate(layer: Any) -> Arguments:
    return {"aggregate": "sum" if layer.aggr == "add" else layer.aggr}


def _attention(layer: Any) -> Arguments:
    return _same(layer, "heads", "concat", "dropout") | {"edge_features": _width(layer.lin_edge)}


def _additive_attention(layer: Any) -> Arguments:
    return _attention(layer) | {
        "negative_slope": layer.negative_slope,
        "residual": getattr(layer, "residual", False),
        "self_loops": layer.add_self_loops,
        "use_bias": layer.bias is not None,
    }


def _gat(layer: Any) -> Arguments:
    linears = (layer.lin_src, layer.lin_dst) if layer.lin is None else (layer.lin,)
    shared = {"share_weights": layer.lin is not None}
    return _sizes(layer, *linears) | _additive_attention(layer) | shared


def _gatv2(layer: Any) -> Arguments:
    sizes = _sizes(layer, layer.lin_l, layer.lin_r)
    return sizes | _additive_attention(layer) | _same(layer, "share_weights")


def _transformer(layer: Any) -> Arguments:
    own = {"root_weight": layer.root_weight, "gated": layer.beta}
    own["use_bias"] = layer.lin_key.bias is not None
    return _sizes(layer, layer.lin_key, layer.lin_query) | _attention(layer) | own


def _gcn(layer: Any) -> Arguments:
    own = {"self_loops": layer.add_self_loops, "normalize": layer.normalize}
    return _sizes(layer, layer.lin) | own | {"use_bias": layer.bias is not None}


def _cheb(layer: Any) -> Arguments:
    own = {"order": len(layer.lins), "use_bias": layer.bias is not None}
    return _sizes(layer, layer.lins[0]) | own


def _sage(layer: Any) -> Arguments:
    sizes = _sizes(layer, layer.lin_l, layer.lin_r if layer.root_weight else None)
    own = _same(layer, "root_weight", "normalize", "project")
    return sizes | _aggregate(layer) | own | {"use_bias": layer.lin_l.bias is not None}


def _gin(layer: Any) -> Arguments:
    """The MLP is converted apart."""
    train_eps = "eps" in dict(layer.named_parameters(recurse=False))
    eps = layer.initial_eps if train_eps else layer.eps.item()
    return _aggregate(layer) | {"eps": eps, "train_eps": train_eps}


def _gine(layer: Any) -> Arguments:
    if layer.lin is None:
        return _gin(layer)
    in_features, edge_features = layer.lin.weight.shape
    return _gin(layer) | {"in_features": in_features, "edge_features": edge_features}


def _graph_norm(layer: Any) -> Arguments:
    return {"features": layer.in_channels, "epsilon": layer.eps}


_SUMS: dict[str, tuple] = {"aggr": ("add", "sum"), "flow": ("source_to_target",)}
_REDUCES = _SUMS | {"aggr": ("add", "sum", "mean", "max")}
_ADDS_LOOPS = _SUMS | {"fill_value": ("mean",)}
COUNTERPARTS = {
    "GATConv": Counterpart(GATConv, _gat, _ADDS_LOOPS),
    "GATv2Conv": Counterpart(GATv2Conv, _gatv2, _ADDS_LOOPS),
    "TransformerConv": Counterpart(TransformerConv, _transformer, _SUMS),
    "GCNConv": Counterpart(GCNConv, _gcn, _SUMS | {"improved": (False,)}),
    "ChebConv": Counterpart(ChebConv, _cheb, _SUMS | {"normalization": ("sym",)}),
    "SAGEConv": Counterpart(SAGEConv, _sage, _REDUCES),
    "GINConv": Counterpart(GINConv, _gin, _REDUCES),
    "GINEConv": Counterpart(GINEConv, _gine, _REDUCES),
    "GraphNorm": Counterpart(GraphNorm, _graph_norm, {}),
}
