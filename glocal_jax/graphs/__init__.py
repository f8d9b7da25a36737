"""Graphs as data: data sets, batching, neighbour sampling, converters and random-walk scores."""

from glocal_jax.graphs.batching.batcher import Batcher
from glocal_jax.graphs.batching.padding import batch
from glocal_jax.graphs.convert.edge_lists import from_networkx, from_scipy
from glocal_jax.graphs.convert.pyg import from_pyg
from glocal_jax.graphs.data.dataset import Dataset
from glocal_jax.graphs.edges import Edges
from glocal_jax.graphs.sampling.layerwise import infer_layerwise
from glocal_jax.graphs.sampling.sampler import Sample, Sampler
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
