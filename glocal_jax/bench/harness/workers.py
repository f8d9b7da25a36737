"""A process that measures one library's rows. It is started again after a row that ends it."""

import contextlib
import json
import os
import queue
import subprocess
import sys
import threading
import time
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

# XLA's search among Triton matrix products can take a minute for each function on a GPU.
_QUICK_XLA = "--xla_gpu_enable_triton_gemm=false"
_START_SECONDS = 300


class WorkerError(Exception):
    """The work failed, or its process died. Work that runs out of time gives a `TimeoutError`."""


def _read(stream: IO[str], lines: queue.SimpleQueue[str]) -> None:
    with stream:
        for line in stream:
            lines.put(line)
    lines.put("")


class Worker:
    """`platform` is JAX's, for a worker of another library. `environment` adds to this one's."""

    def __init__(
        self, library: str, log: Path, platform: str | None, environment: Mapping[str, str]
    ) -> None:
        self.library = library
        self.facts: dict[str, Any] = {}
        self._arguments = [library, platform] if platform else [library]
        self._environment = os.environ | {
            "PYTHONPATH": os.pathsep.join(sys.path),  # with -P: this very package, not a clone's
            "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
            "XLA_FLAGS": f"{_QUICK_XLA} {os.environ.get('XLA_FLAGS', '')}".strip(),
            **({"JAX_PLATFORMS": "cpu"} if platform else {}),
            **environment,
        }
        self._log = log
        self._process: subprocess.Popen[str] | None = None

    @property
    def running(self) -> bool:
        return self._process is not None

    def launch(self) -> None:
        """Begin to start the process, and do not wait for it."""
        if self.running:
            return
        with self._log.open("w") as log:
            self._process = subprocess.Popen(
                [
                    sys.executable,
                    "-P",
                    "-m",
                    "glocal_jax.bench.harness.measuring",
                    *self._arguments,
                ],
                env=self._environment,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                bufsize=1,
            )
        self._ready = False
        self._lines: queue.SimpleQueue[str] = queue.SimpleQueue()
        reader = threading.Thread(target=_read, args=(self._process.stdout, self._lines))
        reader.daemon = True
        reader.start()

    def start(self, deadline: float) -> None:
        """Have the process running, and `facts` say what it can run."""
        self.launch()
        if not self._ready:
            self.facts = self._answer(min(deadline, time.monotonic() + _START_SECONDS))
            self._ready = True

    def ask(self, action: str, deadline: float, **arguments: Any) -> dict[str, Any]:
        """Call a method of the process's `measuring.Bench`."""
        self.start(deadline)
        assert self._process is not None
        with contextlib.suppress(BrokenPipeError):  # `_answer` says why
            print(json.dumps({"action": action, **arguments}), file=self._process.stdin)
        answer = self._answer(deadline)
        if "error" not in answer:
            return answer
        if self.facts["platform"] != "cpu":
            self.close()  # a device's fault, or a broken capture, would fail all later rows
        raise WorkerError(answer["error"])

    def _answer(self, deadline: float) -> dict[str, Any]:
        while (process := self._process) is not None and time.monotonic() < deadline:
            with contextlib.suppress(queue.Empty):
                if line := self._lines.get(timeout=0.25):
                    return json.loads(line)
            if (code := process.poll()) is not None:
                self.close()
                last = self._log.read_text(errors="replace").strip().rpartition("\n")[2]
                cause = "it was killed, perhaps for lack of memory" if code == -9 else last[:300]
                raise WorkerError(f"its process ended with status {code}: {cause}")
        self.close()
        raise TimeoutError("it ran out of time")

    def close(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            process.kill()
            process.wait()
            with contextlib.suppress(BrokenPipeError):
                assert process.stdin is not None
                process.stdin.close()
