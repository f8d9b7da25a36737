"""GraphsTuple in, GraphsTuple out: batching, padding, converters and random-walk scores."""

from glocal_jax.graphs.converters import from_networkx, from_pyg, from_scipy
from glocal_jax.graphs.padding import batch
from glocal_jax.graphs.shapes import Shape
from glocal_jax.graphs.streaming import Batcher
from glocal_jax.graphs.walks import pagerank, positionrank, textrank

__all__ = [
    "Batcher",
    "Shape",
    "batch",
    "from_networkx",
    "from_pyg",
    "from_scipy",
    "pagerank",
    "positionrank",
    "textrank",
]
