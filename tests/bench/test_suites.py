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
# In place of `timeout`: it notes when each command begins and ends, and fails the one in FAIL.
# The six that run side by side end only once all have begun. Each lingers, to show any overlap.
TIMEOUT = """#!/bin/sh
shift
log="$(dirname "$0")/commands"
echo "begin $*" >> "$log"
for _ in $(seq 100); do
  sleep 0.05
  case $(grep -c ^begin "$log") in [2-6]) ;; *) break ;; esac
done
echo "end $*" >> "$log"
case "$*" in *"$FAIL"*) exit 1 ;; esac
"""
EXPERIMENTS = [f"experiments.{name}" for name in ("glocal_paper", "attention_paper", "citations")]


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
    first, together, *timed = overlapping((tmp_path / "commands").read_text().splitlines())
    assert [command.split()[3:] for command in first] == [["glocal_jax.cli", "info"]]
    compiling = [c for c in together if "--compile-only" in c or "epochs=1" in c]
    assert sorted(c.split()[3] for c in compiling) == sorted(["benchmarks.device", *EXPERIMENTS])
    assert len(together) == len(compiling) + 2  # the checks
    assert [[command.split()[3] for command in group] for group in timed] == [
        [module] for module in ("benchmarks.device", "benchmarks.device", *EXPERIMENTS)
    ]
    limits = [max(int(c.split()[0]) for c in group) for group in (first, together, *timed)]
    assert sum(limits) < 600


def overlapping(log):
    """Group the commands of a log that ran at the same time."""
    groups, running = [], 0
    for event, command in (line.split(" ", 1) for line in log):
        if event == "begin":
            groups += [] if running else [[]]
            groups[-1].append(command)
        running += 1 if event == "begin" else -1
    return groups
