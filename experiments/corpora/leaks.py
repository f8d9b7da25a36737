"""Keep answers out of corpus texts, and held-out documents out of training."""

import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from glocal_jax.text.stemming import RUN, stem

_HEADER = re.compile(
    r"\W*(?:additional\s+)?(?:key[\s-]?words?|index\s+terms)(?:\s+and\s+phrases)?\b", re.IGNORECASE
)
_LIST_LINES = 6  # the most lines a run-in keyword list is taken to fill
_SHINGLE = 6  # words
_LEAST_SHARED = 4  # sampled shingles; a stock phrase gives fewer
_SAMPLED = 8  # one shingle in this many is compared


def _words(text: str) -> list[str]:
    return RUN.findall(stem(re.sub(r"-\n(?=[a-z])", "", text)))


def strip_keyword_list(text: str, keyphrases: Sequence[str]) -> str:
    """Remove printed keyword lists: run in after a "Keywords" header, or one phrase a line."""
    lines = text.split("\n")
    gold_words = {word for phrase in keyphrases for word in _words(phrase)}
    drop = _phrase_runs(lines, keyphrases)
    for at, line in enumerate(lines):
        header = _HEADER.match(line)
        if not header or header[0].islower():
            continue
        rest = line[header.end() :]
        if rest[:2].strip().isalpha() and rest.lstrip()[:1].islower() and "," not in rest:
            continue  # a sentence that starts with the word
        drop.add(at)
        for following in range(at + 1, min(at + 1 + _LIST_LINES, len(lines))):
            words = _words(lines[following])
            first_of_list = following == at + 1 and not RUN.search(rest) and len(words) < 30
            broken = lines[following - 1].rstrip().endswith(("-", ",", ";"))
            mostly_gold = 2 * sum(word in gold_words for word in words) >= len(words)
            if not (first_of_list or broken or mostly_gold):
                break
            drop.add(following)
    return "\n".join(line for at, line in enumerate(lines) if at not in drop)


def _phrase_runs(lines: list[str], keyphrases: Sequence[str]) -> set[int]:
    """Find runs of lines that are each a keyphrase. A lone one is a heading or an italic name."""
    gold = {" ".join(phrase.lower().split()) for phrase in keyphrases}
    found = [(at, key) for at, line in enumerate(lines) if (key := line.strip().lower()) in gold]
    runs: list[list[tuple[int, str]]] = []
    for at, key in found:
        if not runs or sum(bool(line.strip()) for line in lines[runs[-1][-1][0] + 1 : at]) > 2:
            runs.append([])
        runs[-1].append((at, key))
    lists = [run for run in runs if 2 * len({key for _, key in run}) >= max(len(gold), 3)]
    return {at for run in lists or (runs if len(gold) == 1 else []) for at, _ in run}


def fingerprint(text: str) -> frozenset[int]:
    """Sample a text's word shingles by their hash, so that equal passages give equal samples."""
    data = text.lower().encode("ascii", "ignore")  # copies of English differ in their other signs
    words = (
        data if len(data) >= 0.8 * len(text) else text.lower().encode(errors="replace")
    ).split()
    hashes = np.fromiter(map(zlib.crc32, words), np.uint64, len(words))
    count = max(len(words) - _SHINGLE + 1, 0)
    shingles = np.zeros(count, np.uint64)
    for offset in range(_SHINGLE):
        shingles = shingles * np.uint64(1_000_003) + hashes[offset : offset + count]
    sample = shingles[(shingles >> np.uint64(20)) % np.uint64(_SAMPLED) == 0]
    return frozenset(sample.tolist()) | {zlib.crc32(b" ".join(words))}


def find_duplicates(texts: Iterable[str], held_out: Iterable[str]) -> list[bool]:
    """Say of each text whether it and a held-out one share an eighth of the shorter of the two.

    That catches a paper's conference and journal versions, and an abstract and its paper.
    """
    owners: defaultdict[int, list[int]] = defaultdict(list)
    sizes = []
    for number, shingles in enumerate(map(fingerprint, held_out)):
        sizes.append(len(shingles))
        for shingle in shingles:
            owners[shingle].append(number)
    found = []
    for shingles in map(fingerprint, texts):
        shared = Counter(number for shingle in shingles for number in owners.get(shingle, ()))
        pairs = ((n, min(len(shingles), sizes[i])) for i, n in shared.items())
        found.append(any(n >= min(size, max(size / 8, _LEAST_SHARED)) for n, size in pairs))
    return found
