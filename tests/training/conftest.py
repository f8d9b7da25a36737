import pytest


@pytest.fixture(autouse=True)
def _unoptimised(monkeypatch):
    """These tests and their subprocesses spend their time compiling, so XLA need not optimise."""
    monkeypatch.setenv("JAX_DISABLE_MOST_OPTIMIZATIONS", "1")
