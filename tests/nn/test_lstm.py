import functools
import warnings

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx

from glocal_jax.nn import BiLSTM, WordAttention
from glocal_jax.ops import extension
from tests.oracles import assert_close

X = np.random.default_rng(0).normal(size=(3, 7, 4)).astype(np.float32)


@pytest.fixture(params=["auto", "scan"])
def make(request):
    return functools.partial(make_layer, request.param)


def make_layer(backend="auto"):
    layer = BiLSTM(4, 5, backend=backend, rngs=nnx.Rngs(0))
    layer.forward.bias[...] += 0.3
    return layer


@nnx.jit
def run(layer, x, lengths):
    gradients = nnx.grad(lambda layer, x: jnp.sin(layer(x, lengths)).sum(), argnums=(0, 1))(
        layer, x
    )
    return layer(x, lengths), *gradients


def test_it_matches_pytorch_on_a_ragged_batch(make):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch = pytest.importorskip("torch")
    layer, lengths = make(), [4, 7, 1]
    theirs = torch.nn.LSTM(4, 5, batch_first=True, bidirectional=True)
    names = {
        (direction, ours): f"{name}_l0{suffix}"
        for direction, suffix in (("forward", ""), ("backward", "_reverse"))
        for ours, name in (
            ("kernel", "weight_ih"),
            ("recurrent_kernel", "weight_hh"),
            ("bias", "bias_ih"),
        )
    }
    state = {name: torch.zeros_like(value) for name, value in theirs.state_dict().items()}
    for (direction, ours), name in names.items():
        state[name] = torch.tensor(np.array(getattr(getattr(layer, direction), ours)[...]).T)
    theirs.load_state_dict(state)
    x, rnn = torch.tensor(X, requires_grad=True), torch.nn.utils.rnn
    packed = rnn.pack_padded_sequence(x, lengths, batch_first=True, enforce_sorted=False)
    expected = rnn.pad_packed_sequence(theirs(packed)[0], batch_first=True)[0]
    expected.sin().sum().backward()

    out, d_layer, d_x = run(layer, X, np.array(lengths))
    assert_close((out, d_x), (expected.detach().numpy(), x.grad.numpy()))
    for (direction, ours), name in names.items():
        assert_close(d_layer[direction][ours][...], getattr(theirs, name).grad.numpy().T)


def test_padding_changes_nothing_even_if_it_is_nan(make):
    short, long = (
        run(
            make(),
            np.pad(X[:1, :3], ((0, 0), (0, n - 3), (0, 0)), constant_values=np.nan),
            np.array([3]),
        )
        for n in (4, 64)
    )
    assert_close((long[0][:, :4], long[1]), short[:2])
    assert not long[0][:, 3:].any()


def test_sequences_packed_in_one_row_do_not_hear_each_other(make):
    lengths = np.array([4, 7, 1])
    real = np.arange(8)[None] < lengths[:, None]
    kept = np.arange(8)[None] <= lengths[:, None]  # each sequence, and one place after it

    def packed(layer, x):
        row = jnp.pad(x, ((0, 0), (0, 1), (0, 0)))[kept][None]
        return jnp.sin(layer.recur(layer.project(row), real[kept][None])).sum()

    gradients = nnx.jit(nnx.grad(packed, argnums=(0, 1)))(make(), X)
    assert_close(gradients, run(make(), X, lengths)[1:])


@pytest.mark.parametrize("kind", [functools.partial(BiLSTM, backend="scan"), WordAttention])
def test_kernel_init_and_precision_reach_every_kernel_and_product(kind):
    layer = kind(4, 5, kernel_init=nnx.initializers.ones, precision="high", rngs=nnx.Rngs(0))
    graphdef, state = nnx.split(layer)
    assert all((np.asarray(p) == 1).all() for p in jax.tree.leaves(state) if p.ndim == 2)

    def loss(state):
        return jax.tree.leaves(nnx.merge(graphdef, state)(X, np.array([4, 7, 1])))[0].sum()

    text = jax.jit(jax.grad(loss)).lower(state).as_text()
    assert text.count("dot_general") == text.count("precision = [HIGH, HIGH]") > 0


def test_the_scan_as_it_is_arranged_for_a_gpu_gives_the_same(monkeypatch):
    x, lengths = X[:2, :5], np.array([5, 2])  # a shape of its own, so that it is traced here
    expected = run(make_layer(), x, lengths)
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    assert_close(run(make_layer("scan"), x, lengths), expected)


