"""The languages that the `papers` model reads. To add one, add a row to `LANGUAGES`.

A language's stop words come from stopwordsiso. Its lists were drawn partly by frequency, as were
spaCy's, so they hold some nouns and adjectives and lack some function words. A row mends both.
"""

import dataclasses
import functools
import re

APOSTROPHES = "'\u2019\u02bc\u2018\u00b4`"
_BLANK = "\u2060"  # an invisible character: part of a token, but not of its word
_RAISED_DOTS = "\u00b7\u2022\u2027\u22c5\u2219\u30fb"


@dataclasses.dataclass(frozen=True)
class Language:
    """What is known of a language beside its stop list. A list of words is split at spaces."""

    name: str  # in English, as Snowball names its stemmer
    articles: str = ""  # and possessives: a noun phrase starts after one, and a verb ends before
    prepositions: str = ""  # after which a noun phrase often starts
    joiners: str = ""  # that may stand within a phrase, as "of" does
    conjunctions: str = ""  # "and" and "or"
    before_verbs: str = ""  # auxiliaries and pronouns, which no noun follows at once
    stop_words: str = ""  # that the stop list lacks, with the days and months that date a report
    content_words: str = ""  # that the stop list holds, though they name topics
    # Also in the stop list. They name a topic only in a noun phrase: "o meio ambiente", but not
    # "por meio de".
    common_words: str = ""
    after_articles: str = ""  # function words that are nouns after an article: "l'été", "el ser"
    elided: str = ""  # a pattern for the words that an apostrophe ties to the next
    gender_endings: str = ""  # a pattern for the second ending of "Lehrer:innen" or "alumnos/as"
    verb_endings: str = ""  # a pattern for endings of verbs and adverbs that few nouns have
    capital_nouns: bool = False  # every noun has a capital, so a capital marks no name
    stop_lemmas: bool = False  # the stop list has one form of a word, which stands for all


