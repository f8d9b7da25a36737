"""Extract from a stream of documents, in order and in bounded memory, on one core or on all.

loky and filelock are imported only when a job is long enough to need worker processes.
"""

import contextlib
import dataclasses
import functools
import itertools
import os
import signal
import tempfile
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future
from pathlib import Path
from typing import Any, NamedTuple

import glocal_jax
from glocal_jax import Extractor, InputError
from glocal_jax.cli.output.printing import Result, field_text
from glocal_jax.cli.output.summary import definitions_in
from glocal_jax.cli.startup import cache_compilations
from glocal_jax.extraction import Keyphrase, TextWarning, WordGraph, WordWeight
from glocal_jax.extraction.extractor import chunked
from glocal_jax.readers.documents import Document
from glocal_jax.readers.fields import field_of
from glocal_jax.readers.files import Unread

InOrder = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]

_held: list[object] = []  # in a worker: the lock on its core, kept until it ends


def cores() -> int:
    """Count the cores that this process may use, within a container's quota."""
    import loky

    return loky.cpu_count()


def _end_with_parent(parent: int) -> None:
    """End this worker when its parent has ended, even if that was killed."""
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)


def _take_a_core(folder: str, allowed: list[int]) -> None:
    """Keep to a core that no living worker has, so that XLA starts one thread.

    loky replaces a worker that has grown. A lock on a file ends with its process, and so tells
    the new one which core is free.
    """
    import filelock

    for core in allowed:
        lock = filelock.FileLock(Path(folder, f"{core}.lock"))
        with contextlib.suppress(OSError):  # filelock.Timeout is one
            lock.acquire(blocking=False)
            _held.append(lock)
            os.sched_setaffinity(0, [core])
            return


def _start(parent: int, jobs: int, folder: str, prepare: Callable[[], None] | None) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent gets it too, and ends the workers
    threading.Thread(target=_end_with_parent, args=(parent,), daemon=True).start()
    if hasattr(os, "sched_setaffinity") and len(allowed := sorted(os.sched_getaffinity(0))) == jobs:
        _take_a_core(folder, allowed)
    if prepare:
        prepare()


@contextlib.contextmanager
def pool(jobs: int, prepare: Callable[[], None] | None = None) -> Iterator[InOrder]:
    """Give a `map` over workers that reads only a little ahead. Each first calls `prepare`."""
    import loky

    warnings.filterwarnings("ignore", "A worker (stopped|was restarted) while")  # no work is lost
    locks = tempfile.TemporaryDirectory(prefix="glocal-", ignore_cleanup_errors=True)
    executor = loky.ProcessPoolExecutor(
        jobs,
        initializer=_start,
        initargs=(os.getpid(), jobs, locks.name, prepare),
        env={"JAX_PLATFORMS": "cpu"},
    )

    def in_order(function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
        pending: deque[Future] = deque()
        for item in items:
            pending.append(executor.submit(function, item))
            while pending and (len(pending) > 2 * jobs or pending[0].done()):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()

    try:
        yield in_order
    finally:
        executor.shutdown(kill_workers=True)
        locks.cleanup()


Item = Document | Unread | InputError
_Found = tuple[list[Keyphrase], WordGraph | None, list[WordWeight]]

_FILE_CHARACTERS = 50_000  # what a file that is not yet read is taken to hold
_CHUNKS_ALONE = 8  # so few are not worth starting other processes for


class ChunkResults(NamedTuple):
    results: list[Result | InputError]
    warnings: list[str]  # those that are about no text


def _read(items: list[Item]) -> list[Item]:
    return [item.read() if isinstance(item, Unread) else item for item in items]


@dataclasses.dataclass(frozen=True)
class Task:
    """What to do with each document."""

    model: dict[str, Any]  # for `glocal_jax.load`
    selection: dict[str, Any]  # for `extract_many`
    style: str | None = None
    fields: tuple[str, ...] = ()  # to copy into each result
    for_report: bool = False  # keep the text and its title and, but for a summary, explain it
    for_summary: bool = False  # note the language and the acronyms

    @functools.cached_property
    def extractor(self) -> Extractor:
        cache_compilations()
        return glocal_jax.load(**self.model).styled(self.style)

    def __call__(self, items: list[Item]) -> ChunkResults:
        warnings_of_each: list[list[str]] = []

        def texts() -> Iterator[str]:
            for document in documents:
                n_before = len(caught)
                yield document.text  # the model checks each text as it takes it
                own = [str(w.message) for w in caught[n_before:] if w.category is TextWarning]
                warnings_of_each.append([*document.warnings, *own])

        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", TextWarning)
            read = _read(items)
            documents = [item for item in read if isinstance(item, Document)]
            found = self._found_in(texts())
        results = itertools.starmap(
            self._result, zip(documents, found, warnings_of_each, strict=True)
        )
        return ChunkResults(
            [item if isinstance(item, InputError) else next(results) for item in read],
            [str(w.message) for w in caught if w.category is not TextWarning],
        )

    def _found_in(self, texts: Iterator[str]) -> list[_Found]:
        extractor = self.extractor
        if self.for_report and not self.for_summary:
            return [extractor.explain(text, **self.selection) for text in texts]
        return [(phrases, None, []) for phrases in extractor.extract_many(texts, **self.selection)]

    def _result(self, document: Document, found: _Found, own_warnings: list[str]) -> Result:
        phrases, graph, attention = found
        fields = {name: field_of(document, name) for name in self.fields}
        result = Result(document.id, phrases, own_warnings, fields=fields)
        if self.for_report:
            title = field_text(field_of(document, "title")).strip()
            result = dataclasses.replace(
                result, text=document.text, graph=graph, attention=attention, title=title
            )
        if self.for_summary:
            language = self.extractor.language_of(document.text, self.selection["language"])
            acronyms = definitions_in(document.text)
            result = dataclasses.replace(result, language=language, acronyms=acronyms)
        return result


_task: Task  # in a worker


def _set_task(task: Task) -> None:
    global _task
    _task = task


def _work(items: list[Item]) -> ChunkResults:
    return _task(items)


def _on_accelerator() -> bool:
    import jax

    return jax.default_backend() != "cpu"


def _chunks_done(
    task: Task, items: Iterable[Item], jobs: int | None
) -> Generator[ChunkResults, None, None]:
    """Start in this process, and hand over to workers if the input turns out to be long."""
    chunks = chunked(items, lambda i: len(i.text) if isinstance(i, Document) else _FILE_CHARACTERS)
    yield from map(task, itertools.islice(chunks, _CHUNKS_ALONE))
    if (first := next(chunks, None)) is None:
        return
    chunks, jobs = itertools.chain([first], chunks), jobs or cores()
    if jobs == 1:
        yield from map(task, chunks)
    elif _on_accelerator():  # devices round differently, so one scores all; the workers only read
        with pool(jobs) as in_order:
            yield from map(task, in_order(_read, chunks))
    else:
        unloaded = dataclasses.replace(task)  # a copy without the model, which each worker loads
        with pool(jobs, functools.partial(_set_task, unloaded)) as in_order:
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
