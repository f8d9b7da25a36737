"""The NUS corpus, which only adds to the shipped model's training documents."""

import html
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath

from experiments.corpora.downloads import Remote, locate
from experiments.corpora.keyphrases import Splits, read_all
from experiments.corpora.leaks import find_duplicates, strip_keyword_list
from experiments.corpora.readers import Files
from glocal_jax.readers.documents import Document
from glocal_jax.text.documents import stem_gold

_REMOTE = Remote("https://github.com/snkim/AutomaticKeyphraseExtraction/raw/master/Nguyen2007.zip")


def _text(data: bytes) -> str:
    return html.unescape(re.sub(r"\r\n?", "\n", data.decode("latin-1")))


def read_nus(files: Files) -> Iterator[Document]:
    """Read each labelled paper, with its author's and all its readers' phrases as gold."""
    authors: defaultdict[PurePosixPath, list[str]] = defaultdict(list)
    readers: defaultdict[PurePosixPath, list[str]] = defaultdict(list)
    for path in sorted(files):
        if path.suffix == ".kwd":
            authors[path.parent] += filter(str.strip, _text(files[path]).splitlines())
        elif path.suffix == ".key":
            readers[path.parent.parent] += filter(str.strip, _text(files[path]).splitlines())
    for path in sorted(files):
        folder = path.parent
        gold = tuple(dict.fromkeys(stem_gold(authors[folder] + readers[folder])))
        if path.name == f"{folder.name}.txt" and gold:
            text = strip_keyword_list(_text(files[path]), authors[folder])
            yield Document(folder.name, text, gold)


def locate_nus(data: str | Path | None = None) -> Path:
    return locate("nus", (_REMOTE,), data)


def load_nus(others: Mapping[str, Splits], data: str | Path | None = None) -> list[Document]:
    """Find or download NUS, and drop the papers that any split of the `others` holds too."""
    documents = read_all("nus", locate_nus(data), read_nus)
    known = (d.text for splits in others.values() for split in splits for d in split)
    repeated = find_duplicates((document.text for document in documents), known)
    return [document for document, again in zip(documents, repeated, strict=True) if not again]
