"""Extract from a stream of documents, in order and in bounded memory, on one core or on all."""

import dataclasses
import functools
import itertools
import multiprocessing
import os
import signal
import warnings
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from typing import Any

import glocal_jax
from glocal_jax import Extractor, InputError
from glocal_jax.cli.output import Result
from glocal_jax.cli.startup import cache_compilations
from glocal_jax.documents import Document
from glocal_jax.readers.files import Unread

Item = Document | Unread | InputError

_CHUNK_ITEMS, _CHUNK_CHARACTERS = 512, 400_000
_FILE_CHARACTERS = 50_000  # what a file that is not yet read is taken to hold
_ALONE = 8  # chunks that are not worth starting other processes for


@dataclasses.dataclass(frozen=True)
class Task:
    """What to do with each document."""

    model: dict[str, Any]  # for `glocal_jax.load`
    selection: dict[str, Any]  # for `extract_many`
    explain: bool = False  # keep the text, word graph and attention

    @functools.cached_property
    def extractor(self) -> Extractor:
        cache_compilations()
        return glocal_jax.load(**self.model)

    def __call__(self, items: list[Item]) -> list[Result | InputError]:
        read = [item.read() if isinstance(item, Unread) else item for item in items]
        documents = [item for item in read if isinstance(item, Document)]
        notes: list[list[str]] = []

        def texts() -> Iterator[str]:
            for document in documents:
                notes.append([])
                yield document.text

        with warnings.catch_warnings():
            # The model checks each text as it takes it, so a warning is about the last one taken.
            warnings.filterwarnings("always", category=UserWarning, module="glocal_jax")
            warnings.showwarning = lambda message, *_, **__: notes[-1].append(str(message))
            found = list(self.extractor.extract_many(texts(), **self.selection))
        results = map(self._result, documents, found, notes)
        return [item if isinstance(item, InputError) else next(results) for item in read]

    def _result(self, document: Document, phrases: list, notes: list[str]) -> Result:
        if not self.explain:
            return Result(document.id, phrases, notes)
        text = document.text
        return Result(
            document.id,
            phrases,
            notes,
            text,
            self.extractor.word_graph(text),
            self.extractor.attention(text),
        )


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _chunks(items: Iterable[Item]) -> Iterator[list[Item]]:
    chunk: list[Item] = []
    room = _CHUNK_CHARACTERS
    for item in items:
        chunk.append(item)
        room -= len(item.text) if isinstance(item, Document) else _FILE_CHARACTERS
        if room <= 0 or len(chunk) == _CHUNK_ITEMS:
            yield chunk
            chunk, room = [], _CHUNK_CHARACTERS
    if chunk:
        yield chunk


_task: Task  # in a worker


def _start_worker(task: Task, started: Any, own_core: bool) -> None:
    """Keep a worker to the CPU, and to one core, so that XLA starts one thread."""
    global _task
    _task = task
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.environ["JAX_PLATFORMS"] = "cpu"
    if own_core and hasattr(os, "sched_setaffinity"):
        with started.get_lock():
            os.sched_setaffinity(0, [sorted(os.sched_getaffinity(0))[started.value]])
            started.value += 1


def _work(items: list[Item]) -> list[Result | InputError]:
    return _task(items)


def run_task(
    task: Task, items: Iterable[Item], jobs: int
) -> Generator[Result | InputError, None, None]:
    """Start in this process, and hand over to `jobs` workers if the input turns out to be long."""
    chunks = _chunks(items)
    for chunk in itertools.islice(chunks, _ALONE if jobs > 1 else None):
        yield from task(chunk)
    if (first := next(chunks, None)) is None:
        return
    context = multiprocessing.get_context("spawn")
    setup = dataclasses.replace(task), context.Value("i", 0), jobs == cores()
    pool = ProcessPoolExecutor(jobs, context, _start_worker, setup)
    pending: deque[Future] = deque()
    try:
        for chunk in itertools.chain([first], chunks):
            pending.append(pool.submit(_work, chunk))
            while pending and (len(pending) > 2 * jobs or pending[0].done()):
                yield from pending.popleft().result()
        for future in pending:
            yield from future.result()
    finally:
        pool.shutdown(cancel_futures=True)
