"""Extract from a stream of documents, in order and in bounded memory, on one core or on all."""

import contextlib
import dataclasses
import functools
import itertools
import warnings
from collections.abc import Generator, Iterable, Iterator
from typing import Any, NamedTuple

import glocal_jax
from glocal_jax import Extractor, InputError
from glocal_jax.cli.output import Result
from glocal_jax.cli.startup import cache_compilations
from glocal_jax.documents import Document
from glocal_jax.extraction import TextWarning
from glocal_jax.extraction.chunking import chunked
from glocal_jax.readers.files import Unread

Item = Document | Unread | InputError

_FILE_CHARACTERS = 50_000  # what a file that is not yet read is taken to hold
_ALONE = 8  # chunks that are not worth starting other processes for


class Done(NamedTuple):
    results: list[Result | InputError]
    warnings: list[str]  # those that are about no text


def _read(items: list[Item]) -> list[Item]:
    return [item.read() if isinstance(item, Unread) else item for item in items]


@dataclasses.dataclass(frozen=True)
class Task:
    """What to do with each document."""

    model: dict[str, Any]  # for `glocal_jax.load`
    selection: dict[str, Any]  # for `extract_many`
    explain: bool = False  # keep the text, word graph and attention
    style: str | None = None

    @functools.cached_property
    def extractor(self) -> Extractor:
        cache_compilations()
        return glocal_jax.load(**self.model).styled(self.style)

    def __call__(self, items: list[Item]) -> Done:
        notes: list[list[str]] = []

        def texts() -> Iterator[str]:
            for document in documents:
                before = len(caught)
                yield document.text  # the model checks each text as it takes it
                notes.append([str(w.message) for w in caught[before:] if w.category is TextWarning])

        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", TextWarning)
            extractor, read = self.extractor, _read(items)
            documents = [item for item in read if isinstance(item, Document)]
            if self.explain:
                found = [(text, *extractor.explain(text, **self.selection)) for text in texts()]
            else:
                found = [
                    ("", p, None, []) for p in extractor.extract_many(texts(), **self.selection)
                ]
        results = (
            Result(document.id, phrases, own, text, graph, attention)
            for document, (text, phrases, graph, attention), own in zip(
                documents, found, notes, strict=True
            )
        )
        return Done(
            [item if isinstance(item, InputError) else next(results) for item in read],
            [str(w.message) for w in caught if w.category is not TextWarning],
        )


_task: Task  # in a worker


def _take(task: Task) -> None:
    global _task
    _task = task


def _work(items: list[Item]) -> Done:
    return _task(items)


def _on_accelerator() -> bool:
    import jax

    return jax.default_backend() != "cpu"


def _chunks_done(
    task: Task, items: Iterable[Item], jobs: int | None
) -> Generator[Done, None, None]:
    """Start in this process, and hand over to workers if the input turns out to be long."""
    chunks = chunked(items, lambda i: len(i.text) if isinstance(i, Document) else _FILE_CHARACTERS)
    yield from map(task, itertools.islice(chunks, _ALONE))
    if (first := next(chunks, None)) is None:
        return
    from glocal_jax.cli import workers

    chunks, jobs = itertools.chain([first], chunks), jobs or workers.cores()
    if jobs == 1:
        yield from map(task, chunks)
    elif _on_accelerator():  # devices round differently, so one scores all; the workers only read
        with workers.pool(jobs) as in_order:
            yield from map(task, in_order(_read, chunks))
    else:
        with workers.pool(jobs, functools.partial(_take, dataclasses.replace(task))) as in_order:
            yield from in_order(_work, chunks)


def run_task(
    task: Task, items: Iterable[Item], jobs: int | None
) -> Generator[Result | InputError, None, None]:
    """Yield each item's result. By default there are as many `jobs` as cores that may be used."""
    with contextlib.closing(_chunks_done(task, items, jobs)) as chunks:
        for done in chunks:
            for message in done.warnings:
                warnings.warn(message, stacklevel=1)
            yield from done.results
