"""PyG and PyTorch, for the test modules that skip without them."""

import warnings

import pytest

with warnings.catch_warnings():
    warnings.simplefilter("ignore")
    pyg = pytest.importorskip("torch_geometric")
    torch = pytest.importorskip("torch")
