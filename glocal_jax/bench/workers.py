"""The process that measures one library's rows. It is started again after a row that ends it."""

import contextlib
import json
import os
import queue
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

# XLA's search among Triton matrix products can take a minute for each function on a GPU.
_QUICK_XLA = "--xla_gpu_enable_triton_gemm=false"
_START_SECONDS = 300


class WorkerError(Exception):
    """The worker died. One that runs out of time gives a `TimeoutError`."""


def _read(stream: IO[str], lines: queue.SimpleQueue[str]) -> None:
    with stream:
        for line in stream:
            lines.put(line)
    lines.put("")


class Worker:
    def __init__(self, library: str, scratch: Path, platform: str | None = None) -> None:
        """`platform` is JAX's, for a worker of another library."""
        self._arguments = [library, platform] if platform else [library]
        self._environment = os.environ | {
            "PYTHONPATH": os.pathsep.join(sys.path),  # with -P: this very package, not a clone's
            "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
            "XLA_FLAGS": f"{_QUICK_XLA} {os.environ.get('XLA_FLAGS', '')}".strip(),
            **({"JAX_PLATFORMS": "cpu"} if platform else {}),
        }
        self._log = scratch / f"{library}.log"
        self._process: Any = None
        self.facts: dict[str, Any] = {}

    def start(self, deadline: float) -> None:
        """Have the process running, and `facts` say what it can run."""
        if self._process is not None:
            return
        with self._log.open("w") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "glocal_jax.bench.measuring", *self._arguments],
                env=self._environment,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                bufsize=1,
            )
        self._lines: queue.SimpleQueue[str] = queue.SimpleQueue()
        threading.Thread(
            target=_read, args=(self._process.stdout, self._lines), daemon=True
        ).start()
        self.facts = self._answer(min(deadline, time.monotonic() + _START_SECONDS))

    def _answer(self, deadline: float) -> dict[str, Any]:
        while time.monotonic() < deadline:
            with contextlib.suppress(queue.Empty):
                if line := self._lines.get(timeout=0.25):
                    return json.loads(line)
            if (code := self._process.poll()) is not None:
                self.close()
                last = self._log.read_text(errors="replace").strip().rpartition("\n")[2]
                cause = "it was killed, perhaps for lack of memory" if code == -9 else last[:300]
                raise WorkerError(f"its process ended with status {code}: {cause}")
        self.close()
        raise TimeoutError("it ran out of time")

    def measure(self, job: dict[str, Any], deadline: float) -> Iterator[dict[str, Any]]:
        """Yield each measure's figures as it ends."""
        with contextlib.suppress(BrokenPipeError):  # `_answer` says why
            print(json.dumps(job), file=self._process.stdin)
        while answer := self._answer(deadline):
            yield answer

    def close(self) -> None:
        if self._process is not None:
            process, self._process = self._process, None
            process.kill()
            process.wait()
            with contextlib.suppress(BrokenPipeError):
                process.stdin.close()
