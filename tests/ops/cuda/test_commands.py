"""With no option given, the commands run on the CUDA kernels of an emulated GPU."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import glocal_jax
from tests.ops.cuda import corpora

ROOT = Path(__file__).parents[3]

pytestmark = pytest.mark.slow


@pytest.fixture
def run(builds, tmp_path):
    """Give a function that runs a module. It gives the output's lines, and what was launched."""

    def run(*command, **environment):
        environment |= {
            "JAX_PLATFORMS": "cpu",
            "JAX_DISABLE_MOST_OPTIMIZATIONS": "1",
            "PYTHONPATH": os.pathsep.join([str(ROOT), *sys.path]),
        }
        done = subprocess.run(
            [sys.executable, "-m", "tests.ops.cuda.as_default", builds, *command],
            cwd=tmp_path,
            env=os.environ | environment,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0 and "takes flat" not in done.stderr, done.stderr
        *lines, launched = done.stdout.splitlines()
        return lines, json.loads(launched)

    return run


def test_extraction_gives_the_cpu_s_phrases_and_tests_the_kernels_once(run, tmp_path):
    example = ROOT / "examples" / "tidal-power.txt"
    expected = glocal_jax.load("papers").extract(example.read_text(encoding="utf-8"))
    for n_test in (1, 0):  # the second run also finds its program in JAX's cache
        lines, launched = run("glocal_jax.cli", "extract", example, GLOCAL_CACHE=str(tmp_path))
        assert launched["self-tests"] == n_test
        assert launched["launches"] > 0 and "attend" in launched["kernels"]
        for line, phrase in zip(lines[-len(expected) :], expected, strict=True):
            assert phrase.text in line


def test_the_glocal_paper_s_experiment_trains_on_them(run, gensim, tmp_path):
    options = "--rows", "Glocal", "--corpora", "semeval", "--quick"
    _, launched = run("experiments.glocal_paper", *options, GLOCAL_DATA=corpora.semeval(tmp_path))
    assert launched["launches"] > 0
    assert {"attend", "attend_backward"} <= set(launched["kernels"])
    [results] = (tmp_path / "runs").rglob("glocal_paper.json")
    assert "cuda and" in results.read_text(encoding="utf-8")
