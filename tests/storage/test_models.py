import errno
import logging
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pytest

from glocal_jax import InputError
from glocal_jax.storage import array_files, folders, models

ARRAYS = {
    "a.b": np.array([2**63 + 1], np.uint64),
    "c": np.arange(6000, dtype=np.float32),
    "d": np.zeros((0, 3)),
}


@pytest.fixture
def folder(tmp_path):
    models.save(tmp_path / "model", "toy", {"n": 1}, ARRAYS)
    return tmp_path / "model"


@pytest.mark.parametrize("join", [False, True])
def test_arrays_come_back_whole(tmp_path, join):
    given = ARRAYS | {
        "one byte": np.array(True),
        "half": np.arange(3).astype(jnp.bfloat16),
        "turned": np.arange(6).reshape(2, 3).T,
        "large": np.ones(5 << 20, np.uint8),
    }
    models.save(tmp_path / "model", "toy", {"n": 1}, given, join)
    metadata, arrays = models.load(tmp_path / "model", "toy")
    assert metadata == {"n": 1} and arrays.keys() == given.keys()
    for name, array in given.items():
        np.testing.assert_array_equal(arrays[name], array, strict=True)


def test_each_flipped_bit_of_a_header_is_damage(tmp_path):
    folder = tmp_path / "model"
    models.save(folder, "toy", {"rate": 1e-5, "third": 1 / 3, "name": "é"}, {"c": ARRAYS["c"]})
    path = folder / folders.HEADER
    whole = path.read_bytes()
    for bit in range(8 * len(whole)):
        flipped = bytearray(whole)
        flipped[bit // 8] ^= 1 << bit % 8
        path.write_bytes(flipped)
        with pytest.raises(InputError, match="damaged"):
            models.read_header(folder)
    path.write_bytes(whole.replace(b"\n", b"\r\n"))  # as Git may check it out on Windows
    assert models.read_header(folder)["metadata"]["rate"] == 1e-5


def test_saving_and_opening_leave_the_root_logger_alone(tmp_path, monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [])
    models.save(tmp_path / "model", "toy", {}, ARRAYS)
    models.load(tmp_path / "model", "toy")
    assert logging.root.handlers == []


def test_removing_a_model_spares_all_that_is_not_part_of_it(folder, tmp_path):
    (tmp_path / "link").symlink_to(folder)
    models.remove(tmp_path / "link")
    assert models.load(folder, "toy")[0] == {"n": 1}
    (folder / "notes.txt").touch()
    models.remove(folder)
    assert [path.name for path in folder.iterdir()] == ["notes.txt"]


@pytest.mark.parametrize("name", ["run[1]", "a\\b", "50% #2 {x}?*", "Übung", "\udce9"])
def test_any_character_may_be_in_the_path(name, folder, tmp_path, monkeypatch):
    monkeypatch.delattr(os, "symlink")  # Windows allows few users to make links
    monkeypatch.setattr(tempfile, "tempdir", tempfile.mkdtemp("José", dir=tmp_path.parent))
    models.save(tmp_path / name / name, "toy", {}, ARRAYS)
    moved = folder.rename(tmp_path / name / "moved")
    for path in (tmp_path / name / name, moved):
        np.testing.assert_array_equal(models.load(path, "toy")[1]["c"], ARRAYS["c"])
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_a_saved_folder_does_not_tell_where_it_was_saved(folder):
    files = [path for path in folder.rglob("*") if path.is_file()]
    assert not any(str(folder.parent).encode() in path.read_bytes() for path in files)


def test_a_folder_is_never_overwritten(folder):
    with pytest.raises(InputError, match="already exists"):
        models.save(folder, "toy", {"n": 2}, ARRAYS)
    assert models.load(folder, "toy")[0] == {"n": 1}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": models.FORMAT + 1}, "upgrade glocal_jax"),
        ({"format": "one"}, "damaged"),
        ({"kind": "other"}, "holds a 'other'"),
        ({"arrays": {"a.b": 7, "c": 7}}, "checksum of a.b"),
    ],
)
def test_a_wrong_header_is_explained(folder, change, message):
    folders.write_header(folder, models.read_header(folder) | change)
    with pytest.raises(InputError, match=message):
        models.load(folder, "toy")


def test_truncated_arrays_are_explained(folder):
    for path in (folder / "arrays").rglob("*"):
        if path.is_file() and not path.name.startswith("_"):
            path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(InputError, match=f"{folder}: damaged"):
        models.load(folder, "toy")


def test_ctrl_c_during_a_save_takes_effect_once_it_is_whole(tmp_path, monkeypatch, caplog):
    write = array_files.write

    def interrupted(*arguments):
        time.sleep(0.05)  # until the main thread waits
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        write(*arguments)

    monkeypatch.setattr(array_files, "write", interrupted)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            models.save(tmp_path / "model", "toy", {"n": 1}, ARRAYS)
    finally:
        signal.signal(signal.SIGINT, handler)
    assert models.load(tmp_path / "model", "toy")[0] == {"n": 1}
    assert not [record for record in caplog.records if record.exc_info]


@pytest.mark.parametrize("path", ["gs://bucket/model", Path("s3://bucket/model")])
def test_a_model_takes_no_url(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=r"://bucket/model: .*mount the bucket"):
        models.save(path, "toy", {}, ARRAYS)
    with pytest.raises(InputError, match="mount the bucket"):
        models.load(path, "toy")
    assert not any(tmp_path.iterdir())


FAIL_FIVE_TIMES = """
import gc, logging, resource, sys, time
from pathlib import Path
import numpy as np
from glocal_jax import InputError
from glocal_jax.storage import models as storage

folder = Path(sys.argv[1])
arrays = dict(zip(map(str, range(40)), np.random.default_rng(0).random((40, 20_000))))
sys.unraisablehook = lambda stray: print("stray:", stray.exc_value)
{prepare}
for _ in range(5):
    try:
        {call}
    except (InputError, OSError) as error:
        print(error)
time.sleep(0.2)  # for whatever was left under way
gc.collect()
"""


def run_alone(folder, **parts):
    command = [sys.executable, "-c", FAIL_FIVE_TIMES.format(**parts), folder]
    return subprocess.run(command, capture_output=True, text=True, check=True)


@pytest.mark.slow
def test_a_failed_read_gives_one_error(tmp_path):
    prepare = "storage.save(folder, 'toy', {}, arrays); (folder / 'arrays/manifest.ocdbt').unlink()"
    done = run_alone(tmp_path, prepare=prepare, call="storage.load(folder, 'toy')")
    errors = done.stdout.splitlines()
    assert [error.startswith(f"{tmp_path}: damaged") for error in errors] == [True] * 5
    assert "Traceback" not in done.stderr
    assert "WARNING:absl" not in done.stderr


@pytest.mark.slow
def test_a_failed_write_gives_one_error_and_leaves_nothing(tmp_path):
    folder = tmp_path / "model"
    done = run_alone(
        folder,
        prepare="logging.basicConfig(); resource.setrlimit(resource.RLIMIT_FSIZE, (50_000,) * 2)",
        call="storage.save(folder, 'toy', {}, arrays)",
    )
    expected = OSError(errno.EFBIG, os.strerror(errno.EFBIG), str(folder))
    assert done.stdout.splitlines() == [str(expected)] * 5
    assert not done.stderr
    assert not any(tmp_path.iterdir())
