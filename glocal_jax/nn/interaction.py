"""The interaction network: an MLP on each edge, and then an MLP on each node."""

from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx
from flax.typing import Initializer, PrecisionLike
from jax.typing import DTypeLike
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray
from jraph import GraphsTuple

from glocal_jax import ops
from glocal_jax.graphs.edges import Edges
from glocal_jax.graphs.sharding import on_any_mesh
from glocal_jax.nn.common import degrees
from glocal_jax.nn.common.arrays import Features, Nodes, check_width, project, zero_absent
from glocal_jax.nn.common.graph_io import read_inputs, read_optional_edge_features, write_result
from glocal_jax.nn.common.modules import ConstructorSignature, get_params, set_params
from glocal_jax.nn.common.parameters import (
    InFeatures,
    Layout,
    Params,
    Reduction,
    bias_layout,
    check_reduction,
    check_sizes,
    initialise,
    is_pair,
    two_widths,
)


def interaction_layout(
    in_features: InFeatures,
    out_features: int,
    hidden_features: int | None,
    *,
    edge_features: int | None,
    message_features: int | None,
    kernel_init: Initializer | None,
) -> Layout:
    """Check the sizes, and give each parameter's initialiser and shape."""
    sender_width, receiver_width = two_widths(in_features)
    hidden = out_features if hidden_features is None else hidden_features
    message = hidden if message_features is None else message_features
    check_sizes(out_features=out_features, hidden_features=hidden, message_features=message)
    if edge_features:
        check_sizes(edge_features=edge_features)

    def linear(name: str, inputs: int, outputs: int) -> Layout:
        kernel = kernel_init or jax.nn.initializers.lecun_normal(), (inputs, outputs)
        return {f"{name}_kernel": kernel, **bias_layout(outputs, True, f"{name}_bias")}

    layout = linear("edge_hidden", (edge_features or 0) + sender_width + receiver_width, hidden)
    layout |= linear("edge_output", hidden, message)
    layout |= linear("node_hidden", receiver_width + message, hidden)
    return layout | linear("node_output", hidden, out_features)


def init_interaction_network(
    key: PRNGKeyArray,
    in_features: InFeatures,
    out_features: int,
    hidden_features: int | None = None,
    *,
    edge_features: int | None = None,
    message_features: int | None = None,
    kernel_init: Initializer | None = None,
    param_dtype: DTypeLike = jnp.float32,
) -> dict[str, Array]:
    """Make the parameters of `interaction_network`, under the names that its modules use.

    Args:
        key: the source of the initial weights.
        in_features: the width of the input, or a pair: the senders' width and the receivers'.
        out_features: the width of the result.
        hidden_features: the width of each MLP's hidden layer; by default `out_features`.
        edge_features: the width of the edges' features, if the layer is to use them.
        message_features: the width of a message m; by default `hidden_features`.
        param_dtype: the parameters' type.
        kernel_init: draws each kernel, as in Flax; by default LeCun normal.

    Example:
        >>> import jax
        >>> from glocal_jax.nn import functional as F
        >>> params = F.init_interaction_network(jax.random.key(0), 5, 8, hidden_features=16)
        >>> params["edge_hidden_kernel"].shape
        (10, 16)
    """
    layout = interaction_layout(
        in_features,
        out_features,
        hidden_features,
        edge_features=edge_features,
        message_features=message_features,
        kernel_init=kernel_init,
    )
    return initialise(layout, key, param_dtype)


