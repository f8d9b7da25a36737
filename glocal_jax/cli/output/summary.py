"""Summarise a collection: each keyphrase, and how many documents have it.

Variants of a phrase are counted together, and an acronym with the words that it stands for.
"""

import dataclasses
import itertools
import json
import re
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from glocal_jax.cli.output import report
from glocal_jax.cli.output.printing import Result, csv_cell, csv_lines, printable
from glocal_jax.cli.output.report import FOOT, HEAD, escaped
from glocal_jax.text.tidying import tidy
from glocal_jax.text.variants import Variants, phrase_spelling

_ACRONYM = r"(?=[\w-]*[A-Z][\w-]*[A-Z])[^\W_][\w-]{1,9}"  # with at least two capitals
_AFTER_ITS_WORDS = re.compile(rf"\(\s*({_ACRONYM})\s*[);,]")
_BEFORE_ITS_WORDS = re.compile(
    rf"(?<![\w-])(?=[\w-]{{2,10}} \()({_ACRONYM}) \(([^();,]{{5,120}})\)"
)
_CLAUSE_END = re.compile(r"[.;:!?]\s|[()\[\]\"\u201c]|\n\s*\n")
_REACH = 200  # characters before an acronym in which its words are sought


def as_acronym(phrase: str) -> str | None:
    """Give a phrase without its plural ending if it looks like an acronym."""
    return phrase.removesuffix("s") if re.fullmatch(_ACRONYM, phrase) else None


def _letters(acronym: str) -> str:
    return "".join(filter(str.isalnum, acronym.lower()))


def has_initials(phrase: str, acronym: str) -> bool:
    return "".join(word[0] for word in re.findall(r"\w+", phrase.lower())) == _letters(acronym)


def spells(phrase: str, acronym: str) -> bool:
    """Say whether a longer phrase starts as an acronym does, and holds its letters in order."""
    letters, characters = _letters(acronym), iter(phrase.lower())
    is_longer = len(phrase) > len(acronym) + 2 and acronym not in phrase
    return is_longer and phrase[0].lower() == letters[0] and all(c in characters for c in letters)


def _words_before(acronym: str, before: str) -> str | None:
    """Take the last words whose initials match, or else the fewest that spell it.

    The second rule, and the bound on words, are those of Schwartz and Hearst (2003).
    """
    words = _CLAUSE_END.split(before)[-1].split()
    most = min(len(acronym) + 5, 2 * len(acronym), len(words))
    endings = [" ".join(words[-n_word:]).strip(",'\u201d") for n_word in range(1, most + 1)]
    for matches in (has_initials, spells):
        for ending in endings:
            if matches(ending, acronym):
                return ending
    return None


def definitions_in(text: str) -> dict[str, str]:
    """Give what each acronym stands for, by its first definition."""
    definitions: dict[str, str] = {}
    for found in _AFTER_ITS_WORDS.finditer(text):
        acronym = found[1].removesuffix("s")
        before = text[max(found.start() - _REACH, 0) : found.start()]
        if acronym not in definitions and (words := _words_before(acronym, before)):
            definitions[acronym] = words
    for found in _BEFORE_ITS_WORDS.finditer(text):
        acronym, inside = found[1].removesuffix("s"), " ".join(found[2].split())
        if _words_before(acronym, inside) == inside:
            definitions.setdefault(acronym, inside)
    return definitions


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
    """The counts of a collection's phrases. It keeps nothing else of the documents."""

    def __init__(self) -> None:
        self.n_document = 0
        self._variants: dict[str, Variants] = {}  # by language
        self._tallies: defaultdict[str, _Tally] = defaultdict(_Tally)
        self._forms: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._meanings: defaultdict[str, Counter[str]] = defaultdict(Counter)  # keys, by acronym
        self._in_full: dict[str, str] = {}  # an acronym's words, by their key
        # The documents that list both an undefined acronym and what it may turn out to mean.
        self._shared: defaultdict[tuple[str, str], _Tally] = defaultdict(_Tally)

    def _key(self, phrase: str, language: str) -> str:
        """Give the key under which a phrase and its variants in one language are counted."""
        if language not in self._variants:
            self._variants[language] = Variants(language)
        return f"{language} {self._variants[language].add(phrase)}"

    def add(self, result: Result) -> None:
        """Count one document's phrases."""
        self.n_document += 1
        keys_of_acronyms = {}
        for acronym, words in _meanings(result).items():
            key = keys_of_acronyms[acronym] = self._key(words, result.language)
            self._meanings[acronym][key] += 1
            self._in_full.setdefault(key, words)
        best: dict[str, float] = {}
        texts: dict[str, str] = {}
        for phrase in result.phrases:  # best first
            defined = keys_of_acronyms.get(as_acronym(phrase.text) or "")
            key = defined or self._key(phrase.text, result.language)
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

    def _row(self, keys: list[str]) -> SummaryRow:
        tally, forms = _Tally(), Counter[str]()
        for key in keys:
            tally.add(self._tallies[key].n_document, self._tallies[key].total_score)
            forms += self._forms[key]
        for pair in itertools.permutations(keys, 2):
            shared = self._shared.get(pair, _Tally())
            tally.add(-shared.n_document, -shared.total_score)
        variants = sorted(forms, key=lambda form: (-forms[form], sum(map(str.isupper, form)), form))
        name = variants[0]
        if in_full := next(filter(None, map(self._in_full.get, map(self._meaning_of, keys))), None):
            name = next((form for form in variants if not as_acronym(form)), in_full)
        return SummaryRow(name, tally.n_document, tally.total_score / tally.n_document, variants)

    def _same_phrases(self) -> Iterable[list[str]]:
        """Group the keys of an acronym and its words, and of one spelling in several languages."""
        parents: dict[str, str] = {}

        def root(key: str) -> str:
            while key in parents:
                key = parents[key]
            return key

        keys_of_spellings: defaultdict[str, dict[str, str]] = defaultdict(dict)  # by language
        for key in self._tallies:
            language, meaning = key.partition(" ")[0], self._meaning_of(key)
            same = [meaning]
            # An acronym's letters do not say what it means in another document.
            forms = [
                f for f in self._forms[key] if not (as_acronym(f) and meaning in self._in_full)
            ]
            for form in forms:
                others = keys_of_spellings[phrase_spelling(form, language)]
                same += [other for code, other in others.items() if code != language]
                others.setdefault(language, key)
            for other in same:
                if root(other) != root(key):
                    parents[root(other)] = root(key)
        groups: defaultdict[str, list[str]] = defaultdict(list)
        for key in self._tallies:
            groups[root(key)].append(key)
        return groups.values()

    def rows(self) -> list[SummaryRow]:
        """Give each phrase, those of the most documents first."""
        rows = map(self._row, self._same_phrases())
        return sorted(rows, key=lambda row: (-row.documents, -round(row.score, 4), row.keyphrase))


