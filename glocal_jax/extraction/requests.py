"""What the models' recipes share: a request to train, and the split of its documents."""

import dataclasses
import hashlib
import os
import time
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, Self

import jax
import numpy as np

from glocal_jax.errors import InputError
from glocal_jax.readers.documents import Document
from glocal_jax.settings import Count, Positive, Range, checked_field
from glocal_jax.storage.digests import content_digest
from glocal_jax.training import data_mesh
from glocal_jax.training.checkpoints.runs import Run

# An epoch has at least this many documents, or 8 times as many posts: a small set is repeated.
LEAST_PER_EPOCH = 128
NOTHING_TO_LEARN = "no gold phrase matches a candidate in its text, so nothing can be learned"
_MAY_CHANGE = ("epochs", "backend")  # when a run is resumed
_MOST_VALIDATION = 1000
_TUNING_RATE = 0.001
_CHECKPOINT_SECONDS = _PROGRESS_SECONDS = 5
_FILES = ("vectors", "gaze", "frequencies", "spacy")  # the options that may name one
_NUMBERS = {
    "epochs": Count,
    "seed": Annotated[int, Range(most=2**31 - 1)],
    "learning_rate": Positive,
}

Documents = Iterable[Document]  # that can be read more than once


@dataclasses.dataclass(frozen=True)
class Request:
    """The options of `glocal train` and `glocal_jax.train`."""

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

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        """Take a caller's options, which may be paths or NumPy's numbers. None is the default."""
        names, plain = [field.name for field in dataclasses.fields(cls)], dict[str, Any]()
        for name, value in options.items():
            if name not in names:
                raise TypeError(f"train has no option {name!r}; it has {', '.join(names)}")
            if isinstance(value, os.PathLike):
                value = str(Path(value).absolute())  # "papers" alone would name the shipped model
            if value is None:
                continue
            if name not in _NUMBERS and not isinstance(value, str):
                raise TypeError(f"{name} takes a name or a path, not {type(value).__name__}")
            plain[name] = checked_field(name, value, _NUMBERS.get(name, str))
        return cls(**plain)

    def check(self, kind: str) -> None:
        """Refuse options that do not go together, or that this kind of model would not use."""
        problems = {
            "a model to start from keeps its own vectors": self.start and self.vectors,
            "a model to start from keeps its own preset": self.start and self.preset != "default",
            "the preset must be default or paper": self.preset not in ("default", "paper"),
            "spacy is for papers": self.spacy and kind != "papers",
            "gaze is for posts": self.gaze and kind != "posts",
            "frequencies are for gaze": self.frequencies and not self.gaze,
        }
        for message, found in problems.items():
            if found:
                raise InputError(message)

    def identity(self, data: Documents, validation: Documents | None) -> dict[str, Any]:
        """Give what must be the same for a run to resume: options, documents and named files."""
        digest, sizes = hashlib.sha256(), [0, 0]
        for side, documents in enumerate((data, validation or ())):
            for document in documents:
                labels = document.gold if document.phrases is None else document.phrases
                digest.update(repr((document.text, labels)).encode())
                sizes[side] += 1
        options = {name: value for name, value in vars(self).items() if name not in _MAY_CHANGE}
        # A resumed run keeps its own copy of the vectors, so their file need not be there.
        files = {
            f"contents of {name}": content_digest(options[name])
            for name in _FILES
            if options[name] and Path(options[name]).exists()
        }
        return options | {"data": digest.hexdigest(), "split": sizes} | files

    def applied_to(self, config: Any) -> Any:
        """Give a model's config with the requested learning rate, epochs and seed."""
        rate = self.learning_rate or (_TUNING_RATE if self.start else config.training.learning_rate)
        epochs = self.epochs or config.training.epochs
        return config.updated(training={"learning_rate": rate, "epochs": epochs, "seed": self.seed})