@on_any_mesh
@jax.named_scope("InteractionNetwork")
def interaction_network(
    params: Params,
    x: Features | GraphsTuple,
    edges: Edges | None = None,
    edge_features: ArrayLike | None = None,
    *,
    update_edges: bool = False,
    aggregate: Reduction = "sum",
    backend: ops.Backend = "auto",
    dtype: DTypeLike | None = None,
    precision: PrecisionLike = None,
) -> Any:
    """The interaction network, as jraph's with two MLPs (Battaglia et al. 2016).

    Over the edges from j to i, with square brackets joining features:

        m_ij = edge_mlp([e_ij, x_j, x_i])
        out_i = node_mlp([x_i, Σ_j m_ij])

    Each MLP is a linear map, a ReLU and a linear map. The edges' features e are optional, and no
    self loops are added. The edge MLP's parameters are `edge_hidden_kernel`, `edge_hidden_bias`,
    `edge_output_kernel` and `edge_output_bias`, and the node MLP's begin with `node_` instead. A
    hidden kernel's rows are in the order of the brackets.

    Args:
        params: the parameters by name, as `init_interaction_network` gives them.
        x: [node, feature], or a pair of the senders' and the receivers', or a GraphsTuple.
        edges: who sends to whom. A graph has its own.
        edge_features: [edge, feature], for a layer that was built for them. A graph has them in
            `edges["features"]`.
        update_edges: whether to give the messages too, as the edges' new features.
        aggregate: how the messages are combined: "sum", "mean" or "max".
        backend: what sums over edges: "auto", "native", "cuda", "flat", "gather" or "segment".
        dtype: the type that the features are cast to; by default their own.
        precision: that of the matrix products, as in Flax.

    Returns:
        [receiver, out_features]. With `update_edges`, a pair of that and the messages,
        [edge, message_features], which are zeros for absent edges. For a graph, the graph with its
        new features.

    Example:
        >>> import jax, jax.numpy as jnp
        >>> from glocal_jax import graphs
        >>> from glocal_jax.nn import functional as F
        >>> x, edges = jnp.ones((3, 5)), graphs.Edges([0, 1, 2], [1, 2, 0], 3)
        >>> params = F.init_interaction_network(jax.random.key(0), 5, 8, hidden_features=16)
        >>> F.interaction_network(params, x, edges).shape
        (3, 8)
    """
    nodes, edges = read_inputs(x, edges, dtype)
    check_reduction("aggregate", aggregate)

    def linear(rows: Array, kernel: Array, bias: Array | None = None) -> Array:
        return project(rows.astype(nodes.dtype), kernel, bias, precision=precision)

    # A product with [e, x_j, x_i] is a sum of three, and two of them are one for each node.
    on_edge, on_sender, on_receiver, on_node, on_messages = _split_kernels(params, nodes)
    features = read_optional_edge_features(x, edge_features, edges, len(on_edge), nodes.dtype)
    at_sender = linear(nodes.senders, on_sender)
    at_receiver = linear(nodes.receivers, on_receiver, params["edge_hidden_bias"])
    at_edge = None if features is None else linear(features, on_edge)

    kernel, bias = params["edge_output_kernel"], params["edge_output_bias"]
    new_edges = None
    if update_edges or aggregate == "max":
        hidden = _relu_on_edges(edges, at_sender, at_receiver, at_edge, backend)
        messages = linear(hidden, kernel, bias)
        from_messages = linear(ops.collect(edges, messages, aggregate, backend), on_messages)
        if update_edges:
            new_edges = zero_absent(edges, messages).astype(nodes.dtype)
    else:
        # The sum commutes with the next two products, so no edge needs a row, and they are one.
        sums = ops.relu_sum(edges, at_sender, at_receiver, at_edge, backend=backend)
        counts = degrees.in_degrees(edges, None, sums.dtype, backend)
        if aggregate == "mean":
            sums, counts = sums / counts.clip(1), counts.clip(max=1)
        from_messages = linear(sums, linear(kernel, on_messages))
        from_messages += counts * linear(bias[None], on_messages)

    own = linear(nodes.receivers, on_node, params["node_hidden_bias"])
    hidden = jax.nn.relu(own + from_messages)
    out = linear(hidden, params["node_output_kernel"], params["node_output_bias"])
    return write_result(x, out.astype(nodes.dtype), new_edges)


def _relu_on_edges(
    edges: Edges, at_sender: Array, at_receiver: Array, at_edge: Array | None, backend: ops.Backend
) -> Float[Array, "edge hidden"]:
    """Give each edge ReLU(at_sender[j] + at_receiver[i] + at_edge[e])."""
    rest = ops.at_receivers(edges, at_receiver, backend)
    if at_edge is not None:
        rest += at_edge
    if backend in ("auto", "native") and jax.default_backend() == "cpu":
        # XLA would keep all three terms for the gradient, where the kernel keeps only the signs.
        # So let each edge be a receiver, with one message from its sender.
        sender_to_edge = edges.reversed().incidence().reversed()
        return ops.relu_sum(sender_to_edge, at_sender, rest, backend=backend)
    return jax.nn.relu(ops.at_senders(edges, at_sender, backend) + rest)


def _split_kernels(params: Params, nodes: Nodes) -> tuple[Array, Array, Array, Array, Array]:
    """Give the hidden kernels' rows for e, x_j and x_i on edges, and for x_i and Σ m on nodes."""
    of_edges, of_nodes = params["edge_hidden_kernel"], params["node_hidden_kernel"]
    receiver_width = len(of_nodes) - params["edge_output_kernel"].shape[1]
    check_width(nodes.receivers, receiver_width)
    sender_end = len(of_edges) - receiver_width
    edge_end = sender_end - nodes.senders.shape[1]
    if edge_end < 0:
        check_width(nodes.senders, sender_end)
    on_edge, on_sender, on_receiver = jnp.split(of_edges, [edge_end, sender_end])
    on_node, on_messages = jnp.split(of_nodes, [receiver_width])
    return on_edge, on_sender, on_receiver, on_node, on_messages


