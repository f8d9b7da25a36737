"""The languages that `papers` reads beside English. A new one is a row of `LANGUAGES`."""

import dataclasses
import functools
import re


@dataclasses.dataclass(frozen=True)
class Language:
    """What a language needs beyond its stopwordsiso list. Lists of words are split at spaces."""

    name: str  # in English, as Snowball names its stemmer
    articles: str = ""  # and possessives: a noun phrase starts after one, and a verb ends before
    prepositions: str = ""  # after which a noun phrase often starts
    joiners: str = ""  # that may stand within a phrase, as "of" does
    before_verbs: str = ""  # auxiliaries and pronouns, which no noun follows at once
    stop_words: str = ""  # that the list lacks, such as the days and months that date a report
    content_words: str = ""  # that the stop-word list holds, though they can name a topic
    elided: str = ""  # a pattern for the words that an apostrophe ties to the next
    verb_endings: str = ""  # a pattern for endings of verbs and adverbs that few nouns have
    capital_nouns: bool = False  # every noun has a capital, so that marks no name


LANGUAGES = {
    "en": Language("english", articles="the a an its their", prepositions="in on", joiners="of"),
    "de": Language(
        "german",
        articles="der die das den dem des ein eine einen einem einer eines",
        prepositions="im am vom zum zur beim",
        joiners="der des von für",
        content_words="dasein gott mann mensch menschen mittel ordnung recht rechte zeit wissen",
        verb_endings="[^emnrs]",  # an adjective before a noun ends in one of these
        capital_nouns=True,
    ),
    "es": Language(
        "spanish",
        articles="el la los las un una unos unas su sus",
        prepositions="al en con sobre entre este esta",
        joiners="de del por",
        before_verbs="se ha han había habían he hemos sido fue fueron puede pueden debe deben",
        stop_words="lunes martes miércoles jueves viernes sábado domingo enero febrero marzo "
        "abril mayo junio julio agosto septiembre octubre noviembre diciembre año años",
        content_words="acuerdo cosas cuenta empleo estado estados general lugar mayor medio modo "
        "poder tiempo trabajo trata uso valor verdad",
        verb_endings="ó|aron|ieron|ando|iendo|mente|aban?|[aei]rán?|[aei]rse|[aei]mos|izan|tran",
    ),
    "fr": Language(
        "french",
        articles="le la les l un une son sa ses leur leurs ce cet cette ces",
        prepositions="à au aux en dans sur par",
        joiners="de d du des",
        before_verbs="a ont avait avaient aurait avoir avons est sont était étaient été être sera "
        "seront s se n ne pas il ils elle elles on nous qui peut doit",
        stop_words="lundi mardi mercredi jeudi vendredi samedi dimanche janvier février avril mai "
        "juin juillet août septembre octobre novembre décembre an ans hier lieu cas cours suite "
        "également déjà faire",
        content_words="droite dos essai effet état extérieur force mine mot naturel naturelle "
        "naturelles parole personnes pièce premier retour sein tenant valeur vol voie",
        elided="(?i:[ld]|(?:jus|lors|puis|quoi)?qu)|[cjmnst]|[CJMNST](?=.[a-zà-ÿ])",
        verb_endings="aient|[^lftr]ait|èrent|[ei]ront|[ei]ra|[ei]rait|ez|[ae]mment|[iu]quement"
        "|[ae]llement|alement|ivement|eusement|issent|isent",
    ),
    "it": Language(
        "italian",
        articles="il lo la i gli le l un uno una",
        prepositions="al alla all ai agli alle nel nella nell nei negli nelle sul sulla sull sui "
        "dal dalla dall in con",
        joiners="di d del dello della dell dei degli delle",
        before_verbs="si ha hanno aveva abbiamo è sono viene vengono può possono deve non",
        stop_words="lunedì martedì mercoledì giovedì venerdì sabato domenica gennaio febbraio "
        "marzo aprile maggio giugno luglio agosto settembre ottobre novembre dicembre",
        content_words="città consiglio forza futuro generale gruppo lavoro mondo paese persone "
        "registrazione stati tempo titolo uomo vita",
        elided="(?i:[cdl]|un|(?:a|da|de|ne|su|que)ll|quest|anch|senz|com)",
        verb_endings="ò|mente|[ae]ndo|[aei]vano|[ai]rono|[ei]ranno|[ei]rà|iamo|[aei]rsi|iscono",
    ),
    "nl": Language(
        "dutch",
        articles="de het een hun",
        prepositions="in op met voor bij door naar deze",
        joiners="van",
        before_verbs="te wij we hij ze zich",
        content_words="weg",
    ),
    "pt": Language(
        "portuguese",
        articles="o a os as um uma uns umas seu sua seus suas",
        prepositions="no na nos nas ao à aos às pelo pela pelos pelas em com",
        joiners="de do da dos das",
        before_verbs="se foi foram ser sido vai vão pode podem deve devem não",
        content_words="apoio área caminho conselho corrente direita estado geral grupo local "
        "maioria nível obra poder posição povo relação sistema tempo trabalho valor viagem",
        verb_endings="ou|[aei]ram|[aei]ndo|mente|avam?|[aei]rá|[aei]mos|[^h]am",
    ),
    "ru": Language(
        "russian",
        prepositions="в во на для о об по при из от к с со у",
        content_words="вода война глаз голова голос город деньги дом дорога душа жена женщина "
        "жизнь земля книга лицо люди мать машина мир мира москва народ отец пол ребенок россия "
        "рука русский свет сила слово советский страна улица человек",
        verb_endings="[аеиыя]ть|ся|[аяею]ет|[аяеу]ют|[аи]л[аи]?(?<!иал)(?<!нал)(?<!сил[аи])"
        "(?<!иала)(?<!нала)",
    ),
    "sv": Language(
        "swedish",
        articles="en ett den det de sin sitt sina",
        prepositions="i på med om till från vid",
        joiners="av för",
        before_verbs="vi han hon man kan ska bör måste inte",
        content_words="beslut höger vänster",
        verb_endings="ades?|erar|eras|erats?",
    ),
}


def language_code(language: str) -> str:
    """Give "pt" for "pt", "PT", "pt-BR" or "Portuguese"."""
    code = re.split("[-_]", language.strip().lower())[0]
    return next((own for own, row in LANGUAGES.items() if row.name == code), code)


def row_of(code: str) -> Language:
    """Give a language's row. One that is not supported has an empty one."""
    return LANGUAGES.get(code, Language(""))


@functools.cache
def stop_words(code: str) -> frozenset[str]:
    """Give the words that neither start nor end a phrase; none for a language with no list."""
    import stopwordsiso

    row = row_of(code)
    own = f"{row.articles} {row.prepositions} {row.joiners} {row.before_verbs} {row.stop_words}"
    listed = {*stopwordsiso.stopwords(code), *own.split()}
    return frozenset(listed.difference(row.content_words.split()))


def without_elisions(text: str, code: str) -> str:
    """Put a space for the apostrophe of "l'eau", so that it is two words. Offsets stay."""
    elided = row_of(code).elided
    return re.sub(rf"\b({elided})['\u2019\u02bc](?=\w)", r"\1 ", text) if elided else text
