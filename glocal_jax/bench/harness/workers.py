"""A process that measures one library's rows. It is started again after a row that ends it."""

import faulthandler
import multiprocessing
import os
import re
import threading
import time
import traceback
from collections.abc import Callable, Mapping
from concurrent import futures
from pathlib import Path
from typing import Any

import loky
import psutil
from loky.process_executor import ShutdownExecutorError

from glocal_jax.bench.harness import measuring, timing

# XLA's search among Triton matrix products can take a minute for each function on a GPU.
_QUICK_XLA = "--xla_gpu_enable_triton_gemm=false"
_START_SECONDS = 300

Answer = dict[str, Any]
Request = Callable[[measuring.Bench], Answer]  # it is pickled, with all that it refers to

_bench: measuring.Bench  # in a worker process: the one that answers its requests


class WorkerError(Exception):
    """The work failed, or its process died. Work that runs out of time gives a `TimeoutError`."""


class Worker:
    """The handle of one process.

    Args:
        library: `JAX` or `TORCH`.
        log: the file that takes what the process prints.
        platform: for PyTorch's process, the platform that JAX runs on.
        environment: variables to add to those of this process.
    """

    def __init__(
        self, library: str, log: Path, platform: str | None, environment: Mapping[str, str]
    ) -> None:
        self.library = library
        self.facts: Answer = {}  # what the process can run, once it has started
        self._log, self._platform = log, platform
        self._environment = {
            "MALLOC_ARENA_MAX": "1",  # glibc's other arenas ignore `timing.keep_freed_memory`
            "LOKY_MAX_MEMORY_LEAK_SIZE": "1e18",  # or loky would replace a process that holds rows
            "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
            "XLA_FLAGS": f"{_QUICK_XLA} {os.environ.get('XLA_FLAGS', '')}".strip(),
            **({"JAX_PLATFORMS": "cpu"} if platform else {}),
            **environment,
        }
        self._executor: loky.ProcessPoolExecutor | None = None

    @property
    def running(self) -> bool:
        return self._executor is not None

    def start(self, deadline: float) -> None:
        """Start the process if it is not running, and wait for its `facts`."""
        if self.running:
            return
        self._log.write_text("")
        self._executor = loky.ProcessPoolExecutor(1, env=self._environment)
        arguments = measuring.Bench, self.library, self._platform, self._log, os.getpid()
        try:
            self.facts = self._call(
                min(deadline, time.monotonic() + _START_SECONDS), _open, *arguments
            )
        except WorkerError:
            self.close()
            raise

    def ask(self, request: Request, deadline: float) -> Answer:
        """Run a function of the process's `measuring.Bench`."""
        self.start(deadline)
        try:
            return self._call(deadline, _answer, request)
        except WorkerError:
            if self.facts["platform"] != "cpu":
                self.close()  # a device's fault, or a broken capture, would fail all later rows
            raise

    def _call(self, deadline: float, function: Callable[..., Answer], *arguments: Any) -> Answer:
        seconds = None if deadline == float("inf") else max(deadline - time.monotonic(), 0)
        try:
            if self._executor is None:  # another thread has just closed it
                raise futures.CancelledError
            return self._executor.submit(_reporting_errors, function, *arguments).result(seconds)
        except loky.BrokenProcessPool as error:
            self.close()
            raise WorkerError(f"its process ended: {self._cause_of_death(error)}") from error
        except (TimeoutError, futures.CancelledError, ShutdownExecutorError):
            self.close()
            raise TimeoutError("it ran out of time") from None

    def _cause_of_death(self, error: Exception) -> str:
        signal = re.search(r"SIG[A-Z]+", str(error))
        if signal and signal[0] == "SIGKILL":
            return "it was killed, perhaps for lack of memory"
        last_line = self._log.read_text(errors="replace").strip().rpartition("\n")[2]
        return " ".join(filter(None, [signal and signal[0], last_line[:300]]))

    def close(self) -> None:
        executor, self._executor = self._executor, None
        if executor is not None:
            executor.shutdown(kill_workers=True)


# The rest runs in the worker process.


def _open(
    make_bench: type[measuring.Bench], library: str, platform: str | None, log: Path, parent: int
) -> Answer:
    global _bench
    with log.open("w") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    faulthandler.disable()  # its listing would bury the log's last line, which names the cause
    threading.Thread(target=_end_with, args=(psutil.Process(parent),), daemon=True).start()
    multiprocessing.set_start_method(None, force=True)  # PyG's loaders start as in any program
    timing.keep_freed_memory()
    _bench = make_bench(library, platform)
    return _bench.facts


def _end_with(parent: psutil.Process) -> None:
    parent.wait()
    os._exit(1)


def _answer(request: Request) -> Answer:
    try:
        return request(_bench)
    finally:
        timing.settle()


def _reporting_errors(function: Callable[..., Answer], *arguments: Any) -> Answer:
    try:
        return function(*arguments)
    except Exception as error:  # a peer may fail in any way, and the other rows still count
        traceback.print_exc()
        cause = traceback.format_exception_only(error)[0].strip().partition("\n")[0]
        raise WorkerError(cause[:300]) from None
