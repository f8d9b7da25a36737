"""A trained keyphrase model: extraction, saving and loading."""

import copy
import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Self

import jax
import numpy as np
from flax import nnx

from glocal_jax.errors import InputError
from glocal_jax.extraction import Extractor, Keyphrase, WordGraph
from glocal_jax.extraction.extractor import Text
from glocal_jax.extraction.selection import Listing, Selection
from glocal_jax.graphs.batching.padded_shapes import Buckets
from glocal_jax.graphs.batching.streaming import host_batches
from glocal_jax.graphs.shapes import Shape
from glocal_jax.papers.analysis import Analysis, analyse
from glocal_jax.papers.any_language import rank_in
from glocal_jax.papers.config import STYLES, Config, stored_config
from glocal_jax.papers.examples import Encoder, Example
from glocal_jax.papers.networks import Network, make_network
from glocal_jax.papers.networks.compiled import CompiledScores
from glocal_jax.papers.ranking import RankedCandidates, equation_14, with_unlisted
from glocal_jax.papers.tables import Tables
from glocal_jax.papers.word_graph import central_words, subgraph
from glocal_jax.storage import folders, models, trees
from glocal_jax.text.dotted_names import with_dotted_names
from glocal_jax.text.spacy_tags import spacy_tokeniser
from glocal_jax.text.tokens import Tokens, tokenise
from glocal_jax.text.vectors import WordVectors

KIND = "papers"

# Two papers, or some twenty abstracts. With one shape, a warm process compiles nothing more.
_SHORTLIST_BUCKETS = Buckets([Shape(1024, 4096, 33), Shape(1344, 2560, 33)])
# A quarter of each holds a typical paper.
_SCORER_BUCKETS = Buckets.quartered([Shape(5120, 16384, 65), Shape(8192, 16384, 65)])
_CLASSIFIER_BUCKETS = Buckets.quartered([Shape(6144, 65536, 65), Shape(4, 0, 65)])


_edge_attention = nnx.jit(lambda network, words: network.attention(words))


def _missing_pipeline(name: str, _: str) -> Tokens:
    raise InputError(
        f"the model was trained on the tags of the spaCy pipeline {name}; name it as spacy"
    )


