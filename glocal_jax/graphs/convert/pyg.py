"""GraphsTuples and data sets from PyG's. Neither PyG nor PyTorch is imported.

Each `Data` is read into NumPy arrays (`_read`). Each attribute is then given a place, in the nodes,
the edges or the globals, that suits all the graphs (`_choose`), and is put there (`_assemble`).
"""

import itertools
import warnings
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Int
from jraph import GraphsTuple

from glocal_jax.graphs.batching.padding import batch
from glocal_jax.graphs.convert.edge_lists import default_beta, make_graph, to_numpy
from glocal_jax.graphs.data.dataset import Dataset
from glocal_jax.graphs.dtypes import is_numeric
from glocal_jax.graphs.fields import check_edges

_RENAMED = {  # a graph that loses one of these is another graph, so they are never left out
    "x": "features",
    "beta": "beta",
    "edge_attr": "features",
    "edge_weight": "weight",
    "y": "label",
}
_DECLARED = {  # PyG's own names for attributes of nodes and of edges
    **dict.fromkeys(["x", "beta", "feat", "pos", "node_type", "n_id"], "nodes"),
    **dict.fromkeys(["edge_attr", "edge_weight", "edge_type", "e_id"], "edges"),
}
_OF_GRAPHS = {"y", "lambda_max"}  # unless their length says otherwise
_ADJACENCIES = ("adj_t", "adj")
_WALKED_TOGETHER = 256  # graphs of a data set
_NO_ROWS = "it has no row for each node, each edge or each graph"

Counts = Int[np.ndarray, " graph"]


class _Place(NamedTuple):
    """Where an attribute could go."""

    field: str
    row: tuple[int, ...]  # the shape that one node, edge or graph then has


class _Attribute(NamedTuple):
    array: np.ndarray
    places: list[_Place]  # the likeliest first


class _Read(NamedTuple):
    """What one `Data` or `Batch` holds."""

    graph: GraphsTuple  # with no features, and its edges grouped by graph
    edge_order: Int[np.ndarray, " edge"]  # each of those edges' place in PyG
    attributes: dict[str, _Attribute]
    left_out: dict[str, str]  # the other attributes, with the reasons


class _UnfitError(ValueError):
    """An attribute cannot be converted."""


def from_pyg(data: Any) -> GraphsTuple | Dataset:
    """Convert PyG's data, keeping every numeric attribute, whether a tensor, an array or a list.

    | In PyG | Becomes |
    | --- | --- |
    | `x`, `beta` | `nodes["features"]`, `nodes["beta"]`; by default ones and TextRank |
    | `edge_index`, `adj_t` or `adj` | senders and receivers, grouped by graph |
    | `edge_attr` | `edges["features"]`; one float for each edge is also the default weight |
    | `edge_weight`, or an adjacency's values | `edges["weight"]` |
    | `y` | "label" in the globals, or in the nodes or edges if it has a row for each |
    | `edge_label_index`, `edge_label` | their own names in the globals, as [1, 2, n] and [1, n] |
    | any other | its own name, in the nodes, edges or globals, whichever it has a row for each of |

    Features have two axes. Integers and float64 keep their types, and other floats become float32.
    The pairs that `RandomLinkSplit` labels are converted for one graph at a time. An attribute that
    fits nowhere is left out with a warning: text, for example, or node numbers as in `face`.

    Args:
        data: a `Data`, a `Batch`, or a data set or list of them. Convert a data set whole: one
            graph alone may leave it unclear where an attribute belongs.

    Returns:
        A GraphsTuple of NumPy arrays for a `Data` or `Batch`, and otherwise a `Dataset`.

    Raises:
        ValueError: the edges, or an attribute that the table names, cannot be converted.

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
    if _is_data(data):
        read = _read(data, alone=True)
        chosen = _choose([read])
        return next(_finished(iter([_assemble(read, chosen)])))
    items = list(data) if isinstance(data, Iterator) else data
    chosen = _choose(_read_each(items))
    return Dataset(_finished(_assemble(read, chosen) for read in _read_each(items)))


def _is_data(data: Any) -> bool:
    """A data set may answer for its graphs' attributes, but has a length and no `to_dict`."""
    if hasattr(type(data), "num_nodes") and hasattr(type(data), "to_dict"):
        return True  # without having PyG count the nodes, which may warn
    return not hasattr(data, "__len__") and hasattr(data, "num_nodes")


