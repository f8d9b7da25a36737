"""Files and folders that are whole or absent."""

import errno
import signal
import subprocess
import sys

import filelock
import pytest

from glocal_jax.storage import folders

KILLED_SAVE = """
import os, signal, sys
from glocal_jax.storage import folders
with folders.new_folder(sys.argv[1]) as draft:
    (draft / "half").touch()
    os.kill(os.getpid(), signal.SIGKILL)
"""


def names(folder):
    return {path.name for path in folder.iterdir()}


def save(folder):
    with folders.new_folder(folder) as draft:
        (draft / "whole").touch()


def test_the_next_save_removes_a_killed_one_s_draft_and_nothing_else(tmp_path):
    folder = tmp_path / "set[1]"
    killed = subprocess.run([sys.executable, "-c", KILLED_SAVE, folder])
    assert killed.returncode == -signal.SIGKILL
    assert len(names(tmp_path)) == 1
    (tmp_path / ".set[1].backup01" / "draft").mkdir(parents=True)
    save(folder)
    assert names(tmp_path) == {"set[1]", ".set[1].backup01"}
    assert names(folder) == {"whole"}


def test_a_live_save_s_draft_is_left_alone(tmp_path):
    with folders.new_folder(tmp_path / "set") as draft:
        (draft / "first").touch()
        with pytest.raises(KeyboardInterrupt), folders.new_folder(tmp_path / "set"):
            raise KeyboardInterrupt
    assert names(tmp_path) == {"set"}
    assert names(tmp_path / "set") == {"first"}


def test_where_files_cannot_be_locked_a_save_works_and_removes_no_draft(tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(filelock.FileLock, "acquire", refuse)
    (tmp_path / ".set.glocal-abcd1234" / "draft").mkdir(parents=True)
    save(tmp_path / "set")
    assert names(tmp_path) == {"set", ".set.glocal-abcd1234"}


def test_an_error_about_another_file_keeps_that_file_s_name(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"source\.csv"), folders.new_folder(tmp_path / "a"):
        (tmp_path / "source.csv").read_text()


def test_a_failed_write_keeps_the_earlier_file(tmp_path):
    path = tmp_path / "results.json"
    folders.write_text_whole(path, "café")
    with pytest.raises(OSError, match="No space") as raised, folders.written_whole(path) as file:
        file.write(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert raised.value.filename == str(tmp_path)
    assert path.read_text(encoding="utf-8") == "café"
    assert names(tmp_path) == {"results.json"}
