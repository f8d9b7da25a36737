"""Analysed documents on disk, keyed by their text, the settings and the code. No pickle."""

import dataclasses
import hashlib
import importlib.metadata
import zipfile
import zlib
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from glocal_jax.graphs.convert.edge_lists import make_graph
from glocal_jax.papers.analysis import Analysis, analyse
from glocal_jax.papers.config import Config
from glocal_jax.readers.documents import Document, Gold
from glocal_jax.storage.digests import code_digest, content_digest
from glocal_jax.storage.folders import written_whole
from glocal_jax.text.dotted_names import with_dotted_names
from glocal_jax.text.tokens import Tokens, tokenise

# The code that analyses a text. After an upgrade or an edit, each text is analysed anew.
_CODE = ("text/**/*", "papers/*.py", "papers/features/*.py", "graphs/walks.py")


class Labelled(NamedTuple):
    analysis: Analysis
    gold: Gold


def _version_of(pipeline: str) -> str | None:
    """Tell apart spaCy pipelines of one name: a package by its version, a folder by its files."""
    try:
        return f"{pipeline} {importlib.metadata.version(pipeline)}"
    except importlib.metadata.PackageNotFoundError:
        return content_digest(pipeline)


def _write(path: Path, analysis: Analysis) -> None:
    graph = analysis.graph
    arrays = {k: v for k, v in vars(analysis).items() if k != "graph" and v is not None}
    arrays |= {f"node_{name}": values for name, values in graph.nodes.items()}
    arrays |= {f"edge_{name}": values for name, values in graph.edges.items()}
    arrays |= {"senders": graph.senders, "receivers": graph.receivers}
    with written_whole(path) as file:
        np.savez(file, **arrays)


def _is_sound(path: Path) -> bool:
    """Check each array's CRC, so that a missing, cut or damaged file is made again."""
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.testzip() is None and "receivers.npy" in archive.namelist()
    except (OSError, ValueError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error):
        return False


def _read(path: Path) -> Analysis:
    with np.load(path, allow_pickle=False) as file:
        arrays = dict(file)
    nodes, edges = (
        {k.removeprefix(prefix): v for k, v in arrays.items() if k.startswith(prefix)}
        for prefix in ("node_", "edge_")
    )
    fields: dict[str, Any] = {
        field.name: arrays.get(field.name) for field in dataclasses.fields(Analysis)
    }
    graph = make_graph(len(nodes["key"]), arrays["senders"], arrays["receivers"], nodes, edges)
    fields.update(graph=graph, n_token=int(arrays["n_token"]))
    return Analysis(**fields)


class CachedCorpus(Sequence[Labelled]):
    """Documents analysed once, then read from `folder` one at a time. Only gold stays in memory."""

    def __init__(
        self,
        documents: Iterable[Document],
        config: Config,
        folder: Path,
        tokeniser: Callable[[str], Tokens] = tokenise,
        pipeline: str = "",
    ) -> None:
        code = code_digest(*_CODE), pipeline and _version_of(pipeline)
        settings = repr((code, config.graph, config.scored)).encode()
        settings += b"dotted names" * config.phrases.dotted_names
        self._entries: list[tuple[Path, Gold]] = []
        for document in documents:
            content = settings + document.text.encode("utf-8", "surrogatepass")
            path = folder / f"{hashlib.sha256(content).hexdigest()[:32]}.npz"
            if not _is_sound(path):
                tokens = tokeniser(document.text)
                if config.phrases.dotted_names:
                    tokens = with_dotted_names(document.text, tokens)
                _write(path, analyse(tokens, config.graph, config.scored)[0])
            self._entries.append((path, document.gold))

    def __len__(self) -> int:
        return len(self._entries)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[i] for i in range(len(self))[index]]
        path, gold = self._entries[index]
        return Labelled(_read(path), gold)