LANGUAGES = {
    "en": Language("english", articles="the a an its their", prepositions="in on", joiners="of"),
    "de": Language(
        "german",
        articles="der die das den dem des ein eine einen einem einer eines",
        prepositions="im am vom zum zur beim",
        joiners="der des von für",
        conjunctions="und oder",
        stop_words="anhand aufgrund außerhalb beispielsweise bevor bezüglich bzw ebenfalls falls "
        "gemäß hierbei hierfür hierzu hinsichtlich innerhalb insbesondere jeweils mehrere mehreren "
        "mehrerer mittels obwohl pro sodass sofern sogar somit sowohl trotz usw weder wobei "
        "wodurch zudem",
        content_words="dasein ei gott macht mann mensch menschen mittel ordnung recht rechte "
        "startseite suche uhr weg wissen zeit",
        common_words="allgemeinen ende grosse grossen große großen großer großes gute guter kleine "
        "kleinen kleiner lange neue neuen rechten rechter sache tag tat teil",
        gender_endings=rf"(?:[:*_/{_RAISED_DOTS}]|/-)[iI]n(?:nen|\b)|\(in(?:nen)?\)"
        r"|[:*/](?:e[mnr]?|[nr])\b",
        verb_endings="[^emnrs]",  # an adjective before a noun ends in one of these
        capital_nouns=True,
    ),
    "es": Language(
        "spanish",
        articles="el la los las un una unos unas su sus",
        prepositions="al en con sobre entre este esta",
        joiners="de del por",
        conjunctions="y e o u",
        before_verbs="se ha han había habían he hemos sido fue fueron puede pueden debe deben",
        stop_words="lunes martes miércoles jueves viernes sábado domingo enero febrero marzo "
        "abril mayo junio julio agosto septiembre octubre noviembre diciembre año años "
        "acerca alguien asimismo cuya cuyas cuyo cuyos diez etc mil obstante",
        content_words="acuerdo cosas cuenta empleo estado estados general lugar mayor medio "
        "modo pais poder sal tiempo trabajo trata uso valor verdad",
        common_words="breve buena buenas día embargo fin final gran grandes horas momento nueva "
        "nuevas nuevo nuevos parte pasado raras total",
        after_articles="bien mal saber ser",
        gender_endings=r"/(?:as?|os?|es)\b|\((?:as?|os?|es)\)s?",
        verb_endings="ó|aron|ieron|ando|iendo|mente|aban?|[aei]rán?|[aei]rse|[aei]mos|izan|tran",
    ),
    "fr": Language(
        "french",
        articles="le la les l un une son sa ses leur leurs ce cet cette ces",
        prepositions="à au aux en dans sur par",
        joiners="de d du des",
        conjunctions="et ou",
        before_verbs="a ont avait avaient aurait avoir avons est sont était étaient été être sera "
        "seront s se n ne pas il ils elle elles on nous qui peut doit",
        stop_words="lundi mardi mercredi jeudi vendredi samedi dimanche janvier février avril mai "
        "juin juillet août septembre octobre novembre décembre an ans hier lieu suite "
        "également déjà faire auprès autour ensuite faut jamais lorsqu presque puisqu quoiqu",
        content_words="droite dos essai effet état extérieur force mine mot naturel naturelle "
        "naturelles parole personnes pièce premier retour sein tenant valeur vol voie",
        common_words="bas cas cours haut maximale minimale multiple multiples nouveau nouveaux "
        "ouvert ouverte ouverts passé première rare rares relative sujet tente unique",
        after_articles="bien être été personne",
        elided="(?i:[ld]|(?:jus|lors|puis|quoi)?qu)|[cjmnst]|[CJMNST](?=.[a-zà-ÿ])",
        gender_endings=rf"(?:[{_RAISED_DOTS}][a-zè]{{1,6}})+\b|\([a-zè]{{0,4}}es?\)s?"
        r"|[./](?:[lnt]?e|t?rice|euse|ère|ive|se|fe)(?:[./]?s)?\b"
        r"|-(?:(?:[lnt]e|se|fe)-s|(?:e|t?rice|euse|ère|ive)(?:-?s)?)\b(?!-)",
        verb_endings="aient|[^lftr]ait|èrent|[ei]ront|[ei]ra|[ei]rait|ez|[ae]mment|[iu]quement"
        "|[ae]llement|alement|ivement|eusement|issent|isent",
    ),
    "it": Language(
        "italian",
        articles="il lo la i gli le l un uno una",
        prepositions="al alla all ai agli alle nel nella nell nei negli nelle sul sulla sull sui "
        "dal dalla dall in con",
        joiners="di d del dello della dell dei degli delle",
        conjunctions="e ed o",
        before_verbs="si ha hanno aveva abbiamo è sono viene vengono può possono deve non",
        stop_words="lunedì martedì mercoledì giovedì venerdì sabato domenica gennaio febbraio "
        "marzo aprile maggio giugno luglio agosto settembre ottobre novembre dicembre "
        "affinché alcune almeno altra appena ce essa esse essi esso lì molte né nonché ormai "
        "ovvero poche pochi presso propri propria proprie qualsiasi quegli quei quell sé sì "
        "tramite",
        content_words="citta città consiglio forza futuro generale gruppo lavoro mondo paese "
        "peccato persone piedi registrazione tempo titolo uomo vita",
        common_words="attesa caso cima doppio fine gente giorno grande lungo luogo mezzo "
        "minimi momento nome nuovi nuovo parte posteriore posto stati stato",
        after_articles="bene essere male",
        elided=r"(?!O|[Ss]ant)[^\W\d_]+(?=.(?i:[aeiouhàèéìòù\d]))|(?i:[dl]|(?:a|da|de|ne|su)ll)",
        gender_endings=r"/(?:[aeio]|esse|essa|t?ric[ei])\b",
        verb_endings="ò|mente|[ae]ndo|[aei]vano|[ai]rono|[ei]ranno|[ei]rà|iamo|[aei]rsi|iscono",
    ),
    "nl": Language(
        "dutch",
        articles="de het een hun",
        prepositions="in op met voor bij door naar deze",
        joiners="van",
        conjunctions="en of",
        before_verbs="te wij we hij ze zich",
        stop_words="allemaal anderen bijvoorbeeld daarbij daarmee daarnaast daarvan daarvoor "
        "dezelfde één elkaar enkele ervan hierbij hierdoor hiervan hiervoor indien langs m'n mee "
        "naast ten ter vele waarbij waardoor waarin waarmee waarop waarvan z'n zeer zo'n zoveel "
        "zowel",
        content_words="weg",
        common_words="vrij",
        after_articles="haar weer wezen wil",
        gender_endings=r"\((?:e|es|s?ter)\)",
    ),
    "pt": Language(
        "portuguese",
        articles="o a os as um uma uns umas seu sua seus suas",
        prepositions="no na nos nas ao à aos às pelo pela pelos pelas em com sobre",
        joiners="de do da dos das",
        conjunctions="e ou",
        before_verbs="se foi foram ser sido vai vão pode podem deve devem não",
        stop_words="algum alguma alguém apesar comigo disso entanto entretanto mim muita muitas "
        "nenhum ninguém porém pra quase si tais todavia várias",
        content_words="apoio área caminho conselho corrente direita estado geral grupo local "
        "maioria nível obra poder posição povo relação sistema tempo trabalho valor viagem",
        common_words="baixo boas dia final fim forma grande grandes lugar maior meio menor "
        "máximo noite nome nova novas novo novos número pessoas ponto pontos questão tipo verdade",
        after_articles="bem mal",
        gender_endings=r"/(?:as?|os?|es)\b|\((?:as?|os?|es)\)s?",
        verb_endings="ou|[aei]ram|[aei]ndo|mente|avam?|[aei]rá|[aei]mos|[^h]am",
    ),
    "ru": Language(
        "russian",
        prepositions="в во на для о об по при из от к с со у",
        conjunctions="и или",
        stop_words="благодаря включая вместо всякий данный ибо иначе итак ко либо любой многие "
        "например несмотря помимо поскольку посредством поэтому прежде причем пусть ради свыше "
        "сквозь согласно среди являться",
        content_words="белый взгляд вечер вода война глаз голова голос город дверь деньги дом "
        "дорога душа жена женщина жизнь земля книга комната лицо люди мать машина мир мира москва "
        "мочи народ нога ночь отец плечо пол поры правда ребенок россия рука русский свет сила "
        "слово советский стол страна товарищ улица утро человек",
        common_words="большой вид вопрос времени время главный данные данными данных дел дело день "
        "маленький место новый путь работа ряд случай старый сторона часть",
        verb_endings="[аеиыя]ть|ся|[аяею]ет|[аяеу]ют|[аи]л[аи]?(?<!иал)(?<!нал)(?<!сил[аи])"
        "(?<!иала)(?<!нала)",
        stop_lemmas=True,
    ),
    "sv": Language(
        "swedish",
        articles="en ett den det de sin sitt sina",
        prepositions="i på med om till från vid",
        joiners="av för",
        conjunctions="och eller",
        before_verbs="vi han hon man kan ska bör måste inte",
        stop_words="alls annars borde både dessutom endast hos ifrån igenom istället kring medan "
        "nästan per samt själva trots varandra via vissa vore ändå",
        content_words="beslut höger vänster",
        common_words="dag god goda hög låt nummer rätt sex små stor stora tidig",
        verb_endings="ades?|erar|eras|erats?",
    ),
}


