"""Mapped axes and meshes, checked by reading the compiled program and against one device."""

import contextlib
import functools
import re
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx
from jax.sharding import AxisType

from glocal_jax import nn, ops
from glocal_jax.graphs import Edges
from glocal_jax.ops.verify import cases
from tests.nn.layers import LAYERS, ONE_OF_EACH, sample_graph
from tests.oracles import assert_close
from tests.test_docs import run_code

N_NODE, N_EDGE, N_MEMBER = 12, 40, 8

PRIMITIVES = {
    "attend": (cases.attention_operands(2, 4, edge_logits=True, rate=0.3), ops.attend),
    "weights": (cases.attention_operands(2, 4), ops.attention_weights),
    "gatv2": (cases.gatv2_operands(2, 4, features=2), ops.gatv2_logits),
    "aggregate": (cases.aggregate_operands((2, 4), (2,)), cases.reduced("sum", "mean", "max")),
    "edge_dot": (cases.edge_dot_operands(2, 4), cases.dotted),
    "rows": (cases.relu_sum_operands(4), cases.through_edges),
    "relu_sum": (cases.relu_sum_operands(4), cases.relu_summed),
}

# Explicit axes are `jax.make_mesh`'s default. Arrays may bring their mesh with no `jax.set_mesh`.
MESHES = {
    "explicit": (AxisType.Explicit, True),
    "explicit, not set": (AxisType.Explicit, False),
    "automatic": (AxisType.Auto, True),
    "automatic, not set": (AxisType.Auto, False),
}


@pytest.fixture(params=MESHES)
def split(request):
    """Give a function that splits the first axis of arrays among four devices."""
    if jax.device_count() < 4:
        pytest.skip("fewer than four devices")
    axis_type, is_set = MESHES[request.param]
    mesh = jax.make_mesh((4,), ("data",), axis_types=(axis_type,), devices=jax.devices()[:4])

    def place(x):
        divides = np.ndim(x) and len(x) % 4 == 0
        return jax.device_put(x, jax.NamedSharding(mesh, jax.P("data") if divides else jax.P()))

    def run(function, *arguments):
        with jax.set_mesh(mesh) if is_set else contextlib.nullcontext():
            arguments = jax.tree.map(place, arguments)
            compiled = jax.jit(function).lower(*arguments).compile()
            return compiled(*arguments), compiled.as_text()

    return run


def on_each_back_end(*more):
    """Run on explicit axes, and kernels also on automatic ones, which XLA alone could not split."""
    pairs = [(backend, "explicit, not set") for backend in ops.BACKENDS]
    pairs += [("native", "automatic"), ("cuda", "automatic"), *more]
    return pytest.mark.parametrize(("backend", "split"), pairs, indirect=True)


def operands_of(seed, names=tuple(PRIMITIVES)):
    random = np.random.default_rng(seed)
    edges = Edges(*random.integers(-1, N_NODE, (2, N_EDGE)), N_NODE)

    def draw(*shape):
        return random.normal(size=shape).astype(np.float32)

    return {name: PRIMITIVES[name][0](draw, edges) for name in names}


def exchanges(program):
    """List what the devices exchange, but for the one flag by which `gather` ends a loop."""
    found = re.findall(r"= (.*?) (all-[a-z-]+|collective-[a-z-]+)\(", program)
    return [
        each for each in found if each not in {("pred[]", "all-reduce"), ("s32[]", "all-reduce")}
    ]


def stacked(trees):
    return jax.tree.map(lambda *leaves: np.stack(leaves), *trees)


def with_gradients(function, operands):
    """Give a function's results, and the gradients of a loss on them for all float operands."""

    def loss(operands):
        results = function(operands)
        return sum(jnp.sin(x).sum() for x in jax.tree.leaves(results)), results

    gradients, results = jax.grad(loss, has_aux=True, allow_int=True)(operands)
    return results, [x for x in jax.tree.leaves(gradients) if x.dtype != jax.dtypes.float0]


def every_primitive(operands, backend):
    def run(operands):
        return {name: PRIMITIVES[name][1](each, backend) for name, each in operands.items()}

    return with_gradients(run, operands)


@functools.cache
def one_by_one():
    run = jax.jit(functools.partial(every_primitive, backend="segment"))
    return [run(operands_of(seed)) for seed in range(N_MEMBER)]


@pytest.mark.slow
@on_each_back_end(("auto", "explicit"), ("auto", "automatic, not set"))
def test_a_mapped_axis_stays_split_in_every_primitive(backend, split):
    mapped = jax.vmap(functools.partial(every_primitive, backend=backend))
    found, program = split(mapped, stacked(map(operands_of, range(N_MEMBER))))
    assert not exchanges(program)
    assert all(x.sharding.shard_shape(x.shape)[0] == 2 for x in jax.tree.leaves(found[0]))
    assert_close(found, stacked(one_by_one()))


@pytest.mark.slow
@on_each_back_end()
def test_one_graph_with_split_nodes_and_edges_gives_the_same(backend, split):
    found, _ = split(functools.partial(every_primitive, backend=backend), operands_of(0))
    assert_close(found, one_by_one()[0])


