"""The graph layers that can be measured, each with PyG's layer that computes the same."""

from typing import NamedTuple


class Layer(NamedTuple):
    ours: str  # a class of `glocal_jax.nn`
    theirs: str  # a class of `torch_geometric.nn`
    weights: dict[str, str]  # PyG's name for each parameter of ours; the first is a kernel
    attends: bool = False  # whether it has heads and attention dropout, and takes edge features
    loops: bool = False  # whether it gives each node a loop, which the peers get beforehand
    jraph: bool = False  # whether jraph's GAT computes it too


_GAT = {
    "kernel": "lin.weight",
    "sender_attention": "att_src",
    "receiver_attention": "att_dst",
    "edge_kernel": "lin_edge.weight",
    "edge_attention": "att_edge",
    "bias": "bias",
}
_GATV2 = {
    "sender_kernel": "lin_l.weight",
    "sender_bias": "lin_l.bias",
    "receiver_kernel": "lin_r.weight",
    "receiver_bias": "lin_r.bias",
    "attention": "att",
    "edge_kernel": "lin_edge.weight",
    "bias": "bias",
}
_GCN = {"kernel": "lin.weight", "bias": "bias"}
_SAGE = {"neighbour_kernel": "lin_l.weight", "bias": "lin_l.bias", "root_kernel": "lin_r.weight"}
_GIN = {  # round a linear map, a ReLU and a linear map
    "mlp.layers.0.kernel": "nn.0.weight",
    "mlp.layers.0.bias": "nn.0.bias",
    "mlp.layers.2.kernel": "nn.2.weight",
    "mlp.layers.2.bias": "nn.2.bias",
}
_TRANSFORMER = {
    "value_kernel": "lin_value.weight",
    "value_bias": "lin_value.bias",
    "key_kernel": "lin_key.weight",
    "key_bias": "lin_key.bias",
    "query_kernel": "lin_query.weight",
    "query_bias": "lin_query.bias",
    "root_kernel": "lin_skip.weight",
    "root_bias": "lin_skip.bias",
    "edge_kernel": "lin_edge.weight",
}

LAYERS = {
    "glocal": Layer("GlocalConv", "GATConv", _GAT, attends=True, loops=True, jraph=True),  # β = 1
    "gat": Layer("GATConv", "GATConv", _GAT, attends=True, loops=True, jraph=True),
    "gatv2": Layer("GATv2Conv", "GATv2Conv", _GATV2, attends=True, loops=True),
    "gcn": Layer("GCNConv", "GCNConv", _GCN, loops=True),
    "sage": Layer("SAGEConv", "SAGEConv", _SAGE),
    "gin": Layer("GINConv", "GINConv", _GIN),
    "transformer": Layer("TransformerConv", "TransformerConv", _TRANSFORMER, attends=True),
}
