"""Graphs as data: data sets, batching, neighbour sampling, converters and random-walk scores."""

from glocal_jax.graphs.batcher import Batcher
from glocal_jax.graphs.converters import from_networkx, from_scipy
from glocal_jax.graphs.dataset import Dataset
from glocal_jax.graphs.edges import Edges
from glocal_jax.graphs.layerwise import infer_layerwise
from glocal_jax.graphs.padding import batch
from glocal_jax.graphs.pyg import from_pyg
from glocal_jax.graphs.sampler import Sampler
from glocal_jax.graphs.samples import Sample
from glocal_jax.graphs.shapes import Shape
from glocal_jax.graphs.walks import pagerank, positionrank, textrank

__all__ = [
    "Batcher",
    "Dataset",
    "Edges",
    "Sample",
    "Sampler",
    "Shape",
    "batch",
    "from_networkx",
    "from_pyg",
    "from_scipy",
    "infer_layerwise",
    "pagerank",
    "positionrank",
    "textrank",
]
