"""The keyphrase corpora as the experiments use them: read, analysed, and with word vectors."""

import argparse
import dataclasses
import functools
from collections.abc import Sequence
from pathlib import Path

from experiments.corpora.downloads import locate
from experiments.corpora.keyphrases import CORPORA, Splits, load_corpora
from experiments.corpora.nus import load_nus, locate_nus
from experiments.inputs.own import own_digest, own_splits
from experiments.runner import Job
from experiments.runner.cache import cached, work_folder
from glocal_jax.papers.cache import CachedCorpus, Labelled
from glocal_jax.papers.config import Config
from glocal_jax.papers.recipe import SKIP_GRAM_WIDTH, skip_gram
from glocal_jax.readers.documents import Document
from glocal_jax.storage.digests import content_digest, digest
from glocal_jax.text.vectors import WordVectors, read_vectors

QUICK_DOCUMENTS = 8
_OPENING_WORDS = 170  # a typical abstract's


def vectors_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--vectors", help="a GloVe, word2vec or fastText file, or gensim-data name")


@dataclasses.dataclass(frozen=True)
class Corpora:
    """Corpora that are read together: duplicates across them are dropped, and they share vectors.

    A public corpus is always read with the other four, so that its splits are the same in every
    table. A quick run, or one on a user's files, reads only what it names.
    """

    names: tuple[str, ...]
    data: str | None
    quick: bool
    vector_source: str | None

    @classmethod
    def of(cls, job: Job, names: Sequence[str] = ()) -> "Corpora":
        options, names = job.options, names or ([job.corpus] if job.corpus else job.corpora)
        if not options.quick and set(names) & set(CORPORA):
            names = [*CORPORA, *(name for name in names if name not in CORPORA)]
        return cls(tuple(names), options.data, options.quick, getattr(options, "vectors", None))

    def path(self, name: str) -> Path:
        corpus = CORPORA.get(name)
        return locate(corpus.folder, corpus.remotes, self.data) if corpus else Path(name)

    def _digests(self, names: Sequence[str]) -> list[str | None]:
        return [
            content_digest(self.path(name)) if name in CORPORA else own_digest(name)
            for name in names
        ]

    @property
    def identity(self) -> str:
        return digest(self._digests(self.names), self.quick, content_digest(self.vector_source))

    @property
    def splits(self) -> dict[str, Splits]:
        return _splits(self, self.identity)

    def read(self) -> dict[str, Splits]:
        public = [name for name in self.names if name in CORPORA]
        found = cached("corpora", self._digests(public), lambda: load_corpora(public, self.data))
        for name in set(self.names) - set(public):
            found[name] = cached("own", self._digests([name]), functools.partial(own_splits, name))
        limit = QUICK_DOCUMENTS if self.quick else None
        return {name: Splits(*(part[:limit] for part in found[name])) for name in self.names}

    def nus(self) -> list[Document]:
        """Give NUS's papers, less those that these corpora hold."""
        settings = self.identity, content_digest(locate_nus(self.data))
        return cached("nus", settings, lambda: load_nus(self.splits, self.data))

    def vectors(self, width: int = SKIP_GRAM_WIDTH) -> WordVectors:
        """Give `--vectors`, or else skip-gram vectors of the training splits, at least 300 wide."""
        if source := self.vector_source:
            return cached("vectors", content_digest(source), lambda: read_vectors(source))

        documents = (document for splits in self.splits.values() for document in splits.train)
        settings = self.identity, max(width, SKIP_GRAM_WIDTH)
        return cached("vectors", settings, lambda: skip_gram(documents, width))


@functools.lru_cache(2)
def _splits(corpora: Corpora, _identity: str) -> dict[str, Splits]:
    return corpora.read()


def identity(job: Job) -> object:
    """Identify the documents and vectors of a job, for its key."""
    return Corpora.of(job).identity, job.corpus or job.corpora


def opening(document: Document) -> Document:
    """Keep the first line as a title, and an abstract's worth of words after it."""
    title, _, rest = document.text.strip().partition("\n")
    words = rest.split(maxsplit=_OPENING_WORDS)[:_OPENING_WORDS]
    return dataclasses.replace(document, text=f"{title}\n\n{' '.join(words)}")


def analysed(documents: Sequence[Document], config: Config) -> Sequence[Labelled]:
    """Analyse each document once. They are read from the cache as they are asked for."""
    return CachedCorpus(documents, config, work_folder() / "graphs")
