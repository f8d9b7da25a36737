"""The counting in `benchmarks.time_to_result`, on made-up runs."""

import json
import os
import subprocess
import sys

from benchmarks import described_h100, stopwatched, time_to_result

THUNKS = """\
000: kCommandBuffer
    001: kCustomKernel kernel=a, profile_annotation=a
    002: kCopy
003: kWhile
condition:
    004: kCustomKernel kernel=less, profile_annotation=less.1, launch dimensions
  body:
    000: kCommandBuffer
        006: kDynamicSliceFusion
            005: kCopy
            007: kCublasLtMatmul
    008: kCustomKernel kernel=add, profile_annotation=add
009: kCustomKernel kernel=b, profile_annotation=b
"""
PROGRAM = """\
%region_1.6 (p: s32[]) -> pred[] {
  ROOT %less.1 = pred[] fusion(%p)
}
ENTRY %main () -> f32[] {
  %w = while(%t), condition=%region_1.6, body=%b, backend_config={"known_trip_count":{"n":"10"}}
}
"""


def test_a_loop_s_launches_count_once_a_turn_and_a_command_buffer_as_one():
    expected = {"operations": 2 + 10 * 3 + 1, "launches": 1 + 10 * 2 + 1}
    assert described_h100.launches(THUNKS, PROGRAM) == expected


def test_a_sample_counts_for_jax_s_event_or_else_the_innermost_known_function():
    stepping = ["api.py:call", "stepper.py:run", "loop.py:fit", "training.py:train"]
    samples = [(1, stepping[3:]), (3, stepping), (7, stepping), (8, stepping[2:])]
    found = stopwatched.split_samples(samples, [("/backend_compile_duration", 4, 7.5)], start=0)
    assert found["seconds"] == {"preprocessing": 1, "training": 2, "compiling": 4, "other": 1}
    assert found["compilations"] == 1


def test_a_command_is_run_with_its_arguments_and_its_phases_are_written(tmp_path):
    (tmp_path / "command.py").write_text(
        "import sys, jax\n"
        "from glocal_jax.training import timing\n"
        "with timing.phase(sys.argv[1]):\n"
        "    jax.jit(abs)(1.0)\n"
    )
    path = os.pathsep.join([str(tmp_path), str(time_to_result.ROOT)])
    command = [sys.executable, "-P", stopwatched.__file__, "out.json", "command", "saving"]
    subprocess.run(command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": path}, check=True)
    found = json.loads((tmp_path / "out.json").read_text())
    marked = {name for name, seconds in found["seconds"].items() if seconds}
    assert (marked, found["compilations"]) == ({"saving", "tracing", "compiling", "other"}, 1)


def test_the_table_sets_the_overhead_beside_the_release_s():
    def run(**seconds):
        return {"seconds": dict.fromkeys(time_to_result.PHASES, 0) | seconds, "compilations": 2}

    runs = {
        "release, cold": run(training=5, preprocessing=2, compiling=30, other=10),
        "now, cold": run(training=6, preprocessing=2, compiling=7, saving=3),
    }
    last = time_to_result.summary({"cases": {"posts": runs}}).splitlines()[-1]
    assert last.startswith("| `posts`, cold | 18.0 |") and last.endswith("| 10.0 (25%) | 2 |")
