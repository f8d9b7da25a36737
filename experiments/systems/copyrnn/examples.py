"""Documents as CopyRNN takes them: stems, numbered by the vocabulary or by their place."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Int, UInt64

from experiments.systems.copyrnn.config import GeneratorConfig, SourceConfig
from experiments.systems.copyrnn.network import END, N_SPECIAL, PAD, UNKNOWN, Batch
from experiments.systems.scoring import phrase_of
from glocal_jax.readers.documents import Document
from glocal_jax.text.tokens import tokenise

Phrase = tuple[int, ...]  # its words' stem keys

_FRONT = 5000  # characters within which an abstract starts
_AFTER_DOI = re.compile(r"^10\.\d+/\S+\n(?:.*\n){0,8}?((?:\S+ ){3}.+)", re.MULTILINE)
_FIRST_LINES = re.compile(r"(\S.*(?:\n.+)?)")
_STARTS = r"^\W*abstract\W*$", r"^©.*$"  # PubMed Central's front matter ends with its copyright
_END = re.compile(
    r"^[\W\d]*(introduction|categories and subject descriptors|general terms|key ?words"
    r"|issue-copyright-statement)\b",
    re.IGNORECASE | re.MULTILINE,
)
_CHARACTERS = 40  # a generous bound for one token, so that a long text is not tokenised whole


def title_and_abstract(text: str) -> str:
    """Join the title to what stands between the front matter and the body. It is a heuristic."""
    if not (title := _AFTER_DOI.search(text, 0, _FRONT) or _FIRST_LINES.search(text)):
        return text
    front, flags = text[title.end() : _FRONT], re.IGNORECASE | re.MULTILINE
    start = next(filter(None, (re.search(pattern, front, flags) for pattern in _STARTS)), None)
    rest = text[title.end() + (start.end() if start else 0) :]
    end = _END.search(rest)
    return f"{title[1].rstrip('. ')}.\n{rest[: end.start()] if end else rest}"


class Text(NamedTuple):
    source: UInt64[np.ndarray, " place"]
    gold: list[Phrase]

    @classmethod
    def of(cls, document: Document, config: SourceConfig) -> "Text":
        text = title_and_abstract(document.text) if config.part == "abstract" else document.text
        keys = tokenise(text[: _CHARACTERS * config.tokens]).keys[: config.tokens]
        return cls(keys, [phrase_of(forms[0]) for forms in document.gold])


class Example(NamedTuple):
    source: Int[np.ndarray, " place"]
    targets: Int[np.ndarray, "phrase step"]


class Vocabulary:
    """The stems that most training documents have, in their source or their gold."""

    def __init__(self, texts: Sequence[Text], size: int) -> None:
        own = [np.union1d(t.source, np.array(sum(t.gold, ()), np.uint64)) for t in texts]
        keys, counts = np.unique(np.concatenate(own), return_counts=True)
        self.keys = keys[np.argsort(-counts, kind="stable")[:size]]
        self._numbers = {key: n for n, key in enumerate(self.keys.tolist(), N_SPECIAL)}

    def __len__(self) -> int:
        return N_SPECIAL + len(self.keys)

    def number(self, text: Text, depth: int) -> Example:
        """Gold that is too long to be written is left out."""
        source, copied = text.source.tolist(), dict[int, int]()
        for place, key in enumerate(source):
            copied.setdefault(key, self._numbers.get(key, len(self) + place))
        phrases = [phrase for phrase in dict.fromkeys(text.gold) if 0 < len(phrase) < depth]
        targets = np.full((len(phrases), depth), PAD, np.int32)
        for row, phrase in zip(targets, phrases, strict=True):
            words = [copied.get(key) or self._numbers.get(key, UNKNOWN) for key in phrase]
            row[: len(phrase) + 1] = [*words, END]
        return Example(np.array([copied[key] for key in source], np.int32), targets)

    def phrases(self, words: Int[np.ndarray, "phrase step"], text: Text) -> list[Phrase]:
        """Undo `number`."""
        keys = np.concatenate([np.zeros(N_SPECIAL, np.uint64), self.keys, text.source])
        return [tuple(keys[row[row != PAD]].tolist()) for row in words]


def make_batch(
    examples: Sequence[Example],
    shape: tuple[int, int],
    config: GeneratorConfig,
    random: np.random.Generator,
) -> Batch:
    """Pad to `shape`, documents by places, with `config.phrases` of each one's gold."""
    source: Any = np.full(shape, PAD, np.int32)
    targets: Any = np.full((shape[0], config.phrases, config.depth), PAD, np.int32)
    for n, example in enumerate(examples):
        drawn = random.permutation(example.targets)[: config.phrases]
        source[n, : len(example.source)], targets[n, : len(drawn)] = example.source, drawn
    return Batch(source, targets)
