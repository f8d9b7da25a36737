"""The arrays that a PyG `Data` or `Batch` holds. Neither PyG nor PyTorch is imported."""

import numbers
from typing import Any

import numpy as np
from jraph import GraphsTuple

from glocal_jax.graphs.convert.edge_lists import make_graph
from glocal_jax.graphs.fields import check_edges

_STRUCTURE = {"edge_index", "adj_t", "adj", "num_nodes"}


def to_numpy(tensor: Any) -> np.ndarray:
    if not hasattr(tensor, "detach"):
        return np.asarray(tensor)
    tensor = tensor.detach().cpu().to_dense()
    return (tensor.float() if tensor.is_floating_point() else tensor).numpy().copy()


def _edges(data: Any) -> tuple[Any, Any, np.ndarray | None]:
    """Give the senders, the receivers and an adjacency matrix's values."""
    if (index := getattr(data, "edge_index", None)) is not None:
        senders, receivers = to_numpy(index)
        return senders, receivers, None
    for name in ("adj_t", "adj"):
        if (matrix := getattr(data, name, None)) is None:
            continue
        if hasattr(matrix, "coo"):  # torch_sparse's
            *ends, values = matrix.coo()
        else:
            matrix = matrix.to_sparse_coo().coalesce()
            ends, values = matrix.indices(), matrix.values()
        rows, columns = map(to_numpy, ends)
        values = None if values is None else to_numpy(values)
        return (columns, rows, values) if name == "adj_t" else (rows, columns, values)
    return [], [], None


def read_data(data: Any) -> tuple[GraphsTuple, dict[str, np.ndarray]]:
    """Give the bare graph, with edges in PyG's order, and every numeric attribute."""
    if hasattr(data, "node_types"):
        raise TypeError("there are no heterogeneous graphs; convert data.to_homogeneous()")
    senders, receivers, values = _edges(data)
    graph = make_graph(data.num_nodes or 0, senders, receivers)
    check_edges(graph._replace(senders=senders, receivers=receivers), int(graph.n_node[0]))
    attributes = data.to_dict() if hasattr(data, "to_dict") else vars(data)
    arrays = {
        name: to_numpy(value)
        for name, value in attributes.items()
        if name not in _STRUCTURE and (hasattr(value, "dtype") or isinstance(value, numbers.Real))
    }
    arrays = {name: array for name, array in arrays.items() if array.dtype.kind in "biuf"}
    if values is not None:
        arrays.setdefault("edge_weight" if values.ndim == 1 else "edge_attr", values)
    if "ptr" in arrays:
        graph = graph._replace(n_node=np.diff(arrays.pop("ptr")).astype(np.int32))
        arrays.pop("batch", None)
    return graph, arrays
