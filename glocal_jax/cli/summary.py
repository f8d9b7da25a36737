"""Count a collection's keyphrases, with variants and acronyms merged. No document is kept."""

import dataclasses
from collections import Counter, defaultdict
from typing import NamedTuple

from glocal_jax.cli.acronyms import as_acronym, has_initials, spells
from glocal_jax.cli.output.printing import Result
from glocal_jax.text.tidying import tidy
from glocal_jax.text.variants import variant_key

_AGREEMENT = 0.75  # of an acronym's definitions, for it to mean that where it is not defined


class SummaryRow(NamedTuple):
    keyphrase: str
    documents: int  # that have it among their keyphrases
    score: float  # the mean in those
    variants: list[str]  # the forms in which they list it, commonest first


@dataclasses.dataclass
class _Tally:
    n_document: int = 0
    total_score: float = 0.0

    def add(self, n_document: int, total_score: float) -> None:
        self.n_document += n_document
        self.total_score += total_score


def _meanings(result: Result) -> dict[str, str]:
    """Give what a document's acronyms stand for, by definition or by a phrase's initials."""
    meanings = {acronym: tidy(words) for acronym, words in result.acronyms.items()}
    texts = [phrase.text for phrase in result.phrases]
    for acronym in filter(None, map(as_acronym, texts)):
        for text in texts:
            if len(acronym) > 2 and has_initials(text, acronym):
                meanings.setdefault(acronym, text)
    return meanings


class Summary:
    """Phrases are counted under the keys of `variant_key`."""

    def __init__(self) -> None:
        self.n_document = 0
        self._tallies: defaultdict[str, _Tally] = defaultdict(_Tally)
        self._forms: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._meanings: defaultdict[str, Counter[str]] = defaultdict(Counter)  # keys, by acronym
        self._in_full: dict[str, str] = {}  # an acronym's words, by their key
        # The documents that list both an undefined acronym and what it may turn out to mean.
        self._shared: defaultdict[tuple[str, str], _Tally] = defaultdict(_Tally)

    def add(self, result: Result) -> None:
        self.n_document += 1
        keys_of_acronyms = {}
        for acronym, words in _meanings(result).items():
            key = keys_of_acronyms[acronym] = variant_key(words, result.language)
            self._meanings[acronym][key] += 1
            self._in_full.setdefault(key, words)
        best: dict[str, float] = {}
        texts: dict[str, str] = {}
        for phrase in result.phrases:  # best first
            defined = keys_of_acronyms.get(as_acronym(phrase.text) or "")
            key = defined or variant_key(phrase.text, result.language)
            best.setdefault(key, phrase.score)
            texts.setdefault(key, self._in_full[key] if defined else phrase.text)
            self._forms[key][phrase.text] += 1
        for key, score in best.items():
            self._tallies[key].add(1, score)
            if short := as_acronym(texts[key]):
                for other in (other for other in best if spells(texts[other], short)):
                    self._shared[key, other].add(1, min(score, best[other]))

    def _meaning_of(self, key: str) -> str:
        """Give the key of an acronym's words if the collection agrees on them, else its own."""
        [(form, _)] = self._forms[key].most_common(1)
        if key in self._in_full or not (meanings := self._meanings.get(as_acronym(form) or "")):
            return key
        [(meaning, count)] = meanings.most_common(1)
        return meaning if count >= _AGREEMENT * meanings.total() else key

    def _row(self, meaning: str, keys: list[str]) -> SummaryRow:
        tally, forms = _Tally(), Counter[str]()
        for key in keys:
            shared = self._shared.get((key, meaning), _Tally())
            tally.add(self._tallies[key].n_document, self._tallies[key].total_score)
            tally.add(-shared.n_document, -shared.total_score)
            forms += self._forms[key]
        variants = sorted(forms, key=lambda form: (-forms[form], sum(map(str.isupper, form)), form))
        name = variants[0]
        if meaning in self._in_full:
            name = next((form for form in variants if not as_acronym(form)), self._in_full[meaning])
        return SummaryRow(name, tally.n_document, tally.total_score / tally.n_document, variants)

    def rows(self) -> list[SummaryRow]:
        """Give each phrase, those of the most documents first."""
        merged: defaultdict[str, list[str]] = defaultdict(list)
        for key in self._tallies:
            merged[self._meaning_of(key)].append(key)
        rows = [self._row(meaning, keys) for meaning, keys in merged.items()]
        return sorted(rows, key=lambda row: (-row.documents, -round(row.score, 4), row.keyphrase))
