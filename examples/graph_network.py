"""A port of jraph's GraphNetwork, with edge, node and global updates, learns a system's energy."""

import jax.numpy as jnp
import jraph
import numpy as np
import optax
from flax import nnx
from jax import Array

from glocal_jax import graphs, nn
from glocal_jax.nn import functional as F

WIDTH = 32


def springs(random: np.random.Generator) -> jraph.GraphsTuple:
    """Make a chain of weights on springs. The globals are its gravity and its energy."""
    n = random.integers(4, 10)
    height, stiffness, gravity = random.uniform(-1, 1, n), random.random(n - 1), random.random()
    energy = (stiffness * np.diff(height) ** 2).sum() / 2 + gravity * height.sum()
    return jraph.GraphsTuple(
        nodes=height[:, None],
        edges=stiffness[:, None],
        globals={"gravity": np.array([[gravity]]), "energy": np.array([energy])},
        senders=np.arange(n - 1),
        receivers=np.arange(1, n),
        n_node=np.array([n]),
        n_edge=np.array([n - 1]),
    )


class GraphNetwork(nnx.Module):
    def __init__(self, rngs: nnx.Rngs) -> None:
        # One linear map of [edge, sender, globals, receiver], in three parts.
        self.on_edge = nnx.Linear(1, WIDTH, rngs=rngs)
        self.on_sender = nnx.Linear(2, WIDTH, use_bias=False, rngs=rngs)
        self.on_receiver = nnx.Linear(1, WIDTH, use_bias=False, rngs=rngs)
        self.update_node = nnx.Linear(2 + WIDTH, WIDTH, rngs=rngs)
        self.update_globals = nnx.Linear(2 * WIDTH + 1, 1, rngs=rngs)

    def __call__(self, graph: jraph.GraphsTuple) -> Array:
        edges, u = graphs.Edges.of(graph), graph.globals["gravity"]
        u_of_node = jnp.repeat(u, graph.n_node, axis=0, total_repeat_length=edges.n_sender)
        x_and_u = jnp.hstack([graph.nodes, u_of_node])

        from_sender = F.at_senders(edges, self.on_sender(x_and_u))
        from_receiver = F.at_receivers(edges, self.on_receiver(graph.nodes))
        e = nnx.relu(self.on_edge(graph.edges) + from_sender + from_receiver)
        x = nnx.relu(self.update_node(jnp.hstack([x_and_u, F.collect(edges, e)])))
        totals = nn.pool(x, "sum", n_node=graph.n_node), nn.pool(e, "sum", n_node=graph.n_edge)
        return self.update_globals(jnp.hstack([*totals, u]))[:, 0]


@nnx.jit
def squared_error(model: GraphNetwork, batch: jraph.GraphsTuple) -> Array:
    errors = model(batch) - batch.globals["energy"]
    return jnp.mean(errors**2, where=jraph.get_graph_padding_mask(batch))


@nnx.jit
def train_step(model: GraphNetwork, optimiser: nnx.Optimizer, batch: jraph.GraphsTuple) -> None:
    optimiser.update(model, nnx.grad(squared_error)(model, batch))


def main() -> float:
    random = np.random.default_rng(0)
    systems = [springs(random) for _ in range(640)]
    training, held_out = graphs.batch(systems[:512]), graphs.batch(systems[512:])
    model = GraphNetwork(nnx.Rngs(0))
    optimiser = nnx.Optimizer(model, optax.adam(0.01), wrt=nnx.Param)
    for _ in range(300):
        train_step(model, optimiser, training)
    variance = np.var([system.globals["energy"] for system in systems[512:]])
    return float(1 - squared_error(model, held_out) / variance)


if __name__ == "__main__":
    print(f"Share of the variance of new systems' energies that is explained: {main():.2f}")
