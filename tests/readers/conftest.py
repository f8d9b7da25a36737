import pytest

from glocal_jax import InputError
from glocal_jax.readers.files import read_documents
from glocal_jax.readers.source import Reading


@pytest.fixture
def documents(tmp_path, monkeypatch):
    """Write a file, and give the documents and errors that are read from it."""
    monkeypatch.chdir(tmp_path)

    def documents(name, data, **how):
        (tmp_path / name).write_bytes(data if isinstance(data, bytes) else data.encode())
        return list(read_documents([name], Reading(**how)))

    return documents


@pytest.fixture
def read(documents):
    """Give only their texts and messages."""
    return lambda *file, **how: [
        str(d) if isinstance(d, InputError) else d.text for d in documents(*file, **how)
    ]
