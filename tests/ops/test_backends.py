import os
import re
import shutil
import subprocess
from pathlib import Path
from typing import get_args

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx

import glocal_jax.ops
from glocal_jax import ops
from glocal_jax.nn import BiLSTM, GATv2Conv, GCNConv, GlocalConv, dropout, use_backend
from glocal_jax.ops import extension
from glocal_jax.ops.verify import cases
from glocal_jax.ops.verify.checking import faults
from tests.oracles import assert_close, dense_glocal, random_graph

needs_kernel = pytest.mark.skipif(bool(extension.unavailable()), reason="no native kernel")


@pytest.fixture
def retraced():
    """The choice of kernel is made when a function is traced."""
    jax.clear_caches()
    yield
    jax.clear_caches()


def test_without_the_kernel_auto_falls_back_and_native_says_why(monkeypatch, retraced):
    monkeypatch.setattr(extension, "load", lambda: "no compiler was found")
    with pytest.raises(RuntimeError, match="no compiler was found"):
        GlocalConv(5, 4, backend="native", rngs=nnx.Rngs(0))
    with pytest.raises(RuntimeError, match="no compiler was found"):
        BiLSTM(5, 4, backend="native", rngs=nnx.Rngs(0))
    assert BiLSTM(5, 4, rngs=nnx.Rngs(0))(np.ones((1, 2, 5)), [2]).all()
    layer = GlocalConv(5, 4, rngs=nnx.Rngs(0))
    expected = dense_glocal(nnx.to_pure_dict(nnx.state(layer)), random_graph())
    assert_close(layer(random_graph()).nodes["features"], expected)


@needs_kernel
def test_auto_calls_the_kernel_on_cpu_and_native_refuses_other_platforms():
    def lowered(backend, platform):
        layer = GlocalConv(5, 4, backend=backend, rngs=nnx.Rngs(0))
        return jax.jit(layer).trace(random_graph()).lower(lowering_platforms=(platform,)).as_text()

    assert "@glocal_attend" in lowered("auto", "cpu")
    with pytest.raises(RuntimeError, match="CPU only, not on cuda"):
        lowered("native", "cuda")


@pytest.mark.slow
@needs_kernel
@pytest.mark.parametrize("instruction_set", extension.INSTRUCTION_SETS[:2])
def test_the_lesser_instruction_sets_agree(monkeypatch, retraced, instruction_set):
    monkeypatch.setenv("GLOCAL_KERNEL", instruction_set)

    def run(backend):
        layer = GlocalConv(5, 16, 11, dropout=0.3, backend=backend, rngs=nnx.Rngs(0))
        # With seed 0, one input of the LeakyReLU is within rounding of 0, and may fall either side.
        second = GATv2Conv(176, 16, 3, edge_features=2, backend=backend, rngs=nnx.Rngs(1))
        graph = random_graph(40, 3000)._replace(edges=np.sin(np.arange(6000.0)).reshape(-1, 2))

        def loss(layers):
            return jnp.sum(layers[1](layers[0](graph)).nodes["features"] ** 2)

        return nnx.jit(nnx.value_and_grad(loss))(nnx.List([layer, second]))

    with jax.default_device(jax.devices("cpu")[0]):
        assert_close(run("native"), run("segment"))
        for case in cases.CASES:
            if case.name.startswith(("sum", "edge_dot", "relu_sum", "rows")):
                assert list(faults(case, "native", jax.devices("cpu")[0])) == []


@needs_kernel
@pytest.mark.parametrize("instruction_set", extension.INSTRUCTION_SETS)
@pytest.mark.parametrize(
    ("batch", "hidden"), [(131, 13), pytest.param(15, 310, marks=pytest.mark.slow)]
)
def test_the_lstm_kernel_agrees_with_the_scan(
    monkeypatch, retraced, instruction_set, batch, hidden
):
    monkeypatch.setenv("GLOCAL_KERNEL", instruction_set)
    random = np.random.default_rng(0)
    x = random.normal(size=(batch, 6, 3)) * random.choice([1e-3, 1, 100], (batch, 1, 1))
    lengths = random.integers(-1, 9, batch)

    def run(backend):
        layer = BiLSTM(3, hidden, backend=backend, rngs=nnx.Rngs(0))
        return layer(x, lengths), nnx.grad(lambda m: jnp.sin(m(x, lengths)).sum())(layer)

    with jax.default_device(jax.devices("cpu")[0]):
        assert_close(run("native"), run("scan"), 1e-4)


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("g++"), reason="no g++")
def test_the_kernel_is_clean_under_address_sanitizer(tmp_path):
    kernel, program = Path(glocal_jax.ops.__file__).parent, tmp_path / "sanitized"
    flags = ["-std=c++17", "-O1", "-Wno-psabi", "-pthread", "-fsanitize=address"]
    (tmp_path / "empty.cc").write_text("int main() {}")
    if subprocess.run(["g++", *flags, tmp_path / "empty.cc", "-o", program]).returncode:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("g++ has no AddressSanitizer")
    source = Path(__file__).with_name("sanitized.cc")
    subprocess.run(["g++", *flags, f"-I{kernel}", source, "-o", program], check=True)
    done = subprocess.run([program], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "300 graphs, 60 LSTMs\n"), done.stderr


def test_the_docs_list_the_table():
    page = (Path(__file__).parents[2] / "docs" / "layers.md").read_text(encoding="utf-8")
    for name, row in ops.BACKENDS.items():
        assert re.search(rf'`"{name}"` .*{re.escape(row.summary)}', page), name
    for name in ops.LSTM_BACKENDS:
        assert f'"{name}"' in BiLSTM.__doc__


def test_the_static_type_names_the_table():
    assert get_args(ops.Backend) == ("auto", *ops.BACKENDS)


def test_a_built_model_takes_another_back_end():
    model = nnx.List([GCNConv(2, 2, rngs=nnx.Rngs(0)), BiLSTM(2, 2, rngs=nnx.Rngs(0))])
    for name, expected in [("gather", ["gather", "scan"]), ("auto", ["auto", "auto"])]:
        use_backend(model, name)
        assert [layer.backend for layer in model] == expected
    with pytest.raises(ValueError, match="flat"):
        use_backend(model, "triton")


@pytest.mark.slow
def test_the_forms_that_a_tpu_takes_give_the_same_values(monkeypatch, retraced):
    def as_on_tpu(*operands, default, **others):
        return others.get("tpu", default)(*operands)

    monkeypatch.setattr(jax.lax, "platform_dependent", as_on_tpu)
    for case in cases.CASES:
        if case.name.endswith(
            ("8 x 8, edge terms, weights", "3 x 5, edge features", "3 x 11, head weights")
        ):
            assert list(faults(case, "flat", jax.local_devices()[0])) == []


def test_dropout_masks_are_unbiased_and_independent():
    masks = np.stack([dropout(jnp.ones((500, 400)), 0.3, jax.random.key(i)) > 0 for i in range(2)])
    assert masks.mean() == pytest.approx(0.7, abs=0.003)
    for a, b in [masks, (masks[0, 1:], masks[0, :-1]), (masks[0, :, 1:], masks[0, :, :-1])]:
        assert abs(np.corrcoef(a.ravel(), b.ravel())[0, 1]) < 0.01


def test_dropout_passes_gradients_where_it_passes_values():
    out, pull = jax.vjp(lambda x: dropout(x, 0.5, jax.random.key(0)), jnp.ones(100))
    np.testing.assert_array_equal(pull(jnp.ones(100))[0], out)
    assert set(out.tolist()) == {0, 2}