def _is_batch(data: Any) -> bool:
    return hasattr(type(data), "num_graphs")


def _read_each(items: Iterable[Any]) -> Iterator[_Read]:
    for number, item in enumerate(items):
        if not _is_data(item):
            raise TypeError(f"graph {number}: expected PyG's Data, not {type(item).__name__}")
        try:
            read = _read(item, alone=False)
        except ValueError as error:
            raise ValueError(f"graph {number}: {error}") from None
        yield read


def _read(data: Any, alone: bool) -> _Read:
    if hasattr(type(data), "node_types"):
        raise TypeError("there are no heterogeneous graphs; convert data.to_homogeneous()")
    if any(base.__name__ == "HyperGraphData" for base in type(data).__mro__):
        raise TypeError("there are no hypergraphs; make each hyperedge a node of a plain Data")
    given = data.to_dict() if hasattr(data, "to_dict") else vars(data)
    values = {name: value for name, value in given.items() if value is not None}
    graph, edge_order = _structure(data, values)
    for name in [name for name in values if name.endswith("_ptr") and name[:-4] in values]:
        del values[name]  # from `follow_batch`; it says no more than `n_node` and `n_edge`

    indices = [name for name, value in values.items() if _is_index(data, name, value)]
    attributes, left_out = {}, {}
    for name, value in values.items():
        index = next((index for index in indices if _belongs_to(name, index)), None)
        if index is not None and "label" in index:
            if not alone or len(graph.n_node) > 1:
                raise ValueError(
                    f"{index} numbers the nodes of its own graph, so it cannot be batched; "
                    "convert one Data at a time, or delete it and its labels first"
                )
            array = to_numpy(value)
            attributes[name] = _Attribute(array, [_Place("globals", array.shape)])
        elif index is not None:
            left_out[name] = "it holds node numbers" if name == index else f"it is part of {index}"
        else:
            try:
                attributes[name] = _attribute(data, name, value, graph)
            except _UnfitError as reason:
                if name in _RENAMED and name != "y":
                    raise ValueError(f"{name} cannot be kept: {reason}") from None
                left_out[name] = str(reason)
    return _Read(graph, edge_order, attributes, left_out)


def _bounds(data: Any, name: str) -> np.ndarray | None:
    """Give where each graph's rows of an attribute begin, as a `Batch` noted when it was made."""
    bounds = getattr(data, "_slice_dict", {}).get(name) if _is_batch(data) else None
    return np.asarray(bounds) if getattr(bounds, "ndim", 0) == 1 else None


def _by_graph(data: Any, name: str, value: Any) -> list[Any] | None:
    """Give each graph's value. A `Batch` joins only tensors, and keeps the rest in a list."""
    bounds = _bounds(data, name) if isinstance(value, list) else None
    return value if bounds is not None and len(bounds) == len(value) + 1 else None


def _structure(data: Any, values: dict[str, Any]) -> tuple[GraphsTuple, np.ndarray]:
    """Take the nodes' counts and the edges out of `values`. Give the graph and its edges' order."""
    n_node, pygs_n_node = _node_counts(data, values)
    starts = n_node.cumsum() - n_node
    index = (
        values.pop("edge_index") if "edge_index" in values else getattr(data, "edge_index", None)
    )
    if (parts := _by_graph(data, "edge_index", index)) is not None:
        ends = np.hstack([_ends(part) + start for part, start in zip(parts, starts, strict=True)])
    else:
        ends = _adjacency(values) if index is None else _ends(index)
        if n_node is not pygs_n_node:
            owners = np.searchsorted(pygs_n_node.cumsum()[:-1], ends, "right")
            ends = ends + (starts - (pygs_n_node.cumsum() - pygs_n_node))[owners]
    graph = make_graph(n_node.sum(), *ends)
    check_edges(graph._replace(senders=ends[0], receivers=ends[1]), int(n_node.sum()))
    if len(n_node) == 1:
        return graph, np.arange(len(graph.senders))

    owners, others = np.searchsorted(n_node.cumsum(), ends, "right")
    if (owners != others).any():
        raise ValueError(f"edge {(owners != others).argmax()} joins two graphs of the batch")
    order = np.argsort(owners, kind="stable")
    grouped = graph._replace(
        senders=graph.senders[order],
        receivers=graph.receivers[order],
        n_node=n_node.astype(np.int32),
        n_edge=np.bincount(owners, minlength=len(n_node)).astype(np.int32),
    )
    return grouped, order


