#!/usr/bin/env bash
# Usage: on_device.sh FOLDER [check] [extract] [bench] [profile] [experiments] [tests]
# Checks and measures this checkout on whatever device JAX has. See docs/benchmarks.md.
# With no step named, all but `tests` run. Their time limits add up to under ten minutes.
set -uo pipefail
mkdir -p "${1:?name a folder for the results}"
out=$(cd "$1" && pwd)
shift
cd "$(dirname "$0")/.." || exit
export PYTHONPATH="$PWD${PYTHONPATH:+:$PYTHONPATH}" PYTHONUNBUFFERED=1
export XLA_PYTHON_CLIENT_PREALLOCATE=false
# XLA would tune its products while other processes keep the GPU busy, and then cache those choices
# for the timed runs. With no tuning it takes cuBLAS's own choice, as PyTorch does.
export XLA_FLAGS="${XLA_FLAGS:-} --xla_gpu_enable_triton_gemm=false --xla_gpu_autotune_level=0"
export JAX_COMPILATION_CACHE_DIR="${JAX_COMPILATION_CACHE_DIR:-$out/compiled}"
export JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS=0

# Seconds: for the self-test, for all that compiles side by side, and for each thing timed alone.
self_testing=45 compiling=150 benching=270 profiling=35 experimenting=32
cores=$(getconf _NPROCESSORS_ONLN)
together=${TOGETHER:-$((cores > 16 ? 12 : cores > 2 ? cores * 3 / 4 : 2))}

within() { timeout --kill-after=2 "$1" python3 "${@:2}"; }

# It runs the kernels' self-test and stores the verdict, which all later processes then read.
info() { within $self_testing -m glocal_jax.cli info; }

check() { within $compiling -m glocal_jax.cli check; }

extract() {
  within $compiling - <<'PYTHON'
from pathlib import Path

import jax

import glocal_jax
from glocal_jax import ops

text, found = Path("examples/tidal-power.txt").read_text(encoding="utf-8"), set()
for backend in ops.runnable_backends(jax.default_backend()):
    phrases = tuple(p.text for p in glocal_jax.load("papers", backend=backend).extract(text))
    print(backend, phrases, flush=True)
    found.add(phrases)
assert len(found) == 1, "the back ends disagree"
PYTHON
}

suite() { within "$1" -m benchmarks.device --data "" --seconds 0.15 "${@:2}"; }

compile_bench() {
  suite $compiling --out "$out/bench" --together "$together" --compile-only \
    --total-seconds $((compiling - 10))
}

bench() { suite $benching --out "$out/bench" --total-seconds $((benching - 20)); }

profile() {
  suite $profiling --out "$out/profile" --profile --cases "16 word graphs, highest" \
    --systems auto flat
}

# Arguments: the seconds allowed, the experiment, and further options.
experiment() {
  local -a chosen
  case $2 in
    glocal_paper) chosen=(--rows Glocal --corpora semeval) ;;
    attention_paper) chosen=(--rows "HA-BiLSTM (single)" --corpora election) ;;
    citations) chosen=(--rows GAT --corpora cora) ;;
  esac
  within "$1" -m "experiments.$2" "${chosen[@]}" --seeds 1 --verbose "${@:3}"
}

# One epoch preprocesses the corpus and compiles the step. Its log gives the compile time.
compile_experiment() { experiment $compiling "$1" --set training.epochs=1 --out "$out/first-epochs"; }

run_experiment() { experiment $experimenting "$1" --out "$out/experiments"; }

tests() {
  timeout -s INT "${TEST_SECONDS:-540}" python3 -m pytest -v -n "${TEST_PROCESSES:-6}" \
    -p no:benchmark --continue-on-collection-errors
}

# Runs a function into a log of its own, and adds a line to the summary.
logged() {
  local name status
  name=$(IFS=-; echo "$*")
  "$@" >"$out/$name.log" 2>&1
  status=$?
  tail -n 25 "$out/$name.log"
  echo "== $name: exit status $status after $SECONDS s" | tee -a "$out/summary.txt"
  return $status
}

[ $# -gt 0 ] || set -- check extract bench profile experiments
for step in "$@"; do
  case $step in
    check | extract | bench | profile | experiments | tests) ;;
    *) echo "there is no step named $step" >&2 && exit 2 ;;
  esac
done
if ! compgen -G "glocal_jax/ops/_kernel*" >/dev/null; then
  python3 setup.py -q build_ext --inplace 2>&1 | tee "$out/build.log"
fi
experiments=(glocal_paper attention_paper citations)
failed=0

logged info || failed=1

# Next, side by side, all that is not timed. What fails to compile here shows in its timed step.
checks=()
for step in "$@"; do
  case $step in
    check | extract) logged "$step" & checks+=($!) ;;
    bench) logged compile_bench & ;;
    experiments) for name in "${experiments[@]}"; do logged compile_experiment "$name" & done ;;
  esac
done
for process in ${checks[@]+"${checks[@]}"}; do wait "$process" || failed=1; done
wait

# Then the timings, one at a time.
for step in "$@"; do
  case $step in
    bench | profile | tests) logged "$step" || failed=1 ;;
    experiments) for name in "${experiments[@]}"; do logged run_experiment "$name" || failed=1; done ;;
  esac
done
exit $failed
