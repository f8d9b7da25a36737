"""The Cora and Citeseer citation graphs, with the splits of Yang et al. (2016)."""

import hashlib
import io
import pickle
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from jraph import GraphsTuple

from experiments.corpora.downloads import Remote, locate
from glocal_jax.errors import InputError
from glocal_jax.graphs import from_scipy
from glocal_jax.readers.archives import read_files

_URL = "https://github.com/kimiyoung/planetoid/raw/master/data"
_N_VALIDATION = 500
_SHA256 = {
    "citeseer.allx": "2ac30345d95c9ec933a817ee0bdd6a5f077f8c184a20e696910192d534414668",
    "citeseer.ally": "f704b2d986dde6c2669934de1f3ae5696a6cf9455c0f6b2646a2d135ea0a1c95",
    "citeseer.graph": "d79a4ef9d3e7169aee8946145f6b7306e35bc79bffad26346cfb94e10e9912a7",
    "citeseer.test.index": "2af990671580b6b2df5d158d1038f8292e30c9cd821b5453f399659b25b723d4",
    "citeseer.tx": "539a8906a2da97628d212f2fdd668c109a8b3f0d36574b59e5d3fd5b5303da21",
    "citeseer.ty": "55e5bd1ba1e733a04598753ad1a8d57957f4b8f89e74519f41f4f4938767e4ce",
    "citeseer.y": "8ba87e515d8e3ee3cf52f6d2c5b86aa73f11ecad825a808455209ec26cd54924",
    "cora.allx": "9419ba2f26f5c35243db64aba110e0f35a04851609e0dc5433450676ca6b8543",
    "cora.ally": "2b998f5cc7fedc86e7f97ca2498f47a1ffc1462c29e2d578b23bf3f62b6e7d71",
    "cora.graph": "58f13302f39dde8852dad6fe6d15b89b077b6d7f837626bce671ef80344b383d",
    "cora.test.index": "297ce89af2b51a6a194181c7dbe1796c6a1cf9cd9349a88383b1b1e227867875",
    "cora.tx": "b9afbaa4a400df991f6f02ef677e1e44da55ffc04801fd02f9e673987829226a",
    "cora.ty": "41f5ac76596a1699cc33f53084a2419e92961c42bb75f36fc38e616d348532ad",
    "cora.y": "94465c14eb53e04ca262198dcbb2521ee8af60fb3f3d546cd6ca24a511b0e7d1",
}


def _unpickle(data: bytes) -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # they name NumPy and SciPy modules that have moved
        return pickle.loads(data, encoding="latin1")


def load_planetoid(name: str, data: str | Path | None = None) -> GraphsTuple:
    """Read "cora" or "citeseer". The files are pickles, so each must have its known checksum.

    Nodes hold "features" that sum to one, "beta", "label", and the masks "train", "validation"
    and "test".
    """
    import scipy.sparse

    if name not in ("cora", "citeseer"):
        raise ValueError(f'the graphs are "cora" and "citeseer", not {name!r}')
    sums = {f"ind.{file}": sha256 for file, sha256 in _SHA256.items() if file.startswith(name)}
    folder = locate("planetoid", tuple(Remote(f"{_URL}/{f}", s) for f, s in sums.items()), data)
    files = {path.name: content for path, content in read_files(folder).items()}
    for file, sha256 in sums.items():
        if hashlib.sha256(files.get(file, b"")).hexdigest() != sha256:
            raise InputError(
                f"{folder}: {file} is missing or has the wrong checksum; not loading it"
            )

    parts = ("y", "allx", "ally", "tx", "ty", "graph")
    y, allx, ally, tx, ty, links = (_unpickle(files[f"ind.{name}.{part}"]) for part in parts)
    test = np.loadtxt(io.BytesIO(files[f"ind.{name}.test.index"]), int)
    n = test.max() + 1  # Citeseer's test index has gaps, which keep zero rows
    rows = np.append(np.arange(len(ally)), test)
    features, labels = np.zeros((n, allx.shape[1]), np.float32), np.zeros(n, np.int32)
    features[rows] = np.vstack([allx.toarray(), tx.toarray()])
    labels[rows] = np.vstack([ally, ty]).argmax(axis=1)

    a, b = np.array([(a, b) for a, others in links.items() for b in others if a != b]).T
    cites = scipy.sparse.csr_array((np.ones(len(a)), (a, b)), shape=(n, n))
    graph = from_scipy(cites + cites.T > 0, features / features.sum(axis=1, keepdims=True).clip(1))
    index = np.arange(n)
    masks = {
        "train": index < len(y),
        "validation": (index >= len(y)) & (index < len(y) + _N_VALIDATION),
        "test": np.isin(index, test),
    }
    return graph._replace(nodes=graph.nodes | {"label": labels} | masks, edges=None)