def _node_counts(data: Any, values: dict[str, Any]) -> tuple[Counts, Counts]:
    """Give each graph's number of nodes, and the numbers by which PyG has shifted their edges.

    They differ where `x` is a list: PyG does not count its rows, but guesses from the edges.
    """
    x = values.get("x") if values.pop("num_nodes", None) is None else None
    values.pop("_num_nodes", None)
    if "ptr" not in values and not (_is_batch(data) and "batch" in values):
        if _is_batch(data) and hasattr(data, "_slice_dict") and data.num_graphs > 1:
            raise ValueError("the batch does not know its graphs' sizes; give each its num_nodes")
        count = len(x) if isinstance(x, list | tuple) else data.num_nodes
        if count is None and np.size(values.get("edge_index", ())):
            raise ValueError("PyG cannot tell the number of nodes; set num_nodes")
        counts = np.array([count or 0])
        return counts, counts
    counts = np.diff(to_numpy(values.pop("ptr", [0, 0])))
    if "batch" in values:  # taking a subgraph changes this, and leaves `ptr` as it was
        owners = to_numpy(values.pop("batch"))
        if (np.diff(owners) < 0).any():
            raise ValueError("the batch's nodes are not in the order of its graphs")
        counts = np.bincount(owners, minlength=len(counts))
    parts = _by_graph(data, "x", x)
    return counts if parts is None else np.array([len(part) for part in parts]), counts


def _ends(index: Any) -> Int[np.ndarray, "2 edge"]:
    ends = to_numpy(index)
    if not ends.size:
        return np.zeros((2, 0), np.int64)
    if ends.ndim != 2 or len(ends) != 2:
        raise ValueError(f"edge_index must have the shape [2, edge], not {ends.shape}")
    # One graph with `torch.tensor([])` for its edges turns those of a whole data set into floats.
    is_float = ends.dtype.kind == "f"
    is_exact = is_float and (ends % 1 == 0).all() and ends.max() < 2 ** np.finfo(ends.dtype).nmant
    return ends.astype(np.int64) if is_exact or ends.dtype.kind in "iu" else ends


def _adjacency(values: dict[str, Any]) -> Int[np.ndarray, "2 edge"]:
    """Take any adjacency matrix out of `values`, put its entries there, and give its edges."""
    name = next((name for name in _ADJACENCIES if name in values), None)
    if name is None:
        return np.zeros((2, 0), np.int64)
    matrix = values.pop(name)
    shape = tuple(matrix.sizes() if hasattr(matrix, "sizes") else matrix.shape)
    if shape[:1] != shape[1:2]:
        raise ValueError(
            f"{name} must be square, not {shape}; convert dense graphs before batching"
        )
    if hasattr(matrix, "coo"):  # torch_sparse's
        *ends, entries = matrix.coo()
    elif hasattr(matrix, "to_sparse"):
        matrix = (matrix.to_sparse(2) if matrix.ndim > 2 else matrix.to_sparse_coo()).coalesce()
        ends, entries = matrix.indices(), matrix.values()
    else:
        import scipy.sparse

        matrix = scipy.sparse.coo_array(matrix)
        ends, entries = matrix.coords, matrix.data
    if entries is not None:
        values.setdefault("edge_weight" if entries.ndim == 1 else "edge_attr", entries)
    rows, columns = map(to_numpy, ends)
    return np.stack([columns, rows] if name == "adj_t" else [rows, columns]).astype(np.int64)


def _is_index(data: Any, name: str, value: Any) -> bool:
    """Say whether an attribute is further edges, or other tuples of nodes, by PyG's naming rule."""
    if name in _ADJACENCIES:
        return True
    if "index" not in name and name != "face":
        return False
    first = (_by_graph(data, name, value) or [value])[0]
    is_nested = isinstance(first, list) and bool(first) and isinstance(first[0], list)
    return is_nested or getattr(first, "ndim", 0) > 1 or name.endswith("label_index")


