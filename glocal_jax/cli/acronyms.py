"""Find the acronyms that a text defines, as in "sea level rise (SLR)"."""

import re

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
