"""What a command does about signals and warnings."""

import contextlib
import logging
import signal
import threading
import warnings
from collections.abc import Iterator
from types import FrameType

from glocal_jax.cli.output.printing import complain
from glocal_jax.cli.startup import after_repair


class Stopped(KeyboardInterrupt):
    """The process got the signal whose number is the one argument."""


@contextlib.contextmanager
def stopping_cleanly() -> Iterator[None]:
    """Unwind on Ctrl-C or SIGTERM, so that workers are ended. A second signal kills at once."""
    is_main = threading.current_thread() is threading.main_thread()
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    handlers = {n: h for n, h in handlers.items() if is_main and h not in (signal.SIG_IGN, None)}
    stopped = False

    def stop(number: int, _: FrameType | None) -> None:
        nonlocal stopped
        stopped = True
        for each in handlers:
            signal.signal(each, signal.SIG_DFL)
        raise Stopped(number)

    for number in handlers:
        signal.signal(number, stop)
    try:
        yield
    finally:
        for number, handler in handlers.items() if not stopped else ():
            signal.signal(number, handler)


class _OnceEach(logging.Handler):
    """Prints each distinct warning as one line."""

    def __init__(self) -> None:
        super().__init__()
        self._said: set[str | None] = {None}

    def emit(self, record: logging.LogRecord) -> None:
        first_line = record.getMessage().partition("\n")[0]  # "file:line: category: message"
        if (message := after_repair(first_line.split(": ", 2)[-1])) not in self._said:
            self._said.add(message)
            complain(f"warning: {message}")


@contextlib.contextmanager
def warnings_as_lines() -> Iterator[None]:
    logger, handler = logging.getLogger("py.warnings"), _OnceEach()
    with warnings.catch_warnings():
        logging.captureWarnings(True)
        logger.addHandler(handler)
        propagates, logger.propagate = logger.propagate, False
        try:
            yield
        finally:
            logger.propagate = propagates
            logger.removeHandler(handler)
            logging.captureWarnings(False)
