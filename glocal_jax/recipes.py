"""Train either kind of model on a user's documents: from scratch, or starting from a model."""

import dataclasses
import functools
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import jax

from glocal_jax.corpora.gaze import read_lexicon
from glocal_jax.corpora.labelled_posts import Post, from_phrases
from glocal_jax.documents import Document
from glocal_jax.errors import InputError
from glocal_jax.folders import cache_folder
from glocal_jax.loading import load
from glocal_jax.nn import use_backend
from glocal_jax.papers import config as paper_config
from glocal_jax.papers import training as paper_training
from glocal_jax.papers.cache import CachedCorpus
from glocal_jax.papers.model import PaperModel
from glocal_jax.papers.tables import Tables
from glocal_jax.posts import config as post_config
from glocal_jax.posts import training as post_training
from glocal_jax.posts.model import PostModel
from glocal_jax.posts.vocabulary import starting_vectors
from glocal_jax.text.post_tokens import tokenise_post
from glocal_jax.text.spacy_tags import spacy_tokeniser
from glocal_jax.text.tokens import tokenise
from glocal_jax.text.vectors import read_vectors, stem_sentences, train_vectors
from glocal_jax.training import data_mesh, storage
from glocal_jax.training.runs import Run

_MOST_VALIDATION = 1000
_LEAST_PER_EPOCH = (
    128  # documents, or 8 times as many posts: a small set is gone through repeatedly
)
_TUNING_RATE = 0.001
_CHECKPOINT_SECONDS = 5

Documents = Iterable[Document]  # that can be read more than once


@dataclasses.dataclass(frozen=True)
class Request:
    """The options of `glocal train`."""

    start: str | None = None
    preset: str = "default"
    vectors: str | None = None
    epochs: int | None = None
    learning_rate: float | None = None
    seed: int = 0
    gaze: str | None = None
    frequencies: str | None = None
    spacy: str | None = None
    backend: str = "auto"

    def base(self, kind: type) -> Any:
        """Open the model to start from, if there is one."""
        model = load(self.start, spacy=self.spacy) if self.start else None
        if model is not None and not isinstance(model, kind):
            raise InputError(f"{self.start}: not a trained model of the kind that is being trained")
        return model

    def applied_to(self, config: Any) -> Any:
        rate = self.learning_rate or (_TUNING_RATE if self.start else config.training.learning_rate)
        epochs = self.epochs or config.training.epochs
        return config.updated(training={"learning_rate": rate, "epochs": epochs, "seed": self.seed})