@pytest.mark.parametrize("split", ["explicit", "automatic"], indirect=True)
@pytest.mark.parametrize("backend", ["auto"])
def test_an_ensemble_that_shares_its_graph_stays_split(backend, split):
    edges, x, *_ = operands_of(0, ["relu_sum"])["relu_sum"]
    members = np.stack([x * scale for scale in range(N_MEMBER)])

    def member(x, edges):
        return with_gradients(lambda x: ops.relu_sum(edges, x, x, backend=backend), x)

    for given in (edges, edges.grouped()):
        found, program = split(jax.vmap(functools.partial(member, edges=given)), members)
        assert not exchanges(program)
        assert_close(found, stacked(jax.jit(member)(x, edges) for x in members))


@pytest.mark.parametrize(
    "backend", ["native", pytest.param("cuda", marks=pytest.mark.slow)], indirect=True
)
def test_on_one_device_mapped_axes_are_one_call_with_the_same_results(backend):
    """Of two mapped axes, the inner has a graph for each member, and the outer its own seed."""
    members = [operands_of(seed, ["attend"])["attend"] for seed in range(3)]
    seeds = np.arange(18, dtype=np.uint32).reshape(9, 2)

    def member(a, seed):
        return with_gradients(lambda a: ops.attend(a.replacing(seed=seed), backend), a)

    def calls(function, *arguments):
        program = jax.jit(function).lower(*arguments).compile().as_text()
        assert " while(" not in program
        return program.count('custom_call_target="glocal_')

    nested = jax.vmap(jax.vmap(member, (0, None)), (None, 0))
    assert calls(nested, stacked(members), seeds) == calls(member, members[0], seeds[0])
    each = jax.jit(member)
    expected = stacked(stacked(each(a, seed) for a in members) for seed in seeds)
    assert_close(jax.jit(nested)(stacked(members), seeds), expected, 1e-6)


def every_layer(graph, backend):
    """Give each layer's results and gradients, in training, with dropout where it has any."""
    results = {}
    for name in ONE_OF_EACH:
        listed = LAYERS[name]
        has_dropout = listed.name in ("GATConv", "GATv2Conv", "GlocalConv", "TransformerConv")
        layer = listed.make(**{"dropout": 0.3} if has_dropout else {})
        nn.use_backend(layer, backend)
        structure, weights, others = nnx.split(layer, nnx.Param, ...)

        def run(arrays, structure=structure, others=others):
            weights, features = arrays
            layer = nnx.merge(structure, weights, others, copy=True)
            return layer(graph._replace(nodes={**graph.nodes, "features": features})).nodes

        results[name] = with_gradients(run, (weights, graph.nodes["features"]))
    return results


GRAPHS = stacked(sample_graph(N_NODE, N_EDGE, seed) for seed in range(N_MEMBER))


@functools.cache
def layers_on_one_device():
    return jax.jit(jax.vmap(functools.partial(every_layer, backend="segment")))(GRAPHS)


@pytest.mark.slow
@on_each_back_end()
def test_a_mapped_axis_stays_split_in_every_layer(backend, split):
    found, program = split(jax.vmap(functools.partial(every_layer, backend=backend)), GRAPHS)
    assert not exchanges(program)
    assert_close(found, layers_on_one_device(), 1e-4)


@pytest.mark.parametrize("split", ["explicit", "explicit, not set", "automatic"], indirect=True)
@pytest.mark.parametrize("backend", ops.LSTM_BACKENDS, indirect=True)
def test_a_mapped_axis_stays_split_in_the_lstm(backend, split):
    layer = nn.BiLSTM(3, 4, backend=backend, rngs=nnx.Rngs(0))
    random = np.random.default_rng(0)
    x = random.normal(size=(N_MEMBER, 2, 5, 3)).astype(np.float32)
    lengths = random.integers(6, size=(N_MEMBER, 2))

    def member(x, lengths):
        return with_gradients(lambda x: layer(x, lengths), x)

    found, program = split(jax.vmap(member), x, lengths)
    assert not exchanges(program)
    assert_close(found, stacked(map(jax.jit(member), x, lengths)))


@pytest.mark.parametrize("spec", [jax.P(), jax.P("data")], ids=["whole", "split"])
def test_arrays_on_a_mesh_that_is_not_set_need_no_jit(spec):
    mesh = jax.make_mesh((jax.device_count(),), ("data",))
    x = np.arange(2.0 * jax.device_count(), dtype=np.float32)[:, None]
    edges = Edges(np.arange(len(x)), np.arange(len(x))[::-1], len(x))
    layer = nn.GCNConv(1, 2, rngs=nnx.Rngs(0))
    assert_close(layer(jax.device_put(x, jax.NamedSharding(mesh, spec)), edges), layer(x, edges))


def test_the_manual_s_example_gives_the_gradient_of_one_device():
    page = run_code(Path(__file__).parents[2] / "docs" / "several-devices.md")
    layer = nn.GATConv(5, 8, heads=2, rngs=nnx.Rngs(0))
    expected = page["gradient"](layer, page["x"], page["senders"], page["receivers"])
    assert_close(page["gradients"], expected)
