"""Checkpoints in object storage. The store is a stand-in in memory, and no network is used."""

from pathlib import Path

import fsspec
import pytest
from fsspec.implementations.memory import MemoryFileSystem

from glocal_jax import InputError
from glocal_jax.training import restore
from glocal_jax.training.checkpoints.places import Bucket, folder_at
from tests.training.line import Line, train

URL = "s3://bucket/run"


class StandIn(MemoryFileSystem):
    """It cannot rename, and it can lose its connection before any change."""

    protocol = "s3"
    store = {}  # noqa: RUF012
    changes_left = None

    @classmethod
    def _strip_protocol(cls, path):
        return super()._strip_protocol(path.removeprefix("s3://"))

    def _change(self):
        if StandIn.changes_left == 0:
            raise RuntimeError("the connection was lost")
        if StandIn.changes_left:
            StandIn.changes_left -= 1

    def _open(self, path, mode="rb", **options):
        if "w" in mode:
            self._change()
        return super()._open(path, mode, **options)

    def rm_file(self, path):
        self._change()
        super().rm_file(path)

    def mv(self, *_, **__):
        raise NotImplementedError


@pytest.fixture(autouse=True)
def objects(tmp_path, monkeypatch):
    monkeypatch.setenv("EPATH_USE_TF", "0")
    monkeypatch.chdir(tmp_path)
    fsspec.register_implementation("s3", StandIn, clobber=True)
    StandIn.store.clear()
    StandIn.changes_left = None
    yield StandIn.store
    assert not any(tmp_path.iterdir())


def folders(objects):
    return {name.split("/")[3][:12] for name in objects}


def test_a_run_resumes_from_a_bucket_to_the_same_weights(objects):
    train(checkpoints=URL, epochs=1)
    weights, history = train(checkpoints=Path(URL), epochs=2)
    assert (weights, history) == train(epochs=2)
    assert folders(objects) == {"epoch-000002"}
    assert restore(Line(), URL).weights() == weights
    with pytest.raises(InputError, match=f"{URL}/epoch-000002.*another learning_rate"):
        train(checkpoints=URL, config={"learning_rate": 1})


def test_a_save_that_is_cut_off_anywhere_leaves_a_whole_checkpoint(objects):
    arrays = {"x": Line().slope[...]}
    bucket = Bucket(URL)
    bucket.begin()
    bucket.save(1, {"epoch": 1}, arrays)
    before, n_file = dict(objects), len(objects) - 1
    found = []
    for changes in (1, n_file - 2, n_file + 1, n_file + 3):
        objects.clear()
        objects.update(before)
        StandIn.changes_left = changes
        with pytest.raises(OSError, match=f"{URL}: .*connection was lost"):
            bucket.save(2, {"epoch": 2}, arrays)
        found.append(Bucket(URL).latest().metadata["epoch"])
    assert found == [1, 1, 2, 2]
    StandIn.changes_left = None
    bucket.save(3, {}, arrays)
    assert folders(objects) == {"epoch-000003", f"owner-{bucket._token}"[:12]}


def test_a_later_run_takes_over_and_the_earlier_one_deletes_nothing(objects):
    later = []
    with pytest.raises(InputError, match="a later run has taken this folder over"):
        train(checkpoints=URL, report=lambda _: later.extend(train(checkpoints=URL)))
    assert folders(objects) == {"epoch-000002"}
    assert restore(Line(), URL).weights() == later[0]


def test_an_address_is_understood_or_refused():
    assert str(folder_at(Path("gs://bucket/run"))) == "gs://bucket/run"  # nothing is asked of it
    assert not isinstance(folder_at("C:/Users/José"), Bucket)
    for url, message in {"ftp://host/run": "mount the bucket", "s3://b/run*": "none of"}.items():
        with pytest.raises(InputError, match=message):
            folder_at(url)
    with pytest.raises(InputError, match="holds no checkpoint"):
        restore(Line(), URL)
