#!/usr/bin/env bash
# Usage: on_device.sh FOLDER [check] [extract] [bench] [tests]
# Checks and measures this checkout on whatever device JAX has. See docs/accelerators.md.
set -uo pipefail
mkdir -p "${1:?name a folder for the results}"
out=$(cd "$1" && pwd)
shift
cd "$(dirname "$0")/.."
export PYTHONPATH="$PWD${PYTHONPATH:+:$PYTHONPATH}" XLA_PYTHON_CLIENT_PREALLOCATE=false
export XLA_FLAGS="${XLA_FLAGS:-} --xla_gpu_enable_triton_gemm=false"

check() { timeout 180 python3 -m glocal_jax.cli check; }

extract() {
  timeout 90 python3 - <<'PYTHON'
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

bench() {
  local systems
  systems=$(python3 -c "
import jax
from glocal_jax import ops
here = jax.default_backend()
peer = 'pyg-graphed' if here == 'gpu' else 'pyg'
first, *rest = ops.runnable_backends(here)
print(first, peer, *rest, 'dense')") || return
  # shellcheck disable=SC2086
  timeout 300 python3 -m glocal_jax.cli bench --quick --batch-size ${BATCH_SIZES:-16 160} \
    --measures forward step --systems $systems --out "$out/bench"
}

tests() {
  timeout -s INT "${TEST_SECONDS:-540}" python3 -m pytest -v -n "${TEST_PROCESSES:-6}" \
    -p no:benchmark --continue-on-collection-errors
}

if ! compgen -G "glocal_jax/ops/ffi/_kernel*" >/dev/null; then
  python3 setup.py -q build_ext --inplace 2>&1 | tee "$out/build.log"
fi
[ $# -gt 0 ] || set -- check extract bench tests
failed=0
for step in "$@"; do
  "$step" >"$out/$step.log" 2>&1
  status=$?
  tail -n 25 "$out/$step.log"
  echo "== $step: exit status $status after $SECONDS s" | tee -a "$out/summary.txt"
  failed=$((failed || status))
done
exit $failed
