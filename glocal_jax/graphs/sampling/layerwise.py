"""Exact inference on a whole graph, one layer and a few receivers at a time."""

import contextlib
from collections.abc import Callable, Iterator, Sequence

import jax
import numpy as np
from jaxtyping import Array, ArrayLike, PyTree
from jraph import GraphsTuple

from glocal_jax.graphs.data.columns import Column, large_maps, release_pages
from glocal_jax.graphs.edges import Edges
from glocal_jax.graphs.rows import host_rows
from glocal_jax.graphs.sampling.neighbours import CSR, by_receiver, checked_features
from glocal_jax.graphs.used_modules import modules_used_by
from glocal_jax.settings import whole_number

Layer = Callable[..., PyTree[Array]]


def infer_layerwise(
    graph: GraphsTuple,
    layers: Sequence[Layer],
    x: PyTree[ArrayLike],
    edge_features: PyTree[ArrayLike] = None,
    *,
    max_edges: int = 2**16,
) -> PyTree[np.ndarray]:
    """Apply layers to every node of a large graph, with all its edges, in bounded memory.

    Each layer runs over the whole graph before the next begins, on a block of receivers at a time,
    so no node's output is computed twice. Only one block is on the device. A layer's outputs stay
    on the host, and in a temporary file if they are large.

    Args:
        graph: one graph. Only its senders, receivers and counts are read.
        layers: each is called as `layer((x_sender, x_receiver), block)`, as on a `Sampler`'s
            blocks, and gives a row for each receiver. Put an activation in a function around its
            layer. Flax NNX modules, also those inside such a function, run in evaluation mode,
            and then get their own mode back.
        x: the first layer's input, with a row for each node. It may be memory-mapped. Like a
            layer's output, it is an array or a pytree of them, such as features and β.
        edge_features: arrays with a row for each edge. If they are given, each layer gets its
            block's rows as a third argument.
        max_edges: the most edges in a block. A node that has more gets a larger block to itself.

    Returns:
        The last layer's output for each node, in read-only NumPy arrays.

    Example:
        >>> import numpy as np
        >>> from flax import nnx
        >>> from scipy.sparse import csr_array
        >>> from glocal_jax import graphs, nn
        >>> graph = graphs.from_scipy(csr_array(np.ones((50, 50))), np.ones((50, 5)))
        >>> rngs = nnx.Rngs(0)
        >>> first, last = nn.SAGEConv(5, 8, rngs=rngs), nn.SAGEConv(8, 2, rngs=rngs)
        >>> layers = [lambda x, block: nnx.relu(first(x, block)), last]
        >>> graphs.infer_layerwise(graph, layers, graph.nodes["features"]).shape
        (50, 2)
    """
    max_edges = whole_number("max_edges", max_edges, least=1)
    csr = by_receiver(graph, keep_edge_ids=edge_features is not None)
    x = checked_features("x", x, csr.n_node)
    edge_features = checked_features("edge_features", edge_features, csr.n_edge)
    x, edge_features = jax.tree.map(np.asarray, (x, edge_features))
    if csr.n_node == 0:
        raise ValueError("the graph has no nodes")
    for layer in layers:
        with _evaluating(layer):
            x = _apply(layer, x, edge_features, csr, max_edges)
    return x


@contextlib.contextmanager
def _evaluating(layer: Layer) -> Iterator[None]:
    """Turn dropout off, and have norms use their running statistics, in all that a layer uses."""
    modules = modules_used_by(layer)
    earlier = [dict(vars(module)) for module in modules]
    try:
        for module in modules:
            module.eval()
        yield
    finally:
        for module, attributes in zip(modules, earlier, strict=True):
            for name, value in attributes.items():
                if isinstance(value, bool | None) and getattr(module, name, None) is not value:
                    setattr(module, name, value)


def _apply(
    layer: Layer,
    x: PyTree[np.ndarray],
    edge_features: PyTree[np.ndarray],
    csr: CSR,
    max_edges: int,
) -> PyTree[np.ndarray]:
    n_edge = min(max_edges, max(csr.n_edge, 1))
    n_receiver = min(n_edge * csr.n_node // max(csr.n_edge, 1), max_edges)  # at the mean degree
    n_receiver = max(n_receiver, 1)
    maps = large_maps((x, edge_features))
    columns: list[Column] = []
    with contextlib.ExitStack() as open_columns:
        for receivers in _receiver_ranges(csr, n_receiver, n_edge):
            arguments = _arguments(x, edge_features, csr, receivers, n_receiver, n_edge)
            output = jax.device_get(layer(*jax.device_put(arguments)))
            output = checked_features("a layer's output for a block", output, n_receiver)
            arrays, structure = jax.tree.flatten(output)
            if not columns:
                columns = [open_columns.enter_context(Column(array)) for array in arrays]
            for column, array in zip(columns, arrays, strict=True):
                column.append(array[: len(receivers)])
            for array in maps:
                release_pages(array)
        return jax.tree.unflatten(structure, [column.finish() for column in columns])


def _receiver_ranges(csr: CSR, n_receiver: int, n_edge: int) -> Iterator[range]:
    offsets = csr.offsets.astype(np.int64)
    start = 0
    while start < csr.n_node:
        edges_run_out = int(np.searchsorted(offsets, offsets[start] + n_edge, "right")) - 1
        stop = max(min(start + n_receiver, edges_run_out), start + 1)
        yield range(start, stop)
        start = stop


def _arguments(
    x: PyTree[np.ndarray],
    edge_features: PyTree[np.ndarray],
    csr: CSR,
    receivers: range,
    n_receiver: int,
    n_edge: int,
) -> tuple:
    """Give a layer's arguments for these receivers, padded so that few shapes are compiled."""
    offsets = csr.offsets[receivers.start : receivers.stop + 1]
    places = slice(offsets[0], offsets[-1])
    sender_ids = csr.senders[places]
    while n_edge < len(sender_ids):
        n_edge *= 2
    n_sender = n_receiver + min(n_edge, csr.n_node)

    # The receivers are the first senders, so that a loop has equal ends. Other nodes follow.
    sender_rows = sender_ids - receivers.start
    is_outside = (sender_rows < 0) | (sender_rows >= len(receivers))
    outside_ids, ranks = np.unique(sender_ids[is_outside], return_inverse=True)
    sender_rows[is_outside] = n_receiver + ranks
    receiver_ids = np.minimum(np.arange(n_receiver) + receivers.start, receivers.stop - 1)
    x_sender = _gathered(x, np.concatenate([receiver_ids, outside_ids]), n_sender)
    x_receiver = jax.tree.map(lambda array: array[:n_receiver], x_sender)

    receiver_rows = np.repeat(np.arange(len(receivers), dtype=np.int32), np.diff(offsets))
    padding = (0, n_edge - len(sender_ids))
    block = Edges(
        np.pad(sender_rows, padding, constant_values=n_sender),
        np.pad(receiver_rows, padding, constant_values=n_receiver),
        n_sender,
        n_receiver,
        is_block=True,
    )
    if csr.edge_ids is None:
        return (x_sender, x_receiver), block
    return (x_sender, x_receiver), block, _gathered(edge_features, csr.edge_ids[places], n_edge)


def _gathered(features: PyTree[np.ndarray], ids: np.ndarray, length: int) -> PyTree[np.ndarray]:
    return jax.tree.map(lambda array: host_rows(array, ids, length), features)
