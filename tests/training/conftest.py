import jax
import pytest


@pytest.fixture(autouse=True)
def _unoptimised(monkeypatch, _quick_compilation):
    """These tests and their subprocesses spend their time compiling, so XLA need not optimise."""
    jax.config.update("jax_disable_most_optimizations", True)
    monkeypatch.setenv("JAX_DISABLE_MOST_OPTIMIZATIONS", "1")