def language_code(language: str) -> str:
    """Give "pt" for "pt", "PT", "pt-BR" or "Portuguese"."""
    code = re.split("[-_]", language.strip().lower())[0]
    return next((own for own, row in LANGUAGES.items() if row.name == code), code)


def row_of(code: str) -> Language:
    """Give a language's row. A language that is not supported has an empty one."""
    return LANGUAGES.get(code) or Language("")


@functools.cache
def core_words(code: str) -> frozenset[str]:
    """Give a language's commonest function words, for which no stop list has to be loaded."""
    row = row_of(code)
    lists = row.articles, row.prepositions, row.joiners, row.conjunctions, row.before_verbs
    return frozenset(" ".join(lists).split())


@functools.cache
def stop_words(code: str) -> frozenset[str]:
    """Give the words that neither start nor end a phrase. A language with no list has none."""
    import stopwordsiso

    row = row_of(code)
    listed = {*stopwordsiso.stopwords(code), *core_words(code), *row.stop_words.split()}
    return frozenset(listed.difference(row.content_words.split(), row.common_words.split()))


def with_plain_words(text: str, code: str) -> str:
    """Rewrite a text so that the tokeniser finds its words. Every offset stays the same.

    The apostrophe of "l'eau" becomes a space, which makes two words. The second ending of
    "Lehrer:innen" becomes invisible, which makes one token that reads as "Lehrer".
    """
    row = row_of(code)
    if row.elided:
        text = re.sub(rf"\b({row.elided})[{APOSTROPHES}](?=\w)", r"\1 ", text)
    if row.gender_endings:
        endings = rf"(?<=[^\W\d_]{{2}})(?:{row.gender_endings})"
        text = re.sub(endings, lambda ending: _BLANK * len(ending[0]), text)
    return text
