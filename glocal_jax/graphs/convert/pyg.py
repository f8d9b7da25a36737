"""GraphsTuples and data sets from PyG's. Neither PyG nor PyTorch is imported."""

import itertools
import numbers
import warnings
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from jraph import GraphsTuple

from glocal_jax.graphs.batching.padding import batch
from glocal_jax.graphs.convert.edge_lists import as_features, default_beta, make_graph
from glocal_jax.graphs.data.dataset import Dataset
from glocal_jax.graphs.fields import check_edges

_STRUCTURE = {"edge_index", "adj_t", "adj", "num_nodes"}
_KNOWN = {
    "x": ("nodes", "features"),
    "beta": ("nodes", "beta"),
    "edge_attr": ("edges", "features"),
    "edge_weight": ("edges", "weight"),
}
_OF_GRAPHS = {"y", "lambda_max"}  # where their length allows it
_WALKED_TOGETHER = 256  # graphs of a data set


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


class _Place(NamedTuple):
    """Where an attribute could go."""

    field: str
    row: tuple[int, ...]  # the shape that one node, edge or graph then has


def _places(name: str, array: np.ndarray, graph: GraphsTuple) -> list[_Place]:
    """Give the places that an attribute's shape allows, the likeliest first."""
    n_graph = len(graph.n_node)
    sizes = {"nodes": graph.n_node.sum(), "edges": len(graph.senders), "globals": n_graph}
    if name in _KNOWN:
        field = _KNOWN[name][0]
        if array.shape[:1] != (sizes[field],):
            raise ValueError(
                f"{name} has shape {array.shape}, and there are {sizes[field]} {field}"
            )
        return [_Place(field, ())]
    if array.ndim > 1 and ("index" in name or name == "face"):  # PyG's names for node numbers
        return []
    likeliest = "globals" if name in _OF_GRAPHS else "edges" if "edge" in name else "nodes"
    length, row = (len(array), array.shape[1:]) if array.ndim else (1, ())
    fields = sorted(sizes, key=lambda field: field != likeliest)
    places = [_Place(field, row) for field in fields if sizes[field] == length]
    if length % n_graph == 0:  # several rows for each graph, such as a vector of targets
        places.append(_Place("globals", (length // n_graph, *row)))
    return places


def _choose(graphs: Iterable[tuple[GraphsTuple, dict[str, np.ndarray]]]) -> dict[str, _Place]:
    """Place each attribute where it fits in all graphs: one alone may be ambiguous."""
    fitting: dict[str, list[_Place]] = {}
    for graph, arrays in graphs:
        for name, array in arrays.items():
            own = _places(name, array, graph)
            fitting[name] = [place for place in fitting.get(name, own) if place in own]
    for name in (name for name, places in fitting.items() if not places):
        message = f"{name} is left out: it has no row for each node, each edge or each graph"
        if name == "y":
            raise ValueError(message.replace(" is left out", " cannot be kept"))
        warnings.warn(message, stacklevel=3)
    return {name: places[0] for name, places in fitting.items() if places}


def _assemble(
    graph: GraphsTuple, arrays: dict[str, np.ndarray], places: dict[str, _Place]
) -> GraphsTuple:
    """Attach the attributes, and group the edges by graph, as jraph needs."""
    ends = np.cumsum(graph.n_node)
    owners, others = (np.searchsorted(ends, e, "right") for e in (graph.senders, graph.receivers))
    if (owners != others).any():
        raise ValueError(f"edge {(owners != others).argmax()} joins two graphs of the batch")
    order = np.argsort(owners, kind="stable")
    fields: dict[str, dict[str, Any]] = {"nodes": {}, "edges": {}, "globals": {}}
    for name, array in arrays.items():
        if name not in places:
            continue
        field, row = places[name]
        key = _key(name, arrays)
        if name in _KNOWN:
            array = as_features(array) if key == "features" else array.astype(np.float32).ravel()
        elif field == "globals":
            array = array.reshape(len(ends), *row)
        fields[field][key] = array[order] if field == "edges" else array
    fields["nodes"].setdefault("features", np.ones((ends[-1], 1), np.float32))
    return graph._replace(
        **{field: content or None for field, content in fields.items()},
        senders=graph.senders[order],
        receivers=graph.receivers[order],
        n_edge=np.bincount(owners, minlength=len(ends)).astype(np.int32),
    )


def _key(name: str, names: Iterable[str]) -> str:
    """Give an attribute's name here, with a prefix if a standard attribute has taken its own."""
    ours = {theirs: key for theirs, (_, key) in _KNOWN.items()} | {"y": "label"}
    taken = {"features", *(ours[other] for other in names if other in ours)}
    return ours.get(name, f"pyg_{name}" if name in taken else name)


def _with_beta(graphs: Iterator[GraphsTuple]) -> Iterator[GraphsTuple]:
    """Give β to those that lack it. One walk over many small graphs is far quicker than many."""
    while chunk := list(itertools.islice(graphs, _WALKED_TOGETHER)):
        if all("beta" in g.nodes for g in chunk):
            yield from chunk
            continue
        weights = [(g.edges or {}).get("weight", np.ones(len(g.senders))) for g in chunk]
        bare = [
            g._replace(nodes=None, edges=w, globals=None)
            for g, w in zip(chunk, weights, strict=True)
        ]
        betas = np.split(default_beta(batch(bare)), np.cumsum([g.n_node.sum() for g in chunk]))
        for graph, beta in zip(chunk, betas, strict=False):
            yield graph._replace(nodes={"beta": beta, **graph.nodes})


def _has_weights_as_attributes(data: Any) -> bool:
    """Say whether `edge_attr` is a vector of real numbers, which PyG's GCN takes as weights."""
    arrays = read_data(data)[1]
    attributes = arrays.get("edge_attr")
    return attributes is not None and attributes.ndim == 1 and attributes.dtype.kind == "f"


def _with_weights(graph: GraphsTuple) -> GraphsTuple:
    return graph._replace(edges={"weight": graph.edges["features"].ravel(), **graph.edges})


def from_pyg(data: Any) -> GraphsTuple | Dataset:
    """Convert PyG's data, keeping every numeric attribute.

    | In PyG | Becomes |
    | --- | --- |
    | `x`, `beta` | `nodes["features"]`, `nodes["beta"]`; by default ones and TextRank |
    | `edge_index`, `adj_t` or `adj` | senders and receivers, grouped by graph |
    | `edge_attr` | `edges["features"]`; a vector of floats is also the default weight |
    | `edge_weight`, or an adjacency's values | `edges["weight"]` |
    | `y` | "label" in the globals, or in the nodes or edges if it has a row for each |
    | any other tensor or number | its own name, in the nodes, edges or globals by its length |

    Features have two axes. Integer ones stay integers, and others become float32. An attribute that
    fits nowhere, or holds node numbers as `face` does, is left out with a warning.

    Args:
        data: a `Data`, a `Batch`, or a data set or list of them. Convert a data set whole: one
            graph alone may leave it unclear where an attribute belongs.

    Returns:
        A GraphsTuple of NumPy arrays for a `Data` or `Batch`, and otherwise a `Dataset`.

    Example:
        Any object with the attributes of PyG's `Data` will do.

        >>> from types import SimpleNamespace as Data
        >>> import numpy as np
        >>> from glocal_jax import graphs
        >>> data = Data(x=np.ones((3, 5)), edge_index=np.array([[0, 1], [1, 2]]), num_nodes=3)
        >>> graph = graphs.from_pyg(data)
        >>> graph.nodes["features"].shape, graph.receivers
        ((3, 5), array([1, 2], dtype=int32))
    """
    single = hasattr(data, "num_nodes") and (
        hasattr(data, "to_dict") or not hasattr(data, "__len__")
    )
    items = [data] if single else list(data) if isinstance(data, Iterator) else data
    places = _choose(map(read_data, items))
    graphs = _with_beta(_assemble(*read_data(item), places) for item in items)
    if "edge_attr" in places and _has_weights_as_attributes(next(iter(items))):
        graphs = map(_with_weights, graphs)  # after β, which only `edge_weight` enters
    return next(graphs) if single else Dataset(graphs)
