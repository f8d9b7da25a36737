"""Every back end on the grid of `glocal check`."""

import dataclasses

import jax
import pytest

from glocal_jax import ops
from glocal_jax.cli import main
from glocal_jax.ops.verify import cases
from glocal_jax.ops.verify.checking import faults

REPRESENTATIVE = {
    "native": ("8 x 8", "bipartite", "3 x 11", "edge_dot 11 x 19", "BiLSTM"),
    "cuda": ("bipartite attention 4 x 8", "3 x 11"),
    "flat": ("bipartite attention 4 x 8",),
    "gather": ("bipartite attention 4 x 8",),
}


def marks(case, backend):
    quick = any(words in case.name for words in REPRESENTATIVE.get(backend, ()))
    return () if quick else pytest.mark.slow


GRID = [
    pytest.param(case, name, id=f"{case.name}-{name}", marks=marks(case, name))
    for case in cases.CASES
    for name in case.table
    if name != case.reference or jax.default_backend() != "cpu"
]


@pytest.mark.parametrize(("case", "backend"), GRID, indirect=["backend"])
def test_equals_the_reference(case, backend):
    assert list(faults(case, backend, jax.local_devices()[0])) == []


def test_the_command_passes_and_shows_what_a_report_needs(monkeypatch, capsys):
    monkeypatch.setattr(cases, "CASES", cases.CASES[3:4])
    assert main(["check", "--backend", "flat"]) == 0
    out = capsys.readouterr().out
    assert jax.__version__ in out
    assert f"{jax.local_device_count()} checks passed" in out


@pytest.mark.parametrize(
    ("spoil", "report"),
    [(lambda out: out * 1.001, "output is off by"), (lambda out: 1 / 0, "ZeroDivisionError")],
)
def test_the_command_fails_on_a_mismatch_or_a_crash(monkeypatch, capsys, spoil, report):
    def function(a, backend):
        out = ops.attend(a, backend)
        return spoil(out) if backend == "flat" else out

    monkeypatch.setattr(cases, "CASES", [dataclasses.replace(cases.CASES[3], function=function)])
    assert main(["check", "--backend", "flat"]) == 1
    assert report in capsys.readouterr().out


def test_the_command_fails_if_the_named_back_end_cannot_run(capsys):
    absent = "cuda" if jax.default_backend() == "cpu" else "native"
    assert main(["check", "--backend", absent]) == 1
    assert f"the {absent} back end cannot run" in capsys.readouterr().err