class Split:
    """Divides documents into training and validation, by a hash of each text.

    Without `validation`, a fifth of `data` is held out. Texts with the same `words` fall on the
    same side, so a validation document's copy is never trained on.

    Args:
        data: the labelled documents.
        validation: those that the user has held out, if any.
        say: is told of documents that the starting model knows.
        earlier: the starting model's `trained_on`. None of those texts is used for validation.
        words: splits a text.

    Attributes:
        is_counted: for each training document, whether the starting model's tables count it
            already. Counted twice, it would find its own gold in them.
        trained_on: for the new model, the hashes of each training document's text and gold, with
            the `earlier` ones: [document, 2].
    """

    def __init__(
        self,
        data: Documents,
        validation: Documents | None,
        say: Callable[[str], None],
        earlier: np.ndarray | None = None,
        words: Callable[[str], Iterable[str]] = str.split,
    ) -> None:
        self._data, self._validation, self._words = data, validation, words
        pairs = [(self._hash(d), zlib.crc32(ascii(sorted(d.gold)).encode())) for d in data]
        known = set() if earlier is None else set(map(tuple, earlier.tolist()))
        texts = set(map(self._hash, validation)) if validation else {text for text, _ in pairs}
        if validation is None and len(texts) < 2:
            raise InputError("training needs at least two different documents, one to validate on")
        unseen = sorted(texts - {text for text, _ in known})
        if not unseen:
            raise InputError(
                "the starting model was trained on every document that could validate; give "
                "others for validation"
            )
        if n_seen := len(texts) - len(unseen):
            say(f"the starting model was trained on {n_seen:,} documents, so they do not validate")
        fifth = min(max(len(texts) // 5, 1), _MOST_VALIDATION)
        self._held = set(unseen if validation else unseen[:fifth])
        trained = [pair for pair in pairs if pair[0] not in self._held]
        self.is_counted = [pair in known for pair in trained]
        self.trained_on = np.array(sorted(known.union(trained)), np.uint32).reshape(-1, 2)

    def _hash(self, document: Document) -> int:
        return zlib.crc32(" ".join(self._words(document.text.lower())).encode("utf-8", "replace"))

    def train(self) -> Iterator[Document]:
        return (d for d in self._data if self._hash(d) not in self._held)

    def validation(self) -> Iterator[Document]:
        return (d for d in self._validation or self._data if self._hash(d) in self._held)


def with_progress(documents: Iterable[Document], run: Run, doing: str) -> Iterator[Document]:
    """Pass documents on, and say every few seconds how many have been."""
    said_at = time.monotonic()
    for count, document in enumerate(documents, 1):
        yield document
        if time.monotonic() - said_at >= _PROGRESS_SECONDS:
            run.say(f"{doing}: {count:,} so far")
            said_at = time.monotonic()


def say_comparison(run: Run, measure: str, starting: float, new: float) -> None:
    """Set the starting model's validation score beside the new model's."""
    run.say(f"validation {measure}: {starting:.4g} for the starting model, {new:.4g} for the new")
    if new < starting:
        run.say("warning: the new model is worse than the starting model, so keep using that one")


def say_reach(run: Run, sizes: tuple[int, int], reached: int, total: int) -> None:
    """Say how much data there is and how much of its gold can be learned, or refuse it if none."""
    if not sizes[0] and not total:
        raise InputError("no document is left to train on: each is also in the validation data")
    run.say(f"{sizes[0]:,} documents to train on and {sizes[1]:,} to validate on")
    run.say(f"{reached:,} of {total:,} gold phrases ({reached / max(total, 1):.0%}) can be reached")
    if not reached:
        raise InputError(NOTHING_TO_LEARN)


def fit_options(run: Run) -> dict[str, Any]:
    """Give the arguments that make `fit` save to the run, report to it and use all devices."""
    mesh = data_mesh() if jax.device_count() > 1 else None
    return {
        "checkpoints": run.checkpoints,
        "checkpoint_seconds": _CHECKPOINT_SECONDS,
        "report": run.report,
        "mesh": mesh,
    }
