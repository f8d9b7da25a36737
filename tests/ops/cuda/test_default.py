"""On an NVIDIA GPU, "auto" takes the kernels if they pass their self-test, and else `flat`."""

import re
import shutil
import warnings

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import glocal_jax
from glocal_jax import graphs, ops
from glocal_jax.cli import main
from glocal_jax.nn import functional as F
from glocal_jax.ops import table
from glocal_jax.ops.backends.cuda import launching, nvrtc
from glocal_jax.ops.verify import cases, self_test
from tests.ops.cuda import emulation

SENDERS, RECEIVERS = np.int32([0, 1, 2, 2]), np.int32([1, 2, 0, 1])
EDGES = graphs.Edges(SENDERS, RECEIVERS, 3)
ADJACENCY = np.eye(3)[RECEIVERS].T @ np.eye(3)[SENDERS]
X = np.arange(24, dtype=np.float32).reshape(3, 8)

# A file, some of its text, what takes its place, and the case of the self-test that shows it.
FAULTS = {
    "a sum": ("aggregation.cu", "rows[u], WeightOf(weight, u))", "rows[u])", "aggregate"),
    "only a gradient": ("attention.cu", "- alpha * to[i].w", "", "attention 8 x 8"),
    "only in inference": ("attention.cu", "node, h.all)", "node, KEEP ? h.all : h.low)", "8 x 8"),
    "only in a whole warp": ("teams.cuh", "TEAM == 32 ? 0", "TEAM == 32 ? 1", "attention 8 x 16"),
    "only in a wide head": ("teams.cuh", "ROW + chunk * LANES)", "ROW)", "wide attention"),
    "only in bfloat16": ("teams.cuh", "(q.y << 16)", "(q.x << 16)", "bfloat16"),
    "only under vmap": ("common.cuh", "blockIdx.z * stride", "0", "vmap"),
    "only in a giant row": ("walks.cuh", "&& step < count)", "&& step < min(count, 256))", "mean"),
    "only in later turns": ("walks.cuh", "z.turns + turn) * teams", "z.turns) * teams", "mean"),
    "GATv2": ("gatv2.cu", "*= z.slope", "*= 1", "GATv2"),
    "relu_sum": ("aggregation.cu", "if (!(x <= 0)) ", "", "relu_sum"),
}


@pytest.fixture(autouse=True)
def gpu(builds, tmp_path, monkeypatch):
    if jax.default_backend() != "cpu":
        pytest.skip("there is a real accelerator")
    monkeypatch.setenv("GLOCAL_CACHE", str(tmp_path / "cache"))
    table._warn_once.cache_clear()
    with emulation.emulated_as_default(builds):
        yield


@pytest.fixture
def plant(tmp_path, monkeypatch):
    def plant(file, right, wrong):
        sources = shutil.copytree(launching.SOURCES, tmp_path / "sources")
        text = (sources / file).read_text(encoding="utf-8")
        assert right in text
        (sources / file).write_text(text.replace(right, wrong), encoding="utf-8")
        monkeypatch.setattr(launching, "SOURCES", sources)

    return plant


@pytest.fixture
def only_sums(monkeypatch):
    """Leave out the cases that a test has no use for, since they take seconds to compile."""
    monkeypatch.setattr(self_test, "CASES", self_test.CASES[-1:])


def info(capsys):
    assert main(["info"]) == 0
    return re.search(r"back end +(\w+)\n +because +(.*)", capsys.readouterr().out).groups()


