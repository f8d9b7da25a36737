"""`glocal_jax.train`: a model for papers or posts, from a user's labelled documents."""

import importlib
import os
import warnings
from collections.abc import Callable, Collection, Iterable, Mapping, Set
from pathlib import Path
from typing import TYPE_CHECKING, Any

from glocal_jax.errors import InputError, Note, require_gensim
from glocal_jax.extraction import Extractor
from glocal_jax.models.loading import check_backend, load, shipped_models
from glocal_jax.readers.documents import Document
from glocal_jax.readers.limits import check_length
from glocal_jax.storage.digests import digest

if TYPE_CHECKING:
    from glocal_jax.extraction.requests import Documents, Request

KINDS = ("papers", "posts")  # each is a package with a `recipe`

Data = str | os.PathLike | Iterable[Any]


def train(
    kind: str,
    documents: Data,
    out: str | Path,
    *,
    validation: Data | None = None,
    report: Callable[[str], None] | None = None,
    **options: Any,
) -> Extractor:
    """Train a model as `glocal train` does, and save it. Call it again to resume.

    Args:
        kind: "papers" or "posts".
        documents: dicts with "text" and "keyphrases", pairs of the two, or a labelled file or
            folder.
        out: a new folder for the model.
        validation: documents to choose the best epoch on; by default a fifth of `documents`.
        report: is given each line of progress, as `print` could be.
        **options: `start` is the name or folder of a model to train further. Without it, `preset`
            ("default" or "paper") and `vectors` (a file of word vectors) shape a new one.
            `epochs`, `learning_rate`, `seed` and `backend` apply to both. `gaze` and
            `frequencies` are for posts, and `spacy` is for papers.

    Returns:
        The saved model.

    Raises:
        InputError: for a bad document or option, or if `out` holds anything but an unfinished
            run of the same documents and options. Nothing has then been trained or changed.

    Example:
        >>> import glocal_jax
        >>> posts = [(f"Day {n} at the marathon", ["marathon"]) for n in range(5)]
        >>> model = glocal_jax.train("posts", posts, "runs/mine", start="posts", epochs=1)
        >>> model.extract("Day 9 at the marathon")[0].text
        'marathon'
    """
    from glocal_jax.extraction.requests import Request

    if kind not in KINDS:
        raise InputError(f"the kinds of model are {' and '.join(KINDS)}, not {kind!r}")
    request = Request.of(options)
    request.check(kind)
    held = None if validation is None else _labelled(validation, "validation")
    run_recipe(
        kind, request, _labelled(documents, "documents"), held, out, report or (lambda _: None)
    )
    return load(Path(out), spacy=request.spacy, backend=request.backend)


def run_recipe(
    kind: str,
    request: "Request",
    data: "Documents",
    validation: "Documents | None",
    out: str | Path,
    say: Callable[[str], None],
) -> None:
    from glocal_jax.storage.models import read_header
    from glocal_jax.training.checkpoints.runs import Run

    check_backend(request.backend)
    if not request.start:
        require_gensim()
    base = load(request.start, spacy=request.spacy) if request.start else None
    if base and not (base.uses_jax and base.for_posts == (kind == "posts")):
        raise InputError(f"{request.start}: not a trained model of the kind that is being trained")
    say("reading the documents")

    def identity() -> dict[str, Any]:
        found = {"kind": kind} | request.identity(data, validation)
        if request.start and request.start not in shipped_models():  # an upgrade may change those
            header = read_header(request.start)
            found["contents of start"] = digest(header["metadata"], header["arrays"])
        return found

    with Run(out, identity, say) as run:
        importlib.import_module(f"glocal_jax.{kind}.recipe").train(
            request, base, data, validation, run
        )


def read_strictly(path: str, say: Callable[[str], None] = warnings.warn) -> "Documents":
    """Give a labelled file or folder's documents. A bad one is an error, and notes go to `say`."""
    from glocal_jax.readers.labelled import read_labelled
    from glocal_jax.readers.source import Reading
    from glocal_jax.text.documents import GoldDocuments

    def report(error: InputError) -> None:
        if not isinstance(error, Note):
            raise error
        say(str(error))

    return GoldDocuments(path, lambda: read_labelled(path, Reading()), report)


def _labelled(data: Data, name: str) -> "Documents":
    if isinstance(data, str | os.PathLike):
        return read_strictly(os.fspath(data))
    if hasattr(data, "columns"):
        raise TypeError(f'{name} takes records, not a table; pass table.to_dict("records")')
    documents = [_document(item, f"{name}[{number}]") for number, item in enumerate(data)]
    if not documents:
        raise InputError(f"{name} is empty")
    return documents


def _document(item: Any, where: str) -> Document:
    from glocal_jax.text.documents import with_gold

    if isinstance(item, Document):
        if item.gold and item.phrases is None:
            return item
        item = item.text, item.phrases
    elif isinstance(item, Mapping):
        item = item.get("text"), item.get("keyphrases")
    if not (isinstance(item, tuple | list) and len(item) == 2 and isinstance(item[0], str)):
        raise InputError(
            f'{where}: expected a dict with "text" and "keyphrases", or a pair of the two'
        )
    text, phrases = item
    listed = isinstance(phrases, Collection) and not isinstance(phrases, str)
    if not (listed and all(isinstance(phrase, str) for phrase in phrases)):
        raise InputError(f'{where} has no "keyphrases" list of strings')
    check_length(len(text), where)
    ordered = sorted(phrases) if isinstance(phrases, Set) else phrases  # alike in every process
    return with_gold(Document(where, text, phrases=tuple(ordered)))
