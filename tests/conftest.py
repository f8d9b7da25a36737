import importlib.util
import os
from pathlib import Path

import jax
import pytest

from glocal_jax import ops
from tests.ops.cuda import emulation

jax.config.update("jax_num_cpu_devices", 4)
jax.config.update("jax_numpy_rank_promotion", "raise")
jax.config.update("jax_default_matmul_precision", "highest")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keep the command line, here and in subprocesses, out of the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GLOCAL_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def data():
    """The folder of real corpora. Tests that ask for it skip without GLOCAL_DATA."""
    if not os.environ.get("GLOCAL_DATA"):
        pytest.skip("GLOCAL_DATA is not set")
    return Path(os.environ["GLOCAL_DATA"]).resolve()


@pytest.fixture(scope="session")
def gensim():
    """Tests that train new word vectors ask for this, and skip on Python 3.14."""
    if importlib.util.find_spec("gensim") is None:
        pytest.skip("gensim is not installed")


@pytest.fixture(scope="module", autouse=True)
def _quick_compilation(request):
    """These tests spend their time compiling what barely runs, so LLVM need not optimise."""
    folders = ("nn", "ops", "graphs", "posts", "training", "storage")
    files = ("test_train", "test_backends", "test_reference", "test_docs", "test_runners")
    top_folder = request.path.relative_to(Path(__file__).parent).parts[0]
    quick = top_folder in folders or request.path.stem in files
    jax.config.update("jax_disable_most_optimizations", quick and jax.default_backend() == "cpu")


def _lacking(reason):
    """What a user's machine may lack, CI must have."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def extension():
    if reason := ops.BACKENDS["native"].not_installed():
        _lacking(reason)


@pytest.fixture(scope="session")
def builds(tmp_path_factory, extension):
    """The folder of the emulated GPU's libraries."""
    if reason := emulation.unavailable():
        _lacking(reason)
    return tmp_path_factory.mktemp("emulation")


@pytest.fixture
def emulated_gpu(builds):
    if jax.default_backend() != "cpu":
        pytest.skip("there is a real accelerator")
    with emulation.emulated(builds):
        yield


@pytest.fixture(params=ops.BACKENDS)
def backend(request):
    """Each back end in the table. With no accelerator, `cuda` runs under emulation."""
    row, platform = ops.ALL_BACKENDS.get(request.param), jax.default_backend()
    if row and row.platform == "cuda" and platform == "cpu":
        request.getfixturevalue("emulated_gpu")
    elif row and (reason := row.unavailable(platform)):
        (_lacking if platform == "cpu" else pytest.skip)(reason)
    return request.param
