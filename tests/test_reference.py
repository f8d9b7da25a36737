"""Each public name has a docstring that covers its arguments, with an example that runs."""

import doctest
import importlib
import inspect
import re

import pytest

PUBLIC_MODULES = [
    "glocal_jax",
    "glocal_jax.graphs",
    "glocal_jax.nn",
    "glocal_jax.nn.functional",
    "glocal_jax.nn.linen",
    "glocal_jax.training",
]


def public_names():
    for module in map(importlib.import_module, PUBLIC_MODULES):
        for name in module.__all__:
            value = getattr(module, name)
            if not inspect.ismodule(value):
                yield pytest.param(value, id=f"{module.__name__}.{name}")


def arguments(value):
    if inspect.isclass(value) and issubclass(value, Exception):
        return set()
    return set(inspect.signature(value).parameters) - {"parent", "name"}  # Linen adds these two


@pytest.mark.parametrize("value", list(public_names()))
def test_the_docstring_names_each_argument_and_its_example_runs(value, tmp_path, monkeypatch):
    text = inspect.getdoc(value)
    described = set(re.findall(r"^    \**(\w+):", text, re.MULTILINE))
    assert arguments(value) <= described
    assert ">>>" in text

    monkeypatch.chdir(tmp_path)
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    for example in doctest.DocTestFinder().find(value, value.__name__, globs={}):
        runner.run(example)
    assert runner.tries
    assert not runner.failures