def _belongs_to(name: str, index: str) -> bool:
    """`edge_label` belongs to `edge_label_index`, and `edge_attr_s` to `edge_index_s`."""
    before, _, after = index.partition("_index")
    if name == index or name in _RENAMED | _DECLARED or "index" in name:
        return name == index
    return f"{name}_".startswith(f"{before}_") and name.endswith(after)


def _attribute(data: Any, name: str, value: Any, graph: GraphsTuple) -> _Attribute:
    """Read an attribute, with its rows along its first axis, and see where it could go."""
    # PyG joins graphs along this axis. None declares an attribute of the whole graph.
    axis = data.__cat_dim__(name, value) if hasattr(data, "__cat_dim__") else 0
    bounds, n_graph = _bounds(data, name), len(graph.n_node)
    counts = None  # each graph's rows, if a `Batch` knows them
    if (parts := _by_graph(data, name, value)) is not None:
        arrays = [_rows(part, axis) for part in parts]
        filled = [array for array in arrays if len(array)] or arrays[:1]
        if len({array.shape[1:] for array in filled}) > 1:
            raise _UnfitError("its shape differs between the graphs")
        array = np.concatenate(filled)
        counts = np.array([len(array) for array in arrays])
    elif bounds is None:
        array = _rows(value, axis)
    else:
        array = _rows(value, axis or 0)  # for None, the batch has stacked them already
        is_as_batched = len(bounds) == n_graph + 1 and bounds[-1] == len(array)
        if is_as_batched and name not in _DECLARED:
            counts = np.diff(bounds)
    array = _in_our_form(name, array)

    sizes = {"nodes": graph.n_node, "edges": graph.n_edge, "globals": np.ones_like(graph.n_node)}
    if name in _DECLARED:
        fields = [_DECLARED[name]]
    elif axis is None or np.isscalar(value) or getattr(value, "ndim", 1) == 0:
        fields = ["globals"]
    else:
        is_of_edges = "edge" in name or hasattr(type(data), "num_events")  # as in TemporalData
        likeliest = "edges" if is_of_edges else "globals" if name in _OF_GRAPHS else "nodes"
        fields = sorted(sizes, key=lambda field: field != likeliest)

    def fits(size: Counts) -> bool:
        return size.sum() == len(array) if counts is None else np.array_equal(size, counts)

    places = [_Place(field, array.shape[1:]) for field in fields if fits(sizes[field])]
    if "globals" in fields and (counts is not None or n_graph == 1):
        each = len(array) // n_graph  # several rows, such as a vector of targets
        if fits(each * sizes["globals"]):
            places.append(_Place("globals", (each, *array.shape[1:])))
    if not places and name in _DECLARED:
        field = _DECLARED[name]
        total = sizes[field].sum()
        raise _UnfitError(f"it has shape {array.shape}, and there are {total} {field}")
    return _Attribute(array, places)


def _rows(value: Any, axis: int | None) -> np.ndarray:
    try:
        array = to_numpy(value)
    except (ValueError, RuntimeError):  # NumPy's and PyTorch's errors for uneven rows
        raise _UnfitError("its rows differ in length") from None
    if not is_numeric(array.dtype):
        raise _UnfitError("it is not an array of numbers")
    if axis is None or not array.ndim:
        return array[None]
    return np.moveaxis(array, axis, 0) if isinstance(axis, int) and axis else array


def _in_our_form(name: str, array: np.ndarray) -> np.ndarray:
    """Give features two axes, and weights one."""
    key = _RENAMED.get(name)
    if key == "features":
        array = array.astype(np.float32) if array.dtype in (bool, np.float16) else array
        return array[:, None] if array.ndim == 1 else array
    if key in ("weight", "beta"):
        if array.size != len(array):
            raise _UnfitError(f"it needs one number in each row, and has shape {array.shape}")
        return array.ravel() if array.dtype == np.float64 else array.astype(np.float32).ravel()
    return array