class InteractionNetwork(nnx.Module):
    """The interaction network, as jraph's with two MLPs (Battaglia et al. 2016).

    Over the edges from j to i, with square brackets joining features:

        m_ij = edge_mlp([e_ij, x_j, x_i])
        out_i = node_mlp([x_i, Σ_j m_ij])

    Each MLP is a linear map, a ReLU and a linear map. The edges' features e are optional, and no
    self loops are added. The edge MLP's parameters are `edge_hidden_kernel`, `edge_hidden_bias`,
    `edge_output_kernel` and `edge_output_bias`, and the node MLP's begin with `node_` instead. A
    hidden kernel's rows are in the order of the brackets.

    Args:
        in_features: the width of the input, or a pair: the senders' width and the receivers'.
        out_features: the width of the result.
        hidden_features: the width of each MLP's hidden layer; by default `out_features`.
        edge_features: the width of the edges' features, if the layer is to use them.
        update_edges: whether to give the messages too, as the edges' new features.
        message_features: the width of a message m; by default `hidden_features`.
        aggregate: how the messages are combined: "sum", "mean" or "max".
        rngs: the source of the initial weights.
        backend: what sums over edges: "auto", "native", "cuda", "flat", "gather" or "segment".
        dtype: the type that the features are cast to; by default their own.
        param_dtype: the parameters' type.
        kernel_init: draws each kernel, as in Flax; by default LeCun normal.
        precision: that of the matrix products, as in Flax.

    Example:
        >>> import jax.numpy as jnp
        >>> from flax import nnx
        >>> from glocal_jax import graphs, nn
        >>> x, edges = jnp.ones((3, 5)), graphs.Edges([0, 1, 2], [1, 2, 0], 3)
        >>> layer = nn.InteractionNetwork(5, 8, hidden_features=16, rngs=nnx.Rngs(0))
        >>> layer(x, edges).shape
        (3, 8)
    """

    __signature__ = ConstructorSignature()

    edge_hidden_kernel: nnx.Param[Array]
    edge_hidden_bias: nnx.Param[Array]
    edge_output_kernel: nnx.Param[Array]
    edge_output_bias: nnx.Param[Array]
    node_hidden_kernel: nnx.Param[Array]
    node_hidden_bias: nnx.Param[Array]
    node_output_kernel: nnx.Param[Array]
    node_output_bias: nnx.Param[Array]

    def __init__(
        self,
        in_features: InFeatures,
        out_features: int,
        hidden_features: int | None = None,
        *,
        edge_features: int | None = None,
        update_edges: bool = False,
        message_features: int | None = None,
        aggregate: Reduction = "sum",
        rngs: nnx.Rngs,
        backend: ops.Backend = "auto",
        dtype: DTypeLike | None = None,
        param_dtype: DTypeLike = jnp.float32,
        kernel_init: Initializer | None = None,
        precision: PrecisionLike = None,
    ) -> None:
        ops.check_backend(backend)
        check_reduction("aggregate", aggregate)
        self.in_features = two_widths(in_features) if is_pair(in_features) else in_features
        self.out_features = out_features
        self.hidden_features = hidden_features
        self.edge_features = edge_features
        self.update_edges = update_edges
        self.message_features = message_features
        self.aggregate = aggregate
        self.backend = backend
        self.dtype = dtype
        self.param_dtype = param_dtype
        self.precision = precision
        params = init_interaction_network(
            rngs.params(),
            in_features,
            out_features,
            hidden_features,
            edge_features=edge_features,
            message_features=message_features,
            kernel_init=kernel_init,
            param_dtype=param_dtype,
        )
        set_params(self, params)

    def __call__(
        self,
        x: Features | GraphsTuple,
        edges: Edges | None = None,
        edge_features: ArrayLike | None = None,
    ) -> Any:
        """Apply the layer.

        Args:
            x: [node, feature], or a pair of the senders' and the receivers', or a GraphsTuple.
            edges: who sends to whom. A graph has its own.
            edge_features: [edge, feature], for a layer that was built for them. A graph has them in
                `edges["features"]`.

        Returns:
            [receiver, out_features]. With `update_edges`, a pair of that and the messages,
            [edge, message_features], which are zeros for absent edges. For a graph, the graph with
            its new features.
        """
        return interaction_network(
            get_params(self),
            x,
            edges,
            edge_features,
            update_edges=self.update_edges,
            aggregate=self.aggregate,
            backend=self.backend,
            dtype=self.dtype,
            precision=self.precision,
        )