_CHARTED = 25  # phrases; the rest are in a table that starts folded
_BESIDE_A_TITLE = 4  # phrases, in the contents


def _rows(results: Iterable[Result]) -> list[SummaryRow]:
    summary = Summary()
    for result in results:
        summary.add(result)
    return summary.rows()


def as_table(results: Iterable[Result]) -> Iterator[str]:
    rows = _rows(results)
    yield "documents  score  keyphrase\n" if rows else "no keyphrases\n"
    for row in rows:
        yield f"{row.documents:9}  {row.score:5.2f}  {printable(row.keyphrase)}\n"


def as_json_lines(results: Iterable[Result]) -> Iterator[str]:
    for row in _rows(results):
        yield json.dumps(row._asdict()) + "\n"


def as_csv(results: Iterable[Result]) -> Iterator[str]:
    yield "keyphrase,documents,score\n"
    for row in _rows(results):
        yield csv_lines([[csv_cell(row.keyphrase), row.documents, f"{row.score:.4f}"]])


def _bars(rows: list[SummaryRow], most: int) -> Iterator[str]:
    yield '<table class="chart"><tr><th>keyphrase<th>documents<th>mean score'
    for row in rows:
        acronyms = [form for form in row.variants if form.isupper() and form != row.keyphrase]
        short = [form for form in acronyms if len(form) < len(row.keyphrase) / 2]
        also = f" <small>{escaped(short[0])}</small>" if short else ""
        bar = f'<span class="bar" style="width:{88 * row.documents / most:.1f}%"></span>'
        yield f"<tr><td>{escaped(row.keyphrase)}{also}<td>{bar}{row.documents:,}<td>{row.score:.2f}"
    yield "</table>"


def _chart(summary: Summary) -> Iterator[str]:
    rows = summary.rows()
    documents = f"{summary.n_document:,} document{'s' * (summary.n_document != 1)}"
    yield f'<header id="top"><h1>Keyphrases of {documents}</h1>'
    yield from _bars(rows[:_CHARTED], rows[0].documents) if rows else ["No keyphrases."]
    if rest := rows[_CHARTED:]:
        yield f"<details><summary>{len(rest):,} more</summary>"
        yield from _bars(rest, rows[0].documents)
        yield "</details>"
    yield "</header>\n"


def _entry(result: Result, number: int) -> str:
    phrases = " \u00b7 ".join(phrase.text for phrase in result.phrases[:_BESIDE_A_TITLE])
    link = f'<a href="#document-{number}">{escaped(result.title or result.id)}</a>'
    return f"<li>{link} <small>{escaped(phrases)}</small>\n"


def as_html(results: Iterable[Result]) -> Iterator[str]:
    """Give the page. Its chart comes first but is known last, so the rest waits in files."""
    summary = Summary()
    with tempfile.TemporaryFile("w+") as contents, tempfile.TemporaryFile("w+") as sections:
        for number, result in enumerate(results, 1):
            summary.add(result)
            contents.write(_entry(result, number))
            sections.write(report.section(result, number))
        contents.seek(0)
        sections.seek(0)
        yield HEAD
        yield from _chart(summary)
        yield "<nav><h2>Contents</h2><ol>\n"
        yield from contents
        yield "</ol></nav>\n"
        yield from sections
        yield FOOT
