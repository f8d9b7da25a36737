"""Damaged caches are made again, and a full disk is one line."""

import errno
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from glocal_jax.papers.cache import CachedCorpus
from glocal_jax.papers.config import Config
from glocal_jax.readers.documents import Document

ROOT = Path(__file__).parents[2]


def test_damaged_compiled_code_is_replaced_in_silence(tmp_path):
    script = """if True:
        import jax
        from glocal_jax.cli import info, main, startup
        def run(_):
            startup.cache_compilations()
            jax.clear_caches()
            print(jax.jit(lambda x: x + 1)(1))
        info.run = run
        main(["info"])
        [entry] = (startup.cache_folder() / "compiled").glob("*-cache")
        entry.write_bytes(entry.read_bytes()[:20])
        main(["info"])
        print(entry.stat().st_size > 20)
    """
    command = [sys.executable, "-W", "error", "-c", script]
    environment = os.environ | {"GLOCAL_CACHE": str(tmp_path)}
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert (done.stdout.split(), done.stderr) == (["2", "2", "True"], "")


def analysed(folder):
    return CachedCorpus([Document(1, "Marsh erosion follows wave energy.")], Config(), folder)[0]


@pytest.mark.parametrize("damage", [lambda b: b[:-40], lambda b: b[:200] + b"?" * 9 + b[209:]])
def test_a_damaged_analysis_is_made_again(tmp_path, damage):
    keys = analysed(tmp_path).analysis.keys
    [path] = tmp_path.iterdir()
    path.write_bytes(damage(path.read_bytes()))
    np.testing.assert_array_equal(analysed(tmp_path).analysis.keys, keys)


def test_a_full_disk_names_the_folder_and_leaves_nothing(tmp_path, monkeypatch):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(np, "savez", full)
    with pytest.raises(OSError, match="No space") as raised:
        analysed(tmp_path)
    assert (raised.value.filename, list(tmp_path.iterdir())) == (str(tmp_path), [])
