"""The fixed suites, and the script that runs them on a device."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from benchmarks import device, graphs, sampling, sequences
from glocal_jax.bench.workloads.kinds import workload_of
from glocal_jax.bench.workloads.systems import Backends

SCRIPT = Path(__file__).parents[2] / "benchmarks" / "on_device.sh"
ON_A_GPU = Backends(graph=["cuda", "flat", "segment"], lstm=["scan"])
# In place of `timeout`: it notes each command and its limit, and fails the one named in FAIL.
TIMEOUT = """#!/bin/sh
shift
echo "$*" >> "$(dirname "$0")/commands"
case "$*" in *"$FAIL"*) exit 1 ;; esac
"""


@pytest.mark.parametrize("suite", [device, graphs, sampling, sequences])
def test_a_suite_names_only_systems_that_exist_and_each_case_has_ours_and_a_peer(suite):
    for name, make in suite.CASES.items():
        task = make(None)
        known = workload_of(task.case).systems(task.case, ON_A_GPU)
        known["auto"] = next(iter(known.values()))
        assert set(task.systems) <= set(known), name
        named = [known[system] for system in task.systems or known]
        for system in named:
            assert not task.systems or set(system.measures) & set(task.case.measures), name
        libraries = {system.library for system in named}
        assert libraries == ({"jax"} if name == "ten times the nodes" else {"jax", "torch"}), name


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
@pytest.mark.parametrize(("failing", "status"), [("--compile-only", 0), ("cli check", 1)])
def test_the_script_compiles_first_and_fits_in_ten_minutes(failing, status, tmp_path):
    for name, text in {"timeout": TIMEOUT, "python3": "#!/bin/sh\n"}.items():
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)
    environment = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}", "FAIL": failing}
    done = subprocess.run(["bash", SCRIPT, tmp_path / "out"], env=environment, capture_output=True)
    assert done.returncode == status
    commands = (tmp_path / "commands").read_text().splitlines()
    together, alone = commands[:6], commands[6:]
    assert sum("--compile-only" in line or "epochs=1" in line for line in together) == 4
    assert [line.split()[3] for line in alone] == [
        *["benchmarks.device"] * 2,
        *(f"experiments.{name}" for name in ("glocal_paper", "attention_paper", "citations")),
    ]
    limits = [int(line.split()[0]) for line in commands]
    assert max(limits[:6]) + sum(limits[6:]) < 600