def test_the_first_use_may_be_deep_inside_transformations(builds, only_sums, capsys):
    mesh = jax.make_mesh((2,), ("data",), (jax.sharding.AxisType.Auto,))

    def twice(x):
        return jax.lax.scan(lambda x, _: (F.aggregate(EDGES, x, "sum"), None), x, length=2)[0]

    sharded = jax.shard_map(
        jax.vmap(twice), mesh=mesh, in_specs=jax.P("data"), out_specs=jax.P("data")
    )
    gradient = jax.jit(jax.grad(lambda x: (sharded(x) * X[None]).sum()))
    with jax.set_mesh(mesh):
        program = gradient.lower(np.stack([X, X])).compile()
        before = emulation.launches(builds)
        found = program(np.stack([X, X]))
    np.testing.assert_allclose(found[1], ADJACENCY.T @ ADJACENCY.T @ X)
    assert emulation.launches(builds) > before
    assert info(capsys) == ("cuda", "its kernels passed their self-test on this GPU")


def test_with_a_wrong_kernel_auto_warns_once_and_a_named_back_end_raises(
    builds, plant, only_sums, capsys, monkeypatch
):
    plant(*FAULTS["a sum"][:3])
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        found = jax.jit(lambda x: F.aggregate(EDGES, x, "sum", jnp.full(4, 2.0)))(X)
        before = emulation.launches(builds)
        F.edge_dot(EDGES, X[:, None], X[:, None]).block_until_ready()
    np.testing.assert_allclose(found, 2 * ADJACENCY @ X)
    assert emulation.launches(builds) == before
    [warning] = caught
    assert re.search("takes flat.*self-test.*aggregate.*off by.*glocal check", str(warning.message))

    with pytest.raises(RuntimeError, match=r"cuda back end cannot run.*failed their self-test"):
        F.aggregate(EDGES, X, "sum", backend="cuda")
    with pytest.raises(glocal_jax.InputError, match="failed their self-test"):
        glocal_jax.load("papers", backend="cuda")
    taken, why = info(capsys)
    assert taken == "flat" and "failed their self-test" in why
    monkeypatch.setattr(cases, "CASES", [])
    assert main(["check"]) == 1
    assert re.search("FAILED +cuda +its kernels failed", capsys.readouterr().out)


@pytest.mark.slow
@pytest.mark.parametrize("fault", list(FAULTS)[1:])
def test_each_kind_of_wrong_kernel_is_caught(plant, fault, monkeypatch):
    *change, shown_by = FAULTS[fault]
    [case] = (case for case in self_test.CASES if shown_by in case.name)
    monkeypatch.setattr(self_test, "CASES", [case])
    plant(*change)
    assert f"failed their self-test on cpu ({case.name}" in self_test.device_fault()


@pytest.mark.slow
def test_it_runs_every_kernel_whatever_the_user_s_settings(monkeypatch):
    launched, launch = set(), launching.Kernel.launch

    def noted(kernel, *arguments, **options):
        launched.add(kernel.name)
        return launch(kernel, *arguments, **options)

    monkeypatch.setattr(launching.Kernel, "launch", noted)
    settings = {"jax_enable_x64": True, "jax_disable_jit": True, "jax_debug_nans": True}
    try:
        for name, value in settings.items():
            jax.config.update(name, value)
        assert self_test.device_fault() is None
    finally:
        for name, value in settings.items():
            jax.config.update(name, not value)
    sources = "".join(path.read_text(encoding="utf-8") for path in launching.SOURCES.iterdir())
    assert launched == set(re.findall(r"^KERNEL (\w+)", sources, re.MULTILINE))


@pytest.mark.parametrize(
    ("attribute", "stand_in", "message"),
    [
        ("unavailable", lambda: nvrtc._MISSING, "NVRTC.*was not found; install"),
        ("cubin", lambda *_: b"no such image", "cuModuleLoadData.*update the driver"),
    ],
)
def test_kernels_that_do_not_compile_or_load_give_flat(attribute, stand_in, message):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(nvrtc, attribute, stand_in)
        with pytest.warns(RuntimeWarning, match=f"takes flat.*{message}"):
            np.testing.assert_allclose(F.aggregate(EDGES, X, "sum"), ADJACENCY @ X)
        with pytest.raises(RuntimeError, match=message):
            ops.check_backend("cuda")
