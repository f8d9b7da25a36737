"""The experiments on other devices than one CPU."""

import importlib
import json
import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from experiments import glocal_paper
from glocal_jax.training import stepper

ROOT = Path(__file__).parents[2]


@pytest.mark.slow
def test_two_devices_and_two_hosts_give_one_device_s_loss(papers, gensim):
    arguments = ["--quick", "--rows", "GCN", "--corpora", papers]
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        joining = ["--coordinator", f"127.0.0.1:{free.getsockname()[1]}", "--processes", "2"]
    command = [sys.executable, "-m", "experiments.glocal_paper", *arguments, *joining]
    environment = os.environ | {"PYTHONPATH": str(ROOT), "JAX_PLATFORMS": "cpu"}
    hosts = [
        subprocess.Popen([*command, "--process", n, "--out", f"host{n}"], env=environment)
        for n in "01"
    ]
    try:
        [one], [two] = (
            glocal_paper.EXPERIMENT.run([*arguments, "--devices", n]).values() for n in "12"
        )
        assert [host.wait(timeout=900) for host in hosts] == [0, 0]
    finally:
        for host in hosts:
            host.kill()
            host.wait()
    [joined] = json.loads(Path("host0/glocal_paper.json").read_text()).values()
    assert [run["device"][:3] for run in (one, two, joined)] == ["1 x", "2 x", "2 x"]
    for run in (two, joined):
        np.testing.assert_allclose(run["history"], one["history"], rtol=1e-4)
    assert not Path("host1").exists()


class Lowered(Exception):
    pass


NO_TWEETEVAL = "--set=data.tweeteval=false"
# `readings` and the tuning experiments train with the steps of the tables that they vary.
STEPS = [
    (
        "citations",
        "nodes",
        ["--rows", "Glocal", "--seeds=2", "--vmap", "--bfloat16"],
    ),
    ("citations", "nodes", ["--rows", "SAGE, sampled", "--bfloat16"]),
    ("glocal_paper", "papers", ["--rows", "Glocal", "--set=network.attention_dropout=0.5"]),
    ("glocal_paper", "papers", ["--rows", "GRU", "--bfloat16"]),
    ("glocal_paper", "papers", ["--rows", "CopyRNN", "--set=copyrnn.dropout=0.5", "--bfloat16"]),
    ("shipped", "papers", ["train", "--model=model", "--bfloat16", "--set=network.members=2"]),
    ("attention_paper", "posts", ["--rows", "HA-BiLSTM (joint)", "--set=tagger.dropout=0.5"]),
    ("shipped_posts", "posts", ["train", "--model=model", NO_TWEETEVAL, "--bfloat16"]),
]


@pytest.mark.parametrize(
    ("name", "corpus", "arguments"),
    [STEPS[0], *(pytest.param(*step, marks=pytest.mark.slow) for step in STEPS[1:])],
)
def test_the_step_lowers_for_accelerators(name, corpus, arguments, gaze_data, request, monkeypatch):
    if corpus != "nodes":
        request.getfixturevalue("gensim")
    make = stepper.make_train_step

    def make_lowering(*settings):
        def lower(*operands):
            traced = make(*settings).trace(*operands)
            raise Lowered(
                *(traced.lower(lowering_platforms=(p,)).as_text() for p in ("cuda", "tpu"))
            )

        return lower

    monkeypatch.setattr(stepper, "make_train_step", make_lowering)
    own = ["--quick", "--corpora", request.getfixturevalue(corpus), "--data", gaze_data]
    with pytest.raises(Lowered) as lowered:
        importlib.import_module(f"experiments.{name}").EXPERIMENT.run([*arguments, *own])
    for text in lowered.value.args:
        assert "dot_general" in text and "custom_call @glocal" not in text
        assert bool(re.search(r"dot_general.* : \(tensor<\w+bf16>", text)) == (
            "--bfloat16" in arguments
        )