class PaperModel(Extractor):
    """Keyphrases of papers, abstracts and news. Scores are between 0 and 1, except by Eq. 14."""

    uses_jax = True
    trained_on: np.ndarray | None = None  # hashes of its documents; see `requests.Split`

    def __init__(
        self,
        config: Config,
        tables: Tables,
        vectors: WordVectors,
        weights: trees.Arrays | None = None,
        styles: Sequence[str] = STYLES[:1],
        familiarity: float = 0.0,
    ) -> None:
        """Make a model with stored weights, or else with untrained ones."""
        if not styles or set(styles) - set(STYLES):
            raise ValueError(f"its styles must be among {', '.join(STYLES)}")
        self.config, self.styles = config, tuple(styles)
        self.pipeline = ""  # the name of the spaCy pipeline that tagged its training texts, if any
        self.tokeniser: Callable[[str], Tokens] = tokenise
        self.encoder = Encoder(config, tables, vectors, styles[0], familiarity)
        matrix = jax.device_put(vectors.matrix())
        make = functools.partial(make_network, config, matrix)
        self.network: Network = make() if weights is None else models.restore_module(make, weights)
        self.network.vectors.set_value(matrix)
        self._buckets = _CLASSIFIER_BUCKETS
        if config.scored:
            self._buckets = _SHORTLIST_BUCKETS if config.scored.shortlist else _SCORER_BUCKETS

    @functools.cached_property
    def _compiled(self) -> CompiledScores:
        return CompiledScores(self.network)

    def __getstate__(self) -> dict[str, Any]:
        """Leave the compiled network out of a copy, which compiles its own."""
        return {name: value for name, value in vars(self).items() if name != "_compiled"}

    def _in_style(self, style: str) -> Self:
        styled = copy.copy(self)
        styled._compiled = self._compiled
        styled.encoder = dataclasses.replace(self.encoder, style=style)
        styled.styles = (style, *(other for other in self.styles if other != style))
        return styled

    def probabilities(self, examples: Iterable[Example]) -> Iterator[np.ndarray]:
        """Give the network's output for each example: over listed candidates, or over words."""
        scorer = self.config.network.scorer
        running = []
        for batch, count in host_batches(examples, self._buckets):
            sizes = (batch.phrases if scorer else batch.words).n_node[:count]
            # The device works on one batch while the host prepares the next.
            running.append((self._compiled(batch), np.cumsum(sizes)))
        for output, ends in running:
            yield from np.split(np.asarray(output), ends)[:-1]

    def score(self, analyses: Iterable[Analysis]) -> Iterator[np.ndarray]:
        """Give each document's candidates their scores."""
        analyses, again = itertools.tee(analyses)
        outputs = self.probabilities(self.encoder(a) for a in again if len(a.keys))
        for a in analyses:
            if not len(a.keys):
                yield np.zeros(0)
            elif self.config.network.scorer:
                yield with_unlisted(a, next(outputs))
            else:
                yield equation_14(a, next(outputs), self.config.ranking)

    def _listing(self) -> Listing:
        return Listing(self.config.phrases.merge_variants, self.config.phrases.drop_fragments)

    def _named(self, text: str, tokens: Tokens) -> Tokens:
        return with_dotted_names(text, tokens) if self.config.phrases.dotted_names else tokens

    def _rank_each(self, texts: list[Text]) -> Iterator[Iterator[Keyphrase]]:
        english = self._rank([text for text, language in texts if language == "en"])
        for text, language in texts:
            yield next(english) if language == "en" else rank_in(text, language)

    def _rank(self, texts: list[str]) -> Iterator[Iterator[Keyphrase]]:
        return self.rank_tokens(texts, map(self.tokeniser, texts))

    def rank_tokens(
        self, texts: list[str], tokens: Iterable[Tokens]
    ) -> Iterator[Iterator[Keyphrase]]:
        """Rank tokenised texts. The host analyses later ones while the network runs."""
        named = map(self._named, texts, tokens)
        each = ((t, *analyse(t, self.config.graph, self.config.scored)) for t in named)
        analysed, again = itertools.tee(each)
        scores = self.score(a for _, a, _ in again)
        for text, (own, _, candidates), own_scores in zip(texts, analysed, scores, strict=True):
            yield RankedCandidates(
                text, own, candidates, own_scores, check_language=self.multilingual
            )

    def extract_tagged(self, text: str, tokens: Tokens, selection: Selection) -> list[Keyphrase]:
        """Do as `extract`, for a text that a spaCy pipeline has tagged already."""
        checked = self._checked(text, selection.language)
        [ranking] = self.rank_tokens([text], [tokens])
        return self._choose(checked, ranking, selection)

    def use_pipeline(self, name: str, tokeniser: Callable[[str], Tokens]) -> None:
        self.pipeline, self.tokeniser = name, tokeniser
        self.english = self.multilingual = False

    def word_graph(self, text: str, size: int = 36) -> WordGraph | None:
        """Give the `size` words with the highest β, and the first layer's attention among them."""
        tokens = self._named(text, self.tokeniser(text))
        a, _ = analyse(tokens, self.config.graph, self.config.scored)
        return self._central_words(tokens, a, size)

    def _rank_with_graph(self, text: str) -> tuple[Iterator[Keyphrase], WordGraph | None]:
        tokens = self._named(text, self.tokeniser(text))
        a, candidates = analyse(tokens, self.config.graph, self.config.scored)
        [scores] = self.score([a])
        ranking = RankedCandidates(
            text, tokens, candidates, scores, check_language=self.multilingual
        )
        return ranking, self._central_words(tokens, a)

    def _central_words(self, tokens: Tokens, a: Analysis, size: int = 36) -> WordGraph | None:
        if not len(a.keys):
            return None
        [(batch, _)] = host_batches([self.encoder(a)], self._buckets)
        graph, _ = subgraph(a.graph, self.encoder.shown_words(a))
        weights = np.asarray(_edge_attention(self.network, batch.words))[: len(graph.senders)]
        return central_words(tokens, graph, weights, size)

    def save(self, folder: str | Path) -> None:
        """Write the model to a new folder, which `glocal_jax.load` opens."""
        tables = self.encoder.tables
        arrays = {
            **models.parameters_of(self.network),
            **trees.flatten(vars(self.encoder.vectors), "vectors"),
            **trees.flatten({"keys": tables.keys, "counts": tables.counts}, "tables"),
        }
        if self.trained_on is not None:
            arrays["trained_on"] = self.trained_on
        metadata = {"config": dataclasses.asdict(self.config), "documents": tables.n_document}
        metadata |= {"pipeline": self.pipeline, "styles": list(self.styles)}
        metadata |= {"familiarity": self.encoder.familiarity, "multilingual": self.multilingual}
        models.save(folder, KIND, metadata, arrays)

    @classmethod
    def load(cls, folder: str | Path, spacy: str | None = None) -> "PaperModel":
        """Open a saved model, with the spaCy pipeline that the caller names, if any.

        The pipeline that the model itself names is never opened: that would run code of the
        model's choosing.
        """
        metadata, arrays = models.load(folder, KIND)
        with folders.as_damage(folder):
            config, tables = stored_config(metadata["config"]), Tables.from_saved(metadata, arrays)
            learned = metadata.get("styles", STYLES[:1]), float(metadata.get("familiarity", 0))
            model = cls(config, tables, WordVectors.from_arrays(arrays), arrays, *learned)
        model.trained_on = arrays.get("trained_on")
        model.multilingual = metadata.get("multilingual") is True
        if spacy:
            model.use_pipeline(spacy, spacy_tokeniser(spacy))
        elif name := metadata.get("pipeline"):
            model.use_pipeline(name, functools.partial(_missing_pipeline, name))
        return model
