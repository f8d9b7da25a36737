"""Run an iterator ahead of its consumer, on a thread."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")
_END: Any = object()


def prefetched(items: Iterable[T], depth: int) -> Iterator[T]:
    """Yield items in order, with up to `depth` made ahead. An error is raised where it belongs."""
    iterator = iter(items)
    if depth <= 0:
        yield from iterator
        return
    pool = ThreadPoolExecutor(1, thread_name_prefix="glocal-prefetch")
    try:
        pending = deque(pool.submit(next, iterator, _END) for _ in range(depth))
        while (item := pending.popleft().result()) is not _END:
            pending.append(pool.submit(next, iterator, _END))
            yield item
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
