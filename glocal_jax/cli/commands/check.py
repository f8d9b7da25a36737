"""Check each back end that can run here against the reference, in values and gradients."""

import argparse
import time
from typing import TYPE_CHECKING

from glocal_jax.cli.commands import info
from glocal_jax.models.loading import check_backend

if TYPE_CHECKING:
    import jax

    from glocal_jax.ops.verify.cases import Case


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--backend", metavar="NAME", help="check this one alone, and fail if it cannot run"
    )


def _passes(case: "Case", backend: str, device: "jax.Device") -> bool:
    from glocal_jax.ops.verify.checking import faults

    try:
        found = list(faults(case, backend, device))
    except Exception as error:  # one back end's crash must not hide the others' results
        found = [f"{type(error).__name__}: {error}"]
    print(f"{'FAILED' if found else 'ok':8}{backend:9}{device!s:9}{case.name}", flush=True)
    for fault in found:
        print(f"{'':8}{fault}", flush=True)
    return not found


def _passed_over(platform: str) -> int:
    """Report each back end that cannot run although its device is here, and count them."""
    from glocal_jax import ops

    reasons = ops.BACKENDS.passed_over(platform)
    failed = [name for name in reasons if ops.BACKENDS[name].has_device()]
    for name in failed:
        print(f"{'FAILED':8}{name:9}{reasons[name]}", flush=True)
    return len(failed)


def run(arguments: argparse.Namespace) -> int:
    import jax

    from glocal_jax import ops
    from glocal_jax.ops.verify import self_test
    from glocal_jax.ops.verify.cases import CASES

    start = time.monotonic()
    self_test.device_fault(test_again=True)
    info.run(arguments)
    print(flush=True)
    platform, devices = jax.default_backend(), jax.local_devices()
    only = ops.default_backend(platform) if arguments.backend == "auto" else arguments.backend
    check_backend(only or "auto")
    results = [
        _passes(case, backend, device)
        for case in CASES
        for backend in case.table.runnable(platform)
        if only in (None, backend)
        for device in (devices if case is CASES[0] else devices[:1])
    ]
    if arguments.backend in (None, "auto"):
        results += [False] * _passed_over(platform)
    print(f"\n{sum(results)} of {len(results)} checks passed in {time.monotonic() - start:.0f} s")
    info.print_problems()
    if not all(results):
        print("To report this fault, copy all of the output above.")
    return int(not all(results))
