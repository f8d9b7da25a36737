"""Go through what users run, and compile each of its jitted programs for a described H100.

    python -m tests.ops.cuda.programs "fit, Batcher"     # needs jax[cuda13]

The package is told that it has a GPU whose self-test has passed. No program is run: each call
gives ones. The reports are printed as JSON, by the names of the jitted functions.
"""

import contextlib
import dataclasses
import json
import sys
import tempfile
import warnings
from pathlib import Path
from unittest import mock

import jax
import jax.numpy as jnp

# A jitted function is made when its module is imported, so `Intercepted` must be in place first.
_jit = jax.jit


class Intercepted:
    """Stands in for `jax.jit`. A call that is not inside another trace is lowered, and not run."""

    lowered = None  # while a run is being watched: its programs, by their functions' names

    def __init__(self, function, **options):
        self._jitted = _jit(function, **options)

    def __getattr__(self, name):
        return getattr(self._jitted, name)

    def trace(self, *arguments, **keywords):
        from tests.ops.cuda import described

        arguments, keywords = described.placed((arguments, keywords), described.one_device("h100"))
        return self._jitted.trace(*arguments, **keywords)

    def lower(self, *arguments, **keywords):
        return self.trace(*arguments, **keywords).lower()

    def __call__(self, *arguments, **keywords):
        leaves = jax.tree.leaves((arguments, keywords))
        is_traced = any(isinstance(leaf, jax.core.Tracer) for leaf in leaves)
        is_for_the_host = jax.config.values["jax_default_device"] is not None
        if self.lowered is None or is_traced or is_for_the_host:
            return self._jitted(*arguments, **keywords)
        traced = self.trace(*arguments, **keywords)
        if traced.fun_name not in self.lowered:  # other shapes make a like program
            self.lowered[traced.fun_name] = traced.lower()
        return jax.tree.map(_ones, traced.out_info)


def _ones(like):
    if jnp.issubdtype(like.dtype, jax.dtypes.prng_key):
        return jnp.broadcast_to(jax.random.key(0), like.shape)
    return jnp.ones(like.shape, like.dtype)


def _intercept(function=None, **options):
    return Intercepted(function, **options) if function else lambda f: Intercepted(f, **options)


@contextlib.contextmanager
def _as_on_a_gpu():
    from glocal_jax import ops

    proved = dataclasses.replace(ops.BACKENDS["cuda"], device_fault=lambda: None)
    with (
        mock.patch.dict(ops.BACKENDS, cuda=proved),
        mock.patch("jax.default_backend", return_value="gpu"),
        mock.patch("glocal_jax.graphs.batching.feed.fits_on_device", return_value=True),
        warnings.catch_warnings(action="ignore"),  # of scores that never change
    ):
        yield


def reports(name):
    from tests.ops.cuda import described
    from tests.ops.cuda.runs import RUNS

    Intercepted.lowered = lowered = {}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), _as_on_a_gpu():
        RUNS[name](Path(folder))
    return {function: described.report(program) for function, program in lowered.items()}


if __name__ == "__main__":
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_enable_compilation_cache", False)  # a cached program leaves no dump
    jax.config.update("jax_disable_most_optimizations", True)
    jax.jit = _intercept
    print(json.dumps(reports(sys.argv[1])))
