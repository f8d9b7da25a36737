"""What XLA makes of the 16-graph training step for devices that are not here."""

import importlib.util
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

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


def described(*arguments, prefix=(), **environment):
    command = [*prefix, sys.executable, "-m", "tests.cuda.described", *arguments]
    options = {"cwd": Path(__file__).parents[2], "env": os.environ | environment}
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


@needs("jax_cuda13_plugin")
def test_on_an_h100_cuda_is_one_command_buffer_and_the_layers_share_their_grouping():
    found = described("h100", "cuda")
    assert (found["top level"], found["operations"]) == (["CommandBuffer"], {})
    assert set(found["kernels"].values()) == {2}  # two directions, or two layers


@needs("jax_cuda13_plugin")
def test_on_an_h100_auto_is_one_command_buffer_with_no_row_for_each_edge():
    found = described("h100", "auto")
    assert (found["top level"], set(found["operations"])) == (["CommandBuffer"], {"scatter"})
    assert found["temporary MB"] < 100  # one such array would add 46


@needs("libtpu")
def test_on_a_v5e_auto_needs_at_most_250_mb(tmp_path):
    if subprocess.run([*NO_NETWORK, "true"]).returncode:
        pytest.skip("libtpu cannot be cut off from the network")
    found = described("v5e", "auto", prefix=NO_NETWORK, **TPU, TPU_LOG_DIR=str(tmp_path))
    assert found["temporary MB"] <= 250
