"""What a document itself says about each candidate. Saved models rely on the columns' order."""

import numpy as np
from jaxtyping import Bool, Float, Int

from glocal_jax.papers.candidates import Candidates, neighbour_tags
from glocal_jax.text.tagging import Tag
from glocal_jax.text.tokens import LENGTH_SHIFT, Shape, Tokens, stem_key

_TITLE = 30  # the most tokens in a title
_HEADING = 10  # and in a heading
_FRONT_MATTER = 600  # an "Abstract" heading is sought this far
_SLICES = 10
_CUES = np.array(
    [
        stem_key(s)
        for s in ("propos", "present", "introduc", "paper", "call", "novel", "new", "studi")
    ],
    np.uint64,
)
_CONTEXTS = (
    (Tag.NOUN, Tag.PLURAL, Tag.NAME),
    (Tag.ADJECTIVE,),
    (Tag.GERUND, Tag.PARTICIPLE),
    (Tag.VERB, Tag.VERB_S, Tag.AUXILIARY),
    (Tag.OF,),
    (Tag.DETERMINER,),
    (Tag.PREPOSITION,),
    (Tag.CONJUNCTION, Tag.COMMA),
    (Tag.STOP,),
    (Tag.OPEN,),
    (Tag.CLOSE,),
    (Tag.SYMBOL, Tag.NUMBER),
)
_CONTEXT_OF_TAG = np.full(len(Tag), len(_CONTEXTS))
for _number, _tags in enumerate(_CONTEXTS):
    _CONTEXT_OF_TAG[list(_tags)] = _number


class _Occurrences:
    """The candidates' occurrences in the body, and sums over them."""

    def __init__(self, tokens: Tokens, in_body: np.ndarray, candidates: Candidates) -> None:
        body = in_body[candidates.start]
        self.n, self.n_body = len(candidates), max(int(in_body.sum()), 1)
        self.owner, self.start = candidates.owner[body], candidates.start[body]
        self.whole = candidates.whole[body]
        self.end = self.start + candidates.length[self.owner]
        self.position = (np.cumsum(in_body) - 1)[self.start]
        self.before, self.after = neighbour_tags(tokens, self.start, self.end)
        self.count = np.bincount(self.owner, minlength=self.n)
        self.first = np.cumsum(self.count) - self.count

    def total(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.owner, values, self.n)

    def log_total(self, values: np.ndarray) -> np.ndarray:
        return np.log1p(self.total(values))

    def share(self, values: np.ndarray) -> np.ndarray:
        return self.total(values) / self.count

    def histogram(self, classes: np.ndarray, size: int) -> Int[np.ndarray, "class candidate"]:
        return np.bincount(classes * self.n + self.owner, minlength=size * self.n).reshape(size, -1)

    def distinct(self, labels: np.ndarray) -> np.ndarray:
        pairs = np.sort((self.owner << 32) + labels)
        return np.bincount(pairs[np.append(True, pairs[1:] != pairs[:-1])] >> 32, minlength=self.n)


def _frequency(o: _Occurrences, candidates: Candidates) -> list[np.ndarray]:
    descending = np.sort(-o.count)
    return [
        np.log(o.count),
        o.count == 1,
        np.log(o.count / o.n_body) / 3 + 2,
        np.full(o.n, np.log(o.n_body) / 2 - 3.5),
        np.log1p(np.searchsorted(descending, -o.count)) / 2 - 2,
        o.log_total(o.whole),
        o.share(o.whole),
        np.log1p(np.diff(candidates.bounds) - o.count).clip(max=2),  # in the references
    ]


