"""The one recipe for a paper model: the shipped one's, and that of a user's."""

import dataclasses
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import jax

from glocal_jax.extraction.requests import (
    LEAST_PER_EPOCH,
    Documents,
    Request,
    Split,
    fit_options,
    say_comparison,
    say_reach,
    with_progress,
)
from glocal_jax.nn import use_backend
from glocal_jax.ops import default_backend
from glocal_jax.papers import training
from glocal_jax.papers.cache import CachedCorpus
from glocal_jax.papers.config import STYLES, Config, preset
from glocal_jax.papers.cuts import cuts
from glocal_jax.papers.fallback import usual_familiarity
from glocal_jax.papers.model import PaperModel
from glocal_jax.papers.tables import Tables
from glocal_jax.papers.training import Collection
from glocal_jax.readers.documents import Document
from glocal_jax.storage import models
from glocal_jax.storage.cache import cache_folder
from glocal_jax.text.spacy_tags import spacy_tokeniser
from glocal_jax.text.tokens import Tokens, tokenise
from glocal_jax.text.vectors import WordVectors, read_vectors, stem_sentences, train_vectors
from glocal_jax.training import timing
from glocal_jax.training.checkpoints.runs import Run

SKIP_GRAM_WIDTH = 300  # at least; the scorer takes the leading principal components
_LEAST_COUNT = 8  # of a word with a vector


@timing.phase("preprocessing")
def skip_gram(documents: Iterable[Document], width: int, seed: int = 0) -> WordVectors:
    sentences = (s for document in documents for s in stem_sentences(tokenise(document.text)))
    width = max(width, SKIP_GRAM_WIDTH)
    return train_vectors(sentences, width=width, min_count=_LEAST_COUNT, seed=seed)


@dataclasses.dataclass(frozen=True)
class Recipe:
    """From documents to collections, and from those to a model that `training.train` takes."""

    config: Config
    cache: Path
    tokeniser: Callable[[str], Tokens] = tokenise
    pipeline: str = ""

    @timing.phase("preprocessing")
    def collection(
        self, train: Callable[[], Iterable[Document]], validation: Iterable[Document]
    ) -> Collection:
        """Analyse the documents, and shorter cuts of those that are trained on."""

        def analysed(documents: Iterable[Document]) -> CachedCorpus:
            return CachedCorpus(documents, self.config, self.cache, self.tokeniser, self.pipeline)

        shorter = (cut for document in train() for cut in cuts(document, self.config.data.cuts))
        return Collection(analysed(train()), analysed(validation), cuts=analysed(shorter))

    def new_model(self, collections: Sequence[Collection], vectors: WordVectors) -> PaperModel:
        """Make an untrained model that has the collections' counts and styles."""
        if self.config.network.scorer:
            vectors = vectors.narrowed(self.config.network.vector_width)
        tables = Tables.count(document for c in collections for document in c.train)
        styles = [style for style in STYLES if any(c.style == style for c in collections)]
        usual = usual_familiarity(
            tables, (a for c in collections if c.style == STYLES[0] for a, _ in c.train)
        )
        return PaperModel(self.config, tables, vectors, None, styles, usual)

    def continued(
        self, base: PaperModel, collection: Collection, is_counted: Sequence[bool]
    ) -> PaperModel:
        """Copy a model for training further, in that of its styles which validates best.

        `is_counted` says of each training document whether the model's tables have it already.
        """
        styles = base.styles
        if len(styles) > 1:
            scores = [training.validator(base.styled(s), collection.validation)() for s in styles]
            styles = (styles[scores.index(max(scores))],)
        with timing.phase("preprocessing"):
            new = (collection.train[n] for n, counted in enumerate(is_counted) if not counted)
            tables = Tables.count(new, base.encoder.tables)
            usual = usual_familiarity(tables, (a for a, _ in collection.train))
        weights = models.parameters_of(base.network)
        return PaperModel(self.config, tables, base.encoder.vectors, weights, styles, usual)


def _keep_fallback_if_it_helps(
    model: PaperModel, base: PaperModel, collection: Collection, run: Run
) -> float:
    """A few labels may not make up for the fallback, which their texts got from `base`.

    Gives the validation score of the model as it is left.
    """
    own, without = model.encoder, training.validator(model, collection.validation)()
    model.encoder = dataclasses.replace(own, familiarity=base.encoder.familiarity)
    if (score := training.validator(model, collection.validation)()) > without:
        run.say("the starting model's fallback towards tf.idf validates better, so it is kept")
        return score
    model.encoder = own
    return without


def _settled(backend: str) -> str:
    """Name what "auto" takes on a CPU. Left open, it would trace the other platforms' code too."""
    on_cpu = jax.default_backend() == "cpu"
    return default_backend("cpu") if backend == "auto" and on_cpu else backend


def train(
    request: Request,
    base: PaperModel | None,
    data: Documents,
    validation: Documents | None,
    run: Run,
) -> None:
    split = Split(data, validation, run.say, base.trained_on if base else None)
    pipeline, backend = request.spacy or "", _settled(request.backend)
    if base:
        use_backend(base.network, backend)  # so that both models share a compiled validation
    usual = base.config if base else preset(request.preset)
    # A resumed run keeps the model that it started with, and all its settings but the epochs.
    known = PaperModel.load(run.start, request.spacy) if run.start.exists() else base
    config = (known.config if known else usual).updated(training={"epochs": usual.training.epochs})
    config = request.applied_to(config)
    tokeniser = known.tokeniser if known else spacy_tokeniser(pipeline) if pipeline else tokenise
    recipe = Recipe(config, cache_folder() / "graphs", tokeniser, pipeline)
    run.say("analysing the documents")
    collection = recipe.collection(
        lambda: with_progress(split.train(), run, "analysing documents and their cuts"),
        with_progress(split.validation(), run, "analysing validation documents"),
    )
    sizes = len(collection.train), len(collection.validation)
    say_reach(run, sizes, *training.coverage(collection.train))

    if not run.start.exists():
        if base:
            model = recipe.continued(base, collection, split.is_counted)
            if len(base.styles) > 1:
                run.say(f"the {model.styles[0]} style fits these labels better")
        elif request.vectors:
            model = recipe.new_model([collection], read_vectors(request.vectors))
        else:
            run.say("training word vectors")
            vectors = skip_gram(split.train(), config.network.vector_width, request.seed)
            model = recipe.new_model([collection], vectors)
        with timing.phase("saving"):
            model.save(run.start)
    model = PaperModel.load(run.start, request.spacy)
    use_backend(model.network, backend)
    model.config, model.trained_on = config, split.trained_on
    collection = dataclasses.replace(
        collection, per_epoch=max(sizes[0], LEAST_PER_EPOCH), style=model.styles[0]
    )
    run.say("encoding the documents and compiling the network")
    history = training.train(model, [collection], **fit_options(run))
    measure = "F1" if config.network.scorer else "log likelihood"
    score = max(epoch.score for epoch in history)
    if base and base.encoder.familiarity:
        score = _keep_fallback_if_it_helps(model, base, collection, run)
    if base:
        starting = training.validator(base.styled(model.styles[0]), collection.validation)()
        say_comparison(run, measure, starting, score)
    run.finish(model.save, history, measure, score)
