"""JAX's threads do not survive a fork, so a forked process that uses them waits for ever."""

import os

_owner: int | None = None  # the process that first used a model; a forked one inherits this


def check_not_forked() -> None:
    """Call before JAX or Orbax is used."""
    global _owner
    _owner = _owner or os.getpid()
    if _owner != os.getpid():
        raise RuntimeError(
            "this process was forked after a model was loaded, and JAX would hang in it; spawn "
            'it instead, with multiprocessing.set_start_method("spawn")'
        )