def _position(o: _Occurrences, tokens: Tokens) -> list[np.ndarray]:
    at, relative = o.position, o.position / o.n_body
    first, last = at[o.first], at[o.first + o.count - 1]
    second = np.where(o.count > 1, at[o.first + (o.count > 1)], o.n_body)
    breaks = np.flatnonzero(tokens.opens_paragraph[1:_TITLE]) + 1
    lines = np.flatnonzero(tokens.opens_line[5:_TITLE]) + 5
    title = min([*breaks[:1], *lines[:1], _TITLE // 2 if not len(breaks) else _TITLE])
    front = tokens.keys[:_FRONT_MATTER] == stem_key("abstract")
    abstract = int(np.argmax(front & tokens.opens_line[:_FRONT_MATTER])) or title
    slices = o.histogram((relative * _SLICES).astype(int), _SLICES)
    return [
        np.log1p(first) / 2 - 2,
        np.log1p(second) / 2 - 3,
        first / o.n_body,
        last / o.n_body,
        o.share(relative),
        (slices > 0).mean(axis=0),
        slices.max(axis=0) / o.count,
        first < title,
        first < abstract,
        o.total(o.whole & (at < _TITLE)) > 0,
        o.log_total((at >= abstract) & (at < abstract + 40)),
        o.log_total((at >= abstract) & (at < abstract + 200)),
        o.log_total((at >= abstract) & (at < abstract + 200) & o.whole),
        o.log_total(at < 500),
        o.log_total(at < 1200),
        o.log_total((at < 1200) & o.whole),
        o.log_total(relative > 0.85),
        o.log_total(relative > 0.96),
    ]


def _context(o: _Occurrences, tokens: Tokens, capital: np.ndarray) -> list[np.ndarray]:
    n, size = len(tokens), len(_CONTEXTS) + 1
    line = np.cumsum(tokens.opens_line) - 1
    opening = np.flatnonzero(tokens.opens_line)
    closing = np.append(opening[1:], n) - 1
    heading = (closing - opening < _HEADING) & (tokens.tags[closing] < Tag.NUMBER)
    numbered = heading & (tokens.tags[opening] == Tag.NUMBER)
    heading &= numbered | capital[opening]
    sentence = np.cumsum((tokens.tags == Tag.STOP) | tokens.opens_paragraph)
    cued = np.bincount(sentence, np.isin(tokens.keys, _CUES)) > 0
    return [
        *(o.histogram(_CONTEXT_OF_TAG[o.before], size)[:-1] / o.count),
        *(o.histogram(_CONTEXT_OF_TAG[o.after], size)[:-1] / o.count),
        o.distinct(tokens.word[o.start - 1]) / o.count,
        o.distinct(tokens.word[np.minimum(o.end, n - 1)]) / o.count,
        o.log_total(heading[line[o.start]]),
        o.log_total(numbered[line[o.start]]),
        o.log_total(cued[sentence[o.start]]),
        o.share(tokens.keys[o.start - 1] == stem_key("the")),
    ]


def _form(o: _Occurrences, tokens: Tokens, candidates: Candidates, capital: np.ndarray) -> list:
    positions = candidates.positions()
    real = positions >= 0
    shapes, tags = tokens.shapes[positions] * real, tokens.tags[positions]
    sizes, anywhere = shapes >> LENGTH_SHIFT, np.bitwise_or.reduce(shapes, axis=1)
    classes = np.bitwise_or.reduce((1 << tags.astype(int)) * real, axis=1)
    return [
        *(candidates.length.clip(max=5) == n for n in range(1, 6)),
        np.log(sizes.sum(axis=1).clip(1)) - 2.5,
        np.log(np.where(real, sizes, 99).min(axis=1).clip(1)) - 1.5,
        *(anywhere & f.value > 0 for f in (Shape.HYPHEN, Shape.NOT_LETTERS, Shape.INNER_CAPITAL)),
        *(
            classes & sum(1 << tag for tag in group) > 0
            for group in (*_CONTEXTS[1:5], _CONTEXTS[6], _CONTEXTS[7], (Tag.ADVERB,), (Tag.NUMBER,))
        ),
        *(o.histogram(tokens.tags[o.start].astype(int), Tag.NUMBER + 1) / o.count),
        *(o.histogram(tokens.tags[o.end - 1].astype(int), Tag.NUMBER + 1) / o.count),
        o.share(capital[o.start] & (o.before != Tag.STOP)),
        o.share(capital[o.end - 1]),
    ]


def _acronyms(o: _Occurrences, tokens: Tokens, candidates: Candidates) -> list[np.ndarray]:
    """Link "support vector machine (SVM)": each side learns how often the other occurs."""
    as_long, as_short = np.zeros((2, o.n))
    bracketed = (o.after == Tag.OPEN) & (o.end + 2 < len(tokens))
    bracketed[bracketed] = tokens.tags[o.end[bracketed] + 2] == Tag.CLOSE
    bracketed[bracketed] = tokens.tags[o.end[bracketed] + 1] != Tag.NUMBER  # a citation
    for at in np.flatnonzero(bracketed):
        short = tokens.words[tokens.word[o.end[at] + 1]]
        words = [tokens.words[i] for i in tokens.word[o.start[at] : o.end[at]]]
        parts = [part for w in words if w.tag <= Tag.NUMBER for part in w.text.split("-")]
        initials = "".join(part[:1] for part in parts).upper()
        if len(initials) > 1 and short.text.removesuffix("s").upper() == initials:
            other = min(int(np.searchsorted(candidates.keys, np.uint64(short.key))), o.n - 1)
            known = candidates.keys[other] == short.key
            as_long[o.owner[at]] = o.count[other] if known else 1
            as_short[other] += known * o.count[o.owner[at]]
    return [np.log1p(as_long), np.log1p(as_short)]


def _relatives(o: _Occurrences, pairs: np.ndarray, word_counts: np.ndarray) -> list[np.ndarray]:
    longest = np.zeros(o.n, o.count.dtype)
    np.maximum.at(longest, pairs[1], o.count[pairs[0]])
    return [
        longest / o.count,
        o.count / np.maximum(word_counts.max(axis=1), o.count),
        o.count / np.maximum(np.where(word_counts > 0, word_counts, 1e9).min(axis=1), o.count),
    ]


def phrase_features(
    tokens: Tokens,
    in_body: Bool[np.ndarray, " token"],
    candidates: Candidates,
    pairs: Int[np.ndarray, "2 pair"],
    word_counts: Int[np.ndarray, "candidate word"],
) -> Float[np.ndarray, "candidate feature"]:
    """Describe each candidate by its counts, positions, contexts, spelling and relatives."""
    o = _Occurrences(tokens, in_body, candidates)
    capital = tokens.has(Shape.CAPITAL)
    columns = [
        *_frequency(o, candidates),
        *_position(o, tokens),
        *_context(o, tokens, capital),
        *_form(o, tokens, candidates, capital),
        *_acronyms(o, tokens, candidates),
        *_relatives(o, pairs, word_counts),
    ]
    return np.array(columns, np.float32).T