class _Split:
    """Training and validation documents. Texts with the same `words` fall on one side."""

    def __init__(
        self,
        data: Documents,
        validation: Documents | None,
        words: Callable[[str], Iterable[str]] = str.split,
    ) -> None:
        self._data, self._validation, self._words = data, validation, words
        hashes = sorted(set(map(self._hash, validation or data)))
        if validation is None and len(hashes) < 2:
            raise InputError("training needs at least two different documents, one to validate on")
        self._held = set(
            hashes if validation else hashes[: min(max(len(hashes) // 5, 1), _MOST_VALIDATION)]
        )

    def _hash(self, document: Document) -> int:
        return zlib.crc32(" ".join(self._words(document.text.lower())).encode("utf-8", "replace"))

    def train(self) -> Iterator[Document]:
        return (d for d in self._data if self._hash(d) not in self._held)

    def validation(self) -> Iterator[Document]:
        return (d for d in self._validation or self._data if self._hash(d) in self._held)


def _say_reach(run: Run, sizes: tuple[int, int], reached: int, total: int) -> None:
    if not sizes[0] and not total:
        raise InputError("no document is left to train on: each is also in the validation data")
    run.say(f"{sizes[0]:,} documents to train on and {sizes[1]:,} to validate on")
    run.say(f"{reached:,} of {total:,} gold phrases ({reached / max(total, 1):.0%}) can be reached")
    if not reached:
        raise InputError(
            "no gold phrase matches a candidate in its text, so nothing can be learned"
        )


def _fit_options(run: Run) -> dict[str, Any]:
    mesh = data_mesh() if jax.device_count() > 1 else None
    return {
        "checkpoints": run.checkpoints,
        "checkpoint_seconds": _CHECKPOINT_SECONDS,
        "report": run.report,
        "mesh": mesh,
    }


def train_papers(request: Request, data: Documents, validation: Documents | None, run: Run) -> None:
    base, split = request.base(PaperModel), _Split(data, validation)
    config = request.applied_to(base.config if base else paper_config.preset(request.preset))
    tokeniser = (
        base.tokeniser if base else spacy_tokeniser(request.spacy) if request.spacy else tokenise
    )
    train, held = (
        CachedCorpus(documents, config, cache_folder() / "graphs", tokeniser, request.spacy or "")
        for documents in (split.train(), split.validation())
    )
    _say_reach(run, (len(train), len(held)), *paper_training.coverage(train))

    if not run.start.exists():  # kept, so that a resumed run does not train its vectors again
        width = config.network.vector_width
        if base:
            vectors = base.encoder.vectors
        elif request.vectors:
            vectors = read_vectors(request.vectors)
            vectors = vectors.narrowed(width) if config.network.scorer else vectors
        else:
            run.say("training word vectors")
            sentences = (s for d in split.train() for s in stem_sentences(tokenise(d.text)))
            vectors = train_vectors(sentences, width=width, seed=request.seed)
        tables = Tables.count(train, base.encoder.tables if base else None)
        PaperModel(config, tables, vectors, base and storage.parameters_of(base.network)).save(
            run.start
        )
    model = PaperModel.load(run.start, request.spacy)
    use_backend(model.network, request.backend)
    model.config = config
    collection = paper_training.Collection(train, held, max(len(train), _LEAST_PER_EPOCH))
    history = paper_training.train(model, [collection], **_fit_options(run))
    run.finish(model.save, history, "F1" if config.network.scorer else "log likelihood")


def _forms(text: str) -> list[str]:
    """Give a post as the tagger sees it, so the same for other mentions and links."""
    return [token.form for token in tokenise_post(text)]


def train_posts(request: Request, data: Documents, validation: Documents | None, run: Run) -> None:
    base, split = request.base(PostModel), _Split(data, validation, functools.cache(_forms))
    config = request.applied_to(base.config if base else post_config.preset(request.preset))
    gaze = None
    if request.gaze:
        gaze = read_lexicon(request.gaze, request.frequencies, config.tagger.predict_unseen)
    else:
        run.say("no --gaze is given, so attention is learned without reading times")
    config = config.updated(tagger={"attention": "human" if gaze else "learned"})

    def posts(documents: Iterable[Document]) -> list[Post]:
        return [post for d in documents if (post := from_phrases(d.text, d.phrases or ()))]

    train, held = posts(split.train()), posts(split.validation())
    total = sum(len(set(document.phrases or ())) for document in split.train())
    _say_reach(run, (len(train), len(held)), sum(len(post.spans) for post in train), total)
    if not held:
        raise InputError("no validation post holds its gold phrase")

    # A post is left out of its own phrase counts, but a copy of it would give its gold away.
    distinct = {(tuple(_forms(post.text)), *post.phrases): post for post in train}
    train = list(distinct.values())

    if not run.start.exists():
        sentences = [list(forms) for forms, *_ in distinct]
        vectors = (
            base.vectors if base else starting_vectors(sentences, config.tagger, request.vectors)
        )
        weights = base and storage.parameters_of(base.network)
        PostModel(config, vectors, weights, base and base.phrases).save(run.start)
    model = PostModel.load(run.start)
    use_backend(model.network, request.backend)
    model.config = config
    repeats = max(8 * _LEAST_PER_EPOCH // len(train), 1)
    history = post_training.train(model, train, held, gaze, repeats, **_fit_options(run))
    run.finish(model.save, history, "F1")


RECIPES = {"papers": train_papers, "posts": train_posts}
