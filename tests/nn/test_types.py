"""What a user's type checker accepts, and what it catches."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]

# mypy must find an error on each line that ends in "wrong", and on no other.
PROGRAM = """
from typing import assert_type

import jax
import jax.numpy as jnp
import jraph
import numpy as np
from flax import nnx

from glocal_jax import graphs, nn
from glocal_jax.nn import functional as F
from glocal_jax.nn import linen

key, rngs = jax.random.key(0), nnx.Rngs(0)
x, edges = jnp.ones((3, 5)), graphs.Edges([0, 1], [1, 2], 3).grouped()
split = nnx.with_partitioning(nnx.initializers.lecun_normal(), (None, "model"))

layer = nn.GATConv(5, 8, heads=2, kernel_init=split, precision="highest", rngs=rngs)
assert_type(layer.kernel, nnx.Param[jax.Array])
assert_type(layer(x, edges), jax.Array)
assert_type(layer(x, edges, return_weights=True)[1], nn.AttentionWeights)
layer.dropout = 0.5
sage = nn.SAGEConv((5, 5), 8, aggregate="max", backend="flat", rngs=rngs)
sage((x, x), edges).sum() + sage(np.ones((3, 5)), edges).sum() + sage.root_kernel[...].sum()
nn.GINConv(nnx.Linear(5, 8, rngs=rngs))(x, edges, mask=jnp.ones(3, bool)).sum()
block = nn.InteractionNetwork(5, 4, hidden_features=16, update_edges=True, rngs=rngs)
nodes, messages = block(x, edges)
nn.pool(F.collect(edges, messages, "mean"), "sum").sum()
linen.GCNConv(8, normalize=False).init(key, x, edges)

params = F.init_sage(key, 5, 8, root_weight=False)
assert_type(F.sage_conv(params, x, edges, aggregate="sum", normalize=True), jax.Array)
assert_type(F.gat_conv(params, x, edges, self_loops=False, key=key), jax.Array)
out, weights = F.transformer_conv(params, x, edges, heads=2, return_weights=True)
assert_type(weights.edges, jax.Array)


def on_graphs(graph: jraph.GraphsTuple) -> jraph.GraphsTuple:
    return F.gcn_conv(params, sage(layer(graph)))._replace(globals=None)


F.sage_conv(params, x, edges, agregate="sum")  # wrong
F.sage_conv(params, x, edges, aggregate="add")  # wrong
F.gat_conv(params, x, edges, selfloops=False)  # wrong
F.gatv2_conv(params, x, edges, return_weights=True, droput=0.5)  # wrong
F.transformer_conv(params, x, edges)  # wrong
F.init_gcn(key, 5, 8, bias=False)  # wrong
F.gcn_conv(params, x, edges, backend="triton")  # wrong
F.glocal_conv(params, x, edges, backend="triton")  # wrong
F.aggregate(edges, x, backend="triton")  # wrong
nn.GCNConv(5, 8, backend="triton", rngs=rngs)  # wrong
linen.GCNConv(8, backend="triton")  # wrong
layer(x, edges, determinstic=True)  # wrong
layer.kernal  # wrong
"""


@pytest.mark.slow
def test_mypy_accepts_the_documented_uses_and_catches_mistakes(tmp_path):
    pytest.importorskip("mypy")
    program = tmp_path / "program.py"
    program.write_text(PROGRAM, encoding="utf-8")
    # In the checkout, mypy reads its settings and shares the cache of the project's own check.
    command = [sys.executable, "-m", "mypy", str(program)]
    environment = os.environ | {"MYPYPATH": str(ROOT)}
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    found = {int(line) for line in re.findall(r"program\.py:(\d+): error", done.stdout)}
    lines = enumerate(PROGRAM.splitlines(), start=1)
    assert found == {n for n, line in lines if line.endswith("# wrong")}, done.stdout + done.stderr