def test_lengths_of_zero_and_one(make):
    out, *gradients = run(make(), X, np.array([0, 1, 7]))
    assert not out[0].any()
    assert_close(out[1:2, :1], make()(X[1:2, :1], [1]))
    assert all(np.isfinite(g).all() for g in jax.tree.leaves(gradients))


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
def test_it_lowers_for_accelerators_as_loops(platform):
    graphdef, state = nnx.split(make_layer())
    step = jax.jit(jax.grad(lambda state: nnx.merge(graphdef, state)(X, [1, 2, 7]).sum()))
    text = step.trace(state).lower(lowering_platforms=(platform,)).as_text()
    assert text.count("stablehlo.while") == 2
    assert "@glocal_" not in text


@pytest.mark.parametrize("shape", [(0, 7, 4), (3, 0, 4)])
def test_an_empty_batch(shape):
    out, d_layer, _ = run(make_layer(), np.ones(shape, np.float32), np.zeros(shape[0], int))
    assert out.shape == (*shape[:2], 10)
    assert not any(g.any() for g in jax.tree.leaves(d_layer))


@pytest.mark.slow
def test_vmap_gives_each_batch_its_own_gradient(make):
    layer, lengths = make(), np.array([[4, 7, 1], [0, 2, 3]])
    gradient = jax.grad(lambda x, lengths: jnp.sin(layer(x, lengths)).sum())
    each = [run(layer, x, n)[2] for x, n in zip((X, -X), lengths, strict=True)]
    assert_close(jax.jit(jax.vmap(gradient))(np.stack([X, -X]), lengths), np.stack(each))


@pytest.mark.slow
@pytest.mark.parametrize("kind", [BiLSTM, WordAttention])
@pytest.mark.parametrize(
    ("axis_type", "axis"), [("Explicit", 0), ("Explicit", 1), ("Explicit", 2), ("Auto", 1)]
)
def test_under_vmap_on_a_mesh_the_gradient_is_one_device_s(kind, axis_type, axis):
    graphdef, state = nnx.split(kind(4, 3, rngs=nnx.Rngs(0)))
    x, lengths = np.stack([X[:2, :6], -X[1:, :6]]), np.array([[4, 6], [0, 2]])

    def total(state, x, lengths):
        outputs = jax.vmap(nnx.merge(graphdef, state))(x, lengths)
        return jnp.sin(jax.tree.leaves(outputs)[-1]).sum()

    step, state = jax.jit(jax.value_and_grad(total, (0, 1))), jax.device_get(state)
    expected = jax.device_get(step(state, x, lengths))
    types, spec = (getattr(jax.sharding.AxisType, axis_type),), (*[None] * axis, "data")
    with jax.set_mesh(jax.sharding.Mesh(jax.devices("cpu")[:2], ("data",), axis_types=types)):
        sharded = jax.device_put((x, lengths), (jax.P(*spec), jax.P(*spec[:2])))
        assert_close(step(state, *sharded), expected)


def test_bfloat16_weights_take_the_scan():
    graphdef, state = nnx.split(make_layer())
    layer = nnx.merge(graphdef, jax.tree.map(lambda p: p.astype(jnp.bfloat16), state))
    out = layer(X, [4, 7, 1])
    assert out.dtype == jnp.bfloat16
    assert_close(out, make_layer()(X, [4, 7, 1]), 0.05)


@pytest.mark.slow
def test_second_derivatives_work_on_the_scan_and_the_kernel_says_to_use_it():
    def slope(backend):
        layer = make_layer(backend)
        return jax.grad(lambda scale: layer(X * scale, [4, 7, 1]).sum())

    scanned = slope("scan")
    assert_close(jax.grad(scanned)(1.0), (scanned(1.01) - scanned(0.99)) / 0.02, 0.01)
    if not extension.unavailable():
        with pytest.raises(NotImplementedError, match='backend="scan"'):
            jax.grad(slope("auto"))(1.0)


def test_attention_is_equations_3_to_5():
    layer = WordAttention(4, 6, rngs=nnx.Rngs(0))
    raw, weights = layer(X, np.array([0, 3, 7]))
    scores = np.tanh(X[1, :3] @ layer.hidden.kernel[...]) @ layer.score.kernel[...][:, 0]
    assert_close(raw[1], np.pad(1 / (1 + np.exp(-scores)), (0, 4)))
    assert_close(weights.sum(axis=1), np.array([0, 1, 1]))
