"""Run an iterator ahead of its consumer, on a thread."""

import itertools
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from glocal_jax.settings import whole_number

T = TypeVar("T")


def checked_depth(prefetch: int) -> int:
    """Check a loader's `prefetch` argument, which may also be given as a switch."""
    return int(prefetch) if isinstance(prefetch, bool) else whole_number("prefetch", prefetch)


def prefetched(items: Iterable[T], depth: int, bundle: int = 1) -> Iterator[T]:
    """Yield items in order, with up to `depth` bundles of them made ahead.

    A bundle has several items, as waking a thread takes as long as making a small batch.
    An error is raised in place of the bundle that it belongs to.
    """
    iterator = iter(items)
    if depth <= 0:
        yield from iterator
        return

    def make_bundle() -> list[T]:
        return list(itertools.islice(iterator, bundle))

    is_exiting = sys.is_finalizing  # held here, since by then the modules may have been emptied
    pool = ThreadPoolExecutor(1, thread_name_prefix="glocal-prefetch")
    try:
        pending = deque(pool.submit(make_bundle) for _ in range(depth))
        while made := pending.popleft().result():
            pending.append(pool.submit(make_bundle))
            yield from made
    finally:
        if not is_exiting():  # Python has then stopped the thread already
            pool.shutdown(wait=False, cancel_futures=True)
