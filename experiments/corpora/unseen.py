"""Small collections that no model is trained on, for judging how one travels."""

from pathlib import Path

from experiments.corpora.downloads import Remote, locate
from experiments.corpora.keyphrases import read_all
from experiments.corpora.readers import read_keyed
from glocal_jax.readers.documents import Document

_LIAAD = "https://github.com/LIAAD/KeywordExtractor-Datasets/raw"
_COMMIT = "8cd1e18ab750143e2075457ef5e0481754e3e966"
_SHA256 = {
    "fao30": "078599cfef32be5f6bcf887366fcd5531105edd1882ecda0a47315009ac159a6",
    "theses100": "c65aafcba919f57ecced60493a41c73f85b49aaf632253c451b007ba6ba9ef47",
    "wiki20": "4b200161443e60228908c524b89228ede6f2752e0d932aa740b7daf59b164352",
}
UNSEEN = {
    name: Remote(f"{_LIAAD}/{_COMMIT}/datasets/{name}.zip", sha256)
    for name, sha256 in _SHA256.items()
}
PORTUGUESE_NEWS = Remote(
    f"{_LIAAD}/{_COMMIT}/datasets/110-PT-BN-KP.zip",
    "fb07881662913ea3118b477bab0adb9f1b549c561a42b8fc85328da994813375",
)


def read_portuguese_news(data: str | Path | None = None) -> list[Document]:
    """Find or download 110 transcripts of broadcast news (Marujo, Viveiros and Neto 2011)."""
    return read_all("Portuguese news", locate("languages", (PORTUGUESE_NEWS,), data), read_keyed)


def read_unseen(name: str, data: str | Path | None = None) -> list[Document]:
    """Find or download a collection, and read it from its archive or an unpacked folder."""
    folder = locate("unseen", (UNSEEN[name],), data)
    path = folder / (name if (folder / name).is_dir() else UNSEEN[name].name)
    return read_all(name, path, read_keyed)
