"""Checkpoints in object storage: the real s3fs, over objects in memory.

It never opens a session, so there is no network and no look-up of credentials.
"""

import sys
from pathlib import Path

import fsspec
import pytest

from glocal_jax import InputError
from glocal_jax.training import restore
from glocal_jax.training.checkpoints.places import Bucket, folder_at
from tests.training.line import Line, train

s3fs = pytest.importorskip("s3fs")
URL = "s3://bucket/run"


class Body:
    def __init__(self, content):
        self._content = content

    async def read(self):
        return self._content

    def close(self):
        pass


class InMemory(s3fs.S3FileSystem):
    """Answers S3's requests from a dict. It can lose its connection before any change."""

    objects = {}  # noqa: RUF012
    changes_left = None

    async def set_session(self, *_, **__):
        pass

    async def get_s3(self, *_, **__):
        raise AssertionError("a request would have left this process")

    async def _call_s3(self, method, *_, **request):
        objects, key = InMemory.objects, request.get("Key")
        if method == "list_objects_v2":
            return self._listing(request.get("Prefix", ""), request.get("Delimiter"))
        if method in ("head_object", "get_object"):
            if key not in objects:
                raise FileNotFoundError(key)
            return {"ContentLength": len(objects[key]), "Body": Body(objects[key]), "ETag": "0"}
        if InMemory.changes_left == 0:
            raise RuntimeError("the connection was lost")
        if InMemory.changes_left:
            InMemory.changes_left -= 1
        if method == "put_object":
            objects[key] = bytes(request["Body"])
            return {}
        assert method == "delete_objects"
        for entry in request["Delete"]["Objects"]:
            objects.pop(entry["Key"], None)
        return {"Deleted": request["Delete"]["Objects"]}

    def _listing(self, prefix, delimiter):
        rests = sorted(key.removeprefix(prefix) for key in self.objects if key.startswith(prefix))
        below = {rest for rest in rests if delimiter and delimiter in rest}
        files = [prefix + rest for rest in rests if rest not in below]
        folders = sorted({prefix + rest.partition("/")[0] + "/" for rest in below})
        return {
            "KeyCount": len(files) + len(folders),
            "Contents": [{"Key": key, "Size": len(self.objects[key])} for key in files],
            "CommonPrefixes": [{"Prefix": folder} for folder in folders],
        }


@pytest.fixture(autouse=True)
def objects(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fsspec.register_implementation("s3", InMemory, clobber=True)
    InMemory.clear_instance_cache()
    InMemory.objects.clear()
    InMemory.changes_left = None
    yield InMemory.objects
    assert not any(tmp_path.iterdir())


def folders(objects):
    return {name.split("/")[1][:12] for name in objects}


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
    for changes in (1, 3, n_file + 1, n_file + 2):
        objects.clear()
        objects.update(before)
        InMemory.changes_left = changes
        with pytest.raises(OSError, match=f"{URL}: .*connection was lost"):
            bucket.save(2, {"epoch": 2}, arrays)
        found.append(Bucket(URL).latest().metadata["epoch"])
    assert found == [1, 1, 2, 2]
    InMemory.changes_left = None
    bucket.save(3, {}, arrays)
    assert folders(objects) == {"epoch-000003", f"owner-{bucket._token}"[:12]}


def test_a_later_run_takes_over_and_the_earlier_one_deletes_nothing(objects):
    later = []
    with pytest.raises(InputError, match="a later run has taken this folder over"):
        train(checkpoints=URL, report=lambda _: later.extend(train(checkpoints=URL)))
    assert folders(objects) == {"epoch-000002"}
    assert restore(Line(), URL).weights() == later[0]


def uploaded(objects, epochs):
    """Give the objects of a run that another machine makes, and leave the bucket empty."""
    train(checkpoints=URL, epochs=epochs)
    made = dict(objects)
    objects.clear()
    return made


def test_a_checkpoint_is_found_though_it_was_half_uploaded_at_the_last_look(objects):
    whole = uploaded(objects, 2)
    objects.update({key: value for key, value in whole.items() if "files.json" not in key})
    with pytest.raises(InputError, match="holds no checkpoint"):
        restore(Line(), URL)
    objects.update(whole)
    ran = []
    train(checkpoints=URL, epochs=3, report=lambda history: ran.append(len(history)))
    assert ran == [3]


def test_a_checkpoint_that_arrives_late_is_never_deleted(objects):
    whole, bucket = uploaded(objects, 3), Bucket(URL)
    assert bucket.latest() is None
    objects.update(whole)
    with pytest.raises(InputError, match="another run has just saved there"):
        bucket.begin()
    bucket.save(1, {}, {"x": Line().slope[...]})
    assert objects.items() >= whole.items()


def test_other_objects_are_left_alone(objects):
    others = {"run/epoch-000001/glocal.json": b"{}", "run/owner-" + "x" * 32: b"", "run2/a": b""}
    objects.update(others)
    train(checkpoints=URL)
    assert objects.items() >= others.items()


def test_tensorflow_is_not_asked_to_reach_the_bucket(monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorflow", object())  # any use of it fails
    monkeypatch.setenv("EPATH_USE_TF", "1")
    monkeypatch.setattr("glocal_jax.storage.models.save", lambda folder, *_, **__: folder.mkdir())
    bucket = Bucket(URL)
    bucket.begin()
    bucket.save(1, {}, {})
    assert "epoch-000001" in folders(InMemory.objects)


def test_an_address_is_understood_or_refused():
    assert str(folder_at(Path("gs://bucket/run"))) == "gs://bucket/run"  # nothing is asked of it
    assert not isinstance(folder_at("C:/Users/José"), Bucket)
    for url, message in {"ftp://host/run": "mount the bucket", "s3://b/run*": "none of"}.items():
        with pytest.raises(InputError, match=message):
            folder_at(url)
    with pytest.raises(InputError, match="holds no checkpoint"):
        restore(Line(), URL)
