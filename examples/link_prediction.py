"""Predict links between two kinds of node: which items will each user like?"""

import jax
import numpy as np
import optax
from flax import nnx
from jax import Array

from glocal_jax import nn
from glocal_jax.graphs import Edges
from glocal_jax.nn import functional as F

USERS, ITEMS, WIDTH = 300, 200, 16


def likes() -> tuple[Edges, Edges]:
    """Make edges from users to items, mostly of their own genre: to train on, and held out."""
    random = np.random.default_rng(0)
    same_genre = random.integers(5, size=(USERS, 1)) == random.integers(5, size=ITEMS)
    liked = random.random((USERS, ITEMS)) < np.where(same_genre, 0.4, 0.005)
    links = random.permutation(np.argwhere(liked))
    known = Edges(*links[500:].T, USERS, ITEMS).grouped()  # once, rather than in every step
    return known, Edges(*links[:500].T, USERS, ITEMS)


class Model(nnx.Module):
    def __init__(self, rngs: nnx.Rngs) -> None:
        self.users = nnx.Param(0.1 * rngs.normal((USERS, WIDTH)))
        self.items = nnx.Param(0.1 * rngs.normal((ITEMS, WIDTH)))
        self.to_items = nn.SAGEConv(WIDTH, WIDTH, rngs=rngs)
        self.to_users = nn.SAGEConv(WIDTH, WIDTH, rngs=rngs)

    def __call__(self, known: Edges) -> tuple[Array, Array]:
        users, items = self.users[...], self.items[...]
        return self.to_users((items, users), known.reversed()), self.to_items((users, items), known)


@nnx.jit
def margins(model: Model, known: Edges, links: Edges, key: Array) -> Array:
    """Give each link's score, less that of a link from the same user to a random item."""
    users, items = model(known)
    others = Edges(links.senders, jax.random.randint(key, (links.n_edge,), 0, ITEMS), USERS, ITEMS)
    return F.edge_dot(links, users, items) - F.edge_dot(others, users, items)


@nnx.jit
def train_step(model: Model, optimiser: nnx.Optimizer, known: Edges, key: Array) -> None:
    def loss(model: Model) -> Array:
        return -nnx.log_sigmoid(margins(model, known, known, key)).mean()

    optimiser.update(model, nnx.grad(loss)(model))


def main() -> float:
    known, held_out = likes()
    model = Model(nnx.Rngs(0))
    optimiser = nnx.Optimizer(model, optax.adam(0.01), wrt=nnx.Param)
    for step in range(40):
        train_step(model, optimiser, known, jax.random.key(step))
    return float((margins(model, known, held_out, jax.random.key(40)) > 0).mean())


if __name__ == "__main__":
    print(f"A held-out link outscores a random one {main():.0%} of the time.")
