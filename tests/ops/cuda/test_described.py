"""What XLA makes of our programs for devices that are not here."""

import importlib.util
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.ops.cuda.runs import RUNS

pytestmark = pytest.mark.slow

# Left alone, libtpu asks a cloud's metadata server what it runs on. It is told not to, is given
# the answers, and is loaded with no network.
NO_NETWORK = ["unshare", "--map-root-user", "--net"]
TPU = {
    "TPU_SKIP_MDS_QUERY": "1",
    "ENABLE_RUNTIME_UPTIME_TELEMETRY": "0",
    "TPU_ACCELERATOR_TYPE": "v5litepod-4",
    "TPU_WORKER_ID": "0",
    "TPU_WORKER_HOSTNAMES": "localhost",
    "TPU_HOST_BOUNDS": "1,1,1",
    "TPU_CHIPS_PER_HOST_BOUNDS": "2,2,1",
    "TPU_TOPOLOGY_ALT": "false",
    "TPU_TOPOLOGY_WRAP": "false,false,false",
}


def needs(package):
    return pytest.mark.skipif(not importlib.util.find_spec(package), reason=f"no {package}")


def compiled(module, *arguments, prefix=(), **environment):
    command = [*prefix, sys.executable, "-m", f"tests.ops.cuda.{module}", *arguments]
    options = {"cwd": Path(__file__).parents[3], "env": os.environ | environment}
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


@needs("jax_cuda13_plugin")
def test_on_an_h100_cuda_is_one_command_buffer_and_the_layers_share_their_grouping():
    found = compiled("described", "h100", "cuda")
    assert (found["top level"], found["operations"]) == (["CommandBuffer"], {})
    grouping = {"count_digits": 1, "sort_by_digit": 2, "write_groupings": 1}
    assert found["kernels"] == grouping | {"attend": 2, "prepare_backward": 2, "attend_backward": 2}


@needs("jax_cuda13_plugin")
def test_on_two_h100s_a_mapped_axis_stays_split_and_is_no_loop():
    automatic, explicit = compiled("described", "two-h100s")
    for found in (automatic, explicit):
        assert found["collectives"] == ["all-reduce"]  # of the weights' gradients
        assert found["operations"] == {}
        assert (found["kernels"]["attend"], found["kernels"]["attend_backward"]) == (1, 1)


@needs("jax_cuda13_plugin")
def test_on_an_h100_flat_is_one_command_buffer_with_no_row_for_each_edge():
    found = compiled("described", "h100", "flat")
    assert (found["top level"], set(found["operations"])) == (["CommandBuffer"], {"scatter"})
    assert found["temporary MB"] < 100  # one such array would add 46


# For each run: programs that it must have, with a kernel that each must launch.
GRAPH_TRAINING = {"train_step": "attend_backward", "_scores": "attend"}
RECURRENT = {"train_step": None}
EXPECTED = {
    "self-test": {"every_case": "attend_backward"},
    "fit, Batcher": {"train_step": "attend_backward"},
    "fit, Sampler": {"train_step": "attend_backward"},
    "fit, Sampler of a small graph": {"train_step": "attend_backward"},
    "extract, papers": {"_scores": "attend"},
    "extract, posts": {"_predict": None},
    "glocal_paper, Glocal": GRAPH_TRAINING,
    "glocal_paper, GCN": {"train_step": "weighted_sum", "_scores": "weighted_sum"},
    "glocal_paper, GRU": RECURRENT,
    "glocal_paper, CopyRNN": RECURRENT | {"beam_search": None},
    "shipped": GRAPH_TRAINING,
    "citations": {"train_step": "attend_backward"},
    "attention_paper": RECURRENT | {"_predict": None},
    "shipped_posts": RECURRENT | {"_predict": None},
}


@needs("jax_cuda13_plugin")
@pytest.mark.parametrize("run", RUNS)
def test_on_an_h100_what_users_run_takes_the_kernels_and_never_waits_on_the_host(run):
    programs = compiled("programs", run)
    for name, kernel in EXPECTED[run].items():
        kernels = programs[name]["kernels"]
        assert kernel in kernels if kernel else not kernels
    for name, program in programs.items():
        assert program["host waits"] == [], name
    if run.startswith("fit"):  # many steps in one call, so one loop
        assert programs["train_step"]["operations"]["while"] == 1


@needs("jax_cuda13_plugin")
def test_each_kind_of_planted_wait_is_found():
    assert compiled("planted_waits") == {
        "a branch that holds a loop": ["Conditional"],
        "a loop until a value is reached": ["a loop with no fixed count"],
    }


@needs("libtpu")
def test_on_a_v5e_auto_needs_at_most_250_mb(tmp_path):
    if subprocess.run([*NO_NETWORK, "true"]).returncode:
        pytest.skip("libtpu cannot be cut off from the network")
    found = compiled(
        "described", "v5e", "auto", prefix=NO_NETWORK, **TPU, TPU_LOG_DIR=str(tmp_path)
    )
    assert found["temporary MB"] <= 250
