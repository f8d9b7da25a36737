"""`glocal bench`, with a script in place of its workers. The tutorial's test runs real ones."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from glocal_jax import graphs, ops
from glocal_jax.bench import kernel, suite
from glocal_jax.cli import main
from tests.oracles import random_graph

WORKER = """
import json, os, sys, time
import numpy as np

say = lambda answer: print(json.dumps(answer), flush=True)
names = {"backends": sys.argv[1].split(), "lstm backends": ["fast"], "unavailable": {}, "has": []}
say({"platform": "cpu", "device": "cpu", "warning": "no kernel", **names})
for job in map(json.loads, sys.stdin):
    name = job["options"].get("backend") or job["options"].get("edges")
    np.save(job["outputs"] + "/forward", [1.0 + (name == "wrong")])
    say({"forward": {"ms": {"fast": 1, "csr": 4}.get(name, 8), "process": os.getpid()}})
    if name == "stuck":
        time.sleep(600)
    if name == "dying":
        sys.exit("a fault")
    say({})
"""


@pytest.fixture
def bench(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    graphs.Dataset([random_graph(features=7)] * 3).save("set")
    popen = subprocess.Popen

    def run(*arguments, backends="fast", pyg=True, source="set"):
        script = [sys.executable, "-c", WORKER, backends]
        monkeypatch.setattr(subprocess, "Popen", lambda _, **options: popen(script, **options))
        monkeypatch.setattr(suite, "_has_pyg", lambda: pyg)
        status = main(["bench", "--graphs", source, "--heads", "2", *arguments])
        path = Path("runs/bench/bench.json")
        return status, path.exists() and list(json.loads(path.read_text())["cases"].values())

    return run


def test_rows_share_a_process_and_are_rated_against_the_fastest_peer(bench, capsys):
    status, cases = bench("--batch-size", "2", "4")
    assert status == 0
    assert [(c["batch_size"], c["inputs"], c["n_node"]) for c in cases] == [(2, 7, 46), (4, 7, 92)]
    assert cases[0]["fastest peer"] == {"forward": "pyg-sparse"}
    assert len({row["forward"]["process"] for c in cases for row in c["systems"].values()}) == 2
    assert "| `fast` | 1.00 (4.0x) |" in Path("runs/bench/bench.md").read_text()
    assert Path("runs/bench/bench.png").read_bytes().startswith(b"\x89PNG")
    assert "warning: no kernel" in capsys.readouterr().out


def test_a_row_that_hangs_dies_or_differs_costs_only_itself(bench, capsys):
    backends = "fast stuck dying wrong last"
    status, [case] = bench("--row-seconds", "3", backends=backends, pyg=False)
    rows = case["systems"]
    assert status == 1
    assert (rows["stuck"]["error"], rows["stuck"]["forward"]["ms"]) == ("out of time", 8)
    assert "a fault" in rows["dying"]["error"]
    assert "differs" in rows["wrong"]["error"]
    assert "forward" not in rows["wrong"]
    assert rows["last"]["equal to"] == "fast"
    for name in ("stuck", "last"):
        with pytest.raises(ProcessLookupError):
            os.kill(rows[name]["forward"]["process"], 0)
    assert "pip install torch torch-geometric" in capsys.readouterr().out


def test_documents_become_word_graphs_and_rows_can_be_added(bench, capsys):
    Path("paper.txt").write_text("Tidal turbines leave wakes.")
    bench("--systems", "fast", source="paper.txt")
    _, [case] = bench("--systems", "pyg", "--add", source="paper.txt")
    assert (case["graphs"], case["n_graph"], list(case["systems"])) == (
        "paper.txt",
        1,
        ["fast", "pyg"],
    )
    assert bench("--systems", "absent")[0] == bench(source="absent")[0] == 1
    assert "absent cannot run; these can: dense, fast" in capsys.readouterr().err


def test_the_fallback_is_never_measured_silently(monkeypatch, capsys):
    monkeypatch.setattr("jax.default_backend", lambda: "cpu")
    monkeypatch.setattr(type(ops.BACKENDS["native"]), "unavailable", lambda *_: "it is not built")
    assert kernel.warn_of_fallback() in capsys.readouterr().err
    assert "pip install -e ." in kernel.fallback_warning()
