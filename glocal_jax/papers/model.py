"""A trained keyphrase model: extraction, saving and loading."""

import dataclasses
import functools
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
from flax import nnx

from glocal_jax.errors import InputError
from glocal_jax.extraction import Extractor, Keyphrase
from glocal_jax.graphs.shapes import Buckets, Shape
from glocal_jax.graphs.streaming import collate, pack
from glocal_jax.papers.analysis import Analysis, analyse
from glocal_jax.papers.config import Config
from glocal_jax.papers.examples import Encoder, Example
from glocal_jax.papers.networks import Network, make_network
from glocal_jax.papers.ranking import equation_14, keyphrases
from glocal_jax.papers.tables import Tables
from glocal_jax.text.tokens import tokenise
from glocal_jax.text.vectors import WordVectors
from glocal_jax.training import storage

KIND = "papers"

# A quarter of each holds a typical paper.
_SCORER_BUCKETS = Buckets([Shape(5120, 16384, 65), Shape(8192, 16384, 65)])
_CLASSIFIER_BUCKETS = Buckets([Shape(6144, 65536, 65), Shape(4, 0, 65)])


@functools.partial(jax.jit, static_argnums=0)
def _probabilities(graphdef: nnx.GraphDef, state: nnx.State, batch: Example) -> jax.Array:
    return jax.nn.sigmoid(nnx.merge(graphdef, state)(batch))


class PaperModel(Extractor):
    """Keyphrases of papers, abstracts and news. Scores are between 0 and 1, except by Eq. 14."""

    def __init__(self, config: Config, tables: Tables, vectors: WordVectors) -> None:
        """Make a model with untrained weights."""
        self.config = config
        self.encoder = Encoder(config.network, tables, vectors)
        matrix = jax.device_put(vectors.matrix())
        self.network: Network = make_network(config.network, matrix, config.training.seed)

    def probabilities(self, examples: Iterable[Example]) -> Iterator[np.ndarray]:
        """Give the network's output for each example: over candidates, or else over words."""
        graphdef, state = nnx.split(self.network)
        scorer = self.config.network.scorer
        buckets = _SCORER_BUCKETS if scorer else _CLASSIFIER_BUCKETS
        for group in pack(examples, buckets):
            [batch] = collate([group], buckets)
            sizes = (batch.phrases if scorer else batch.words).n_node[: len(group)]
            output = np.asarray(_probabilities(graphdef, state, batch))
            yield from np.split(output, np.cumsum(sizes))[:-1]

    def score(self, analyses: Sequence[Analysis]) -> Iterator[np.ndarray]:
        """Give each document's candidates their scores."""
        outputs = self.probabilities(self.encoder(a) for a in analyses if len(a.keys))
        for a in analyses:
            if not len(a.keys):
                yield np.zeros(0)
            elif self.config.network.scorer:
                yield next(outputs)
            else:
                yield equation_14(a, next(outputs), self.config.ranking)

    def _rank(self, texts: list[str]) -> list[Iterator[Keyphrase]]:
        tokens = list(map(tokenise, texts))
        analysed = [analyse(t, self.config.graph, self.config.network.scorer) for t in tokens]
        scores = self.score([analysis for analysis, _ in analysed])
        return list(map(keyphrases, texts, tokens, (found for _, found in analysed), scores))

    def _parameters(self) -> dict[str, Any]:
        return nnx.to_pure_dict(nnx.state(self.network, nnx.Param))

    def save(self, folder: str | Path) -> None:
        """Write the model to a new folder, which `glocal_jax.load` opens."""
        tables = self.encoder.tables
        arrays = {
            **storage.flatten(self._parameters(), "network"),
            **storage.flatten(vars(self.encoder.vectors), "vectors"),
            **storage.flatten({"keys": tables.keys, "counts": tables.counts}, "tables"),
        }
        metadata = {"config": dataclasses.asdict(self.config), "documents": tables.n_document}
        storage.save(folder, KIND, metadata, arrays)

    @classmethod
    def load(cls, folder: str | Path) -> "PaperModel":
        metadata, arrays = storage.load(folder, KIND)
        try:
            model = cls(
                Config().updated(**metadata["config"]),
                Tables(arrays["tables.keys"], arrays["tables.counts"], int(metadata["documents"])),
                WordVectors(*(arrays[f"vectors.{name}"] for name in ("keys", "codes", "scales"))),
            )
            parameters = storage.unflatten(model._parameters(), arrays, "network")
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise InputError(f"{folder}: damaged: {error}") from error
        nnx.update(model.network, jax.device_put(parameters))
        return model