def _choose(graphs: Iterable[_Read]) -> dict[str, _Attribute]:
    """Place each attribute where it fits in all graphs: one alone may be ambiguous.

    An attribute of edges may be empty, in any shape, or missing, in a graph that has no edges.

    Returns:
        For each attribute that is kept, an empty array of its type, and its one place.
    """
    filled: dict[str, _Attribute] = {}
    empty: dict[str, _Attribute] = {}
    left_out: dict[str, str] = {}
    kinds = set()  # of graph: the names of its filled attributes, and its fields that have no rows
    for read in graphs:
        left_out |= read.left_out
        own = {name: found for name, found in read.attributes.items() if len(found.array)}
        empty |= {name: found for name, found in read.attributes.items() if name not in own}
        for name, found in own.items():
            first = filled.get(name) or found._replace(array=found.array[:0].copy())
            filled[name] = first._replace(places=[p for p in first.places if p in found.places])
        counts = {"nodes": read.graph.n_node, "edges": read.graph.n_edge}
        kinds.add((frozenset(own), tuple(field for field in counts if not counts[field].any())))

    chosen = {}
    for name, (array, places) in (empty | filled).items():
        gaps = [rowless for names, rowless in kinds if name in filled and name not in names]
        suitable = [place for place in places if all(place.field in gap for gap in gaps)]
        if suitable and name not in left_out:
            chosen[name] = _Attribute(array, suitable[:1])
            continue
        reason = "some graphs lack it" if places else _NO_ROWS
        if name in _DECLARED and not places:
            reason = "its shape differs between the graphs"
        if name in _RENAMED:
            raise ValueError(f"{name} cannot be kept: {left_out.get(name, reason)}")
        left_out.setdefault(name, reason)
    for name, reason in left_out.items():
        warnings.warn(f"{name} is left out: {reason}", stacklevel=3)
    return chosen


def _assemble(read: _Read, chosen: Mapping[str, _Attribute]) -> GraphsTuple:
    graph = read.graph
    lengths = {
        "nodes": graph.n_node.sum(),
        "edges": len(graph.senders),
        "globals": len(graph.n_node),
    }
    fields: dict[str, dict[str, np.ndarray]] = {field: {} for field in lengths}
    for name, (empty, (place,)) in chosen.items():
        array, places = read.attributes.get(name, (empty, []))
        if lengths[place.field] and place not in places:  # a random transform may do this
            raise ValueError(f"{name} has another shape each time that it is read; pass list(data)")
        array = (array if len(array) else empty).reshape(lengths[place.field], *place.row)
        array = array[read.edge_order] if place.field == "edges" else array
        fields[place.field][_key(name, chosen)] = array
    fields["nodes"].setdefault("features", np.ones((lengths["nodes"], 1), np.float32))
    return graph._replace(**{field: content or None for field, content in fields.items()})


def _key(name: str, names: Iterable[str]) -> str:
    """Give an attribute's name here, with a prefix if a standard attribute has taken its own."""
    taken = {"features", *(_RENAMED[other] for other in names if other in _RENAMED)}
    return _RENAMED.get(name, f"pyg_{name}" if name in taken else name)


def _finished(graphs: Iterator[GraphsTuple]) -> Iterator[GraphsTuple]:
    """Give graphs the β and the weights that they lack. One walk scores many small graphs."""
    while chunk := list(itertools.islice(graphs, _WALKED_TOGETHER)):
        if "beta" not in chunk[0].nodes:
            bare = [
                graph._replace(nodes=None, edges=_weights(graph), globals=None) for graph in chunk
            ]
            ends = np.cumsum([graph.n_node.sum() for graph in chunk])
            for graph, beta in zip(chunk, np.split(default_beta(batch(bare)), ends), strict=False):
                graph.nodes["beta"] = beta
        for graph in chunk:
            # PyG's GCN is often given such an `edge_attr` as its weights. β does not use them.
            features = (graph.edges or {}).get("features")
            if features is not None and features.dtype.kind == "f" and features.shape[1:] == (1,):
                graph.edges.setdefault("weight", features.ravel())
            yield graph


def _weights(graph: GraphsTuple) -> np.ndarray | None:
    return (graph.edges or {}).get("weight")
