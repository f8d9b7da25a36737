"""Stored models and the commands, on a back end that the user names."""

import json
from pathlib import Path

import pytest

import glocal_jax
from glocal_jax.cli import main

STORED = Path(__file__).parents[1] / "stored" / "format1"
EXPECTED = json.loads((STORED / "expected.json").read_text())


@pytest.mark.parametrize("name", ["scorer", pytest.param("posts", marks=pytest.mark.slow)])
def test_a_stored_model_gives_its_phrases_on_each_back_end(backend, name):
    model = glocal_jax.load(STORED / name, backend=backend)
    first = model.network.layers[0]
    if name == "posts":
        assert first.lstm.backend in (backend, "scan")
    else:
        assert first.layer.backend == backend
    phrases = model.extract(EXPECTED["text"], top=3)
    assert [[p.text, pytest.approx(p.score, rel=1e-4)] for p in phrases] == EXPECTED[name]


@pytest.mark.slow
def test_training_runs_on_the_cuda_kernels_and_the_model_opens_anywhere(
    emulated_gpu, tmp_path, monkeypatch
):
    from glocal_jax.ops.backends.cuda.launching import Kernel

    launched, launch = set(), Kernel.launch
    monkeypatch.setattr(
        Kernel, "launch", lambda *a, **k: launched.add(a[0].name) or launch(*a, **k)
    )
    data = tmp_path / "labelled.jsonl"
    records = [
        {"text": f"The {thing} turns. A {thing} makes power.", "keyphrases": [thing]}
        for thing in ("tidal turbine", "water wheel", "steam engine")
    ]
    data.write_text("\n".join(map(json.dumps, records)))
    options = ["--from", str(STORED / "scorer"), "--epochs", "1", "--out", str(tmp_path / "model")]
    assert main(["train", "papers", str(data), *options, "--backend", "cuda"]) == 0
    assert "attend_backward" in launched
    assert glocal_jax.load(tmp_path / "model").network.layers[0].layer.backend == "auto"


@pytest.mark.parametrize(
    ("model", "name", "message"),
    [("papers", "triton", "must be one of"), ("tfidf", "flat", "takes no back end")],
)
def test_a_back_end_that_cannot_be_used_is_one_line(capsys, model, name, message):
    example = Path(__file__).parents[2] / "examples" / "tidal-power.txt"
    assert main(["extract", str(example), "--model", model, "--backend", name]) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert message in line
