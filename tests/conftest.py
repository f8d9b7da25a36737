import csv
import os
from pathlib import Path

import jax
import pytest

jax.config.update("jax_num_cpu_devices", 2)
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


@pytest.fixture(params=["segment", "native", "gather"])
def backend(request):
    from glocal_jax.ops.ffi import extension

    if request.param == "native":
        if jax.default_backend() != "cpu":
            pytest.skip("the native kernel runs on CPU only")
        if reason := extension.unavailable():
            (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    return request.param


@pytest.fixture(autouse=True)
def _restore_csv_field_limit():
    """Reading a table raises this limit for the whole process."""
    limit = csv.field_size_limit()
    yield
    csv.field_size_limit(limit)
