import functools
import gzip
import hashlib
import http.server
import threading

import pytest

from experiments.corpora.downloads import Remote, locate
from glocal_jax import InputError

CORPUS = gzip.compress(b"corpus")
SHA256 = hashlib.sha256(CORPUS).hexdigest()


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.delenv("GLOCAL_DATA", raising=False)
    monkeypatch.setenv("GLOCAL_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (tmp_path / "toy.gz").write_bytes(CORPUS)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        server.url = f"http://127.0.0.1:{server.server_port}/toy.gz"
        yield server
        server.shutdown()


def stop(server):
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize("sha256", [SHA256, None], ids=["checked", "unchecked"])
def test_a_download_shows_progress_and_is_cached(server, sha256, capsys, monkeypatch):
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    folder = locate("toy", (Remote(server.url, sha256),))
    assert "100%" in capsys.readouterr().err
    stop(server)
    assert locate("toy", (Remote(server.url, sha256),)) == folder
    assert (folder / "toy.gz").read_bytes() == CORPUS


@pytest.mark.parametrize("sha256", [SHA256, None], ids=["checked", "unchecked"])
def test_a_download_that_was_cut_short_is_fetched_again(server, sha256):
    file = locate("toy", (Remote(server.url, sha256),)) / "toy.gz"
    file.write_bytes(CORPUS[:-5])
    locate("toy", (Remote(server.url, sha256),))
    assert file.read_bytes() == CORPUS


def test_a_wrong_checksum_leaves_nothing_behind(server, tmp_path):
    with pytest.raises(InputError, match="checksum differs"):
        locate("toy", (Remote(server.url, "0" * 64),))
    assert not any(path.is_file() for path in (tmp_path / "cache").rglob("*"))


def test_offline_the_error_says_what_to_fetch_and_where_to_put_it(server, tmp_path):
    stop(server)
    with pytest.raises(InputError, match=f"Fetch {server.url} and put it in {tmp_path}/toy"):
        locate("toy", (Remote(server.url),), tmp_path)
    (tmp_path / "toy").mkdir()
    (tmp_path / "toy.gz").rename(tmp_path / "toy" / "toy.gz")
    assert locate("toy", (Remote(server.url),), tmp_path) == tmp_path / "toy"
