"""What every keyphrase extractor offers."""

import abc
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any, NamedTuple, Self, TypeVar

from glocal_jax.errors import InputError
from glocal_jax.extraction import checks
from glocal_jax.extraction.checks import TextWarning as TextWarning
from glocal_jax.extraction.results import Keyphrase, WordGraph, WordWeight
from glocal_jax.extraction.selection import Listing, Selection

_CHUNK_TEXTS, _CHUNK_CHARACTERS = 512, 400_000

T = TypeVar("T")


def chunked(
    items: Iterable[T], length: Callable[[T], int], characters: int = _CHUNK_CHARACTERS
) -> Iterator[list[T]]:
    """Group texts by their number and `length`. The first groups are small, to be done soon."""
    chunk: list[T] = []
    size, room = 16, characters
    for item in items:
        chunk.append(item)
        room -= length(item)
        if len(chunk) == size or room <= 0:
            yield chunk
            chunk, size, room = [], min(4 * size, _CHUNK_TEXTS), characters
    if chunk:
        yield chunk


# Characters, or some twenty papers. After each such group the host waits for the network.
_READ_AHEAD = 1_000_000


class Text(NamedTuple):
    """A text that has been checked, and the language that it is read in."""

    text: str
    language: str


class Extractor(abc.ABC):
    """Finds the keyphrases of texts. `load` and `train` give one. It keeps no state between texts.

    Attributes:
        styles: the kinds of phrases that it can give; the first is its default.
        multilingual: whether it identifies a text's language, and reads others than English.

    Example:
        >>> import glocal_jax
        >>> model = glocal_jax.load("textrank")
        >>> model.extract("Tidal turbines are under the sea.", top=1)
        [Keyphrase(text='Tidal turbines', score=..., spans=[(0, 14)])]
    """

    english = True
    multilingual = False
    for_posts = False  # then its phrases are a set of tagged spans, not the top of a ranking
    uses_jax = False  # then it cannot be used in a forked process
    styles: tuple[str, ...] = ()

    def extract(
        self,
        text: str,
        top: int = 10,
        *,
        style: str | None = None,
        language: str = "auto",
        vocabulary: Collection[str] | None = None,
        stop_words: Collection[str] | None = None,
        **options: Any,
    ) -> list[Keyphrase]:
        """Give the keyphrases of a text.

        Args:
            text: the text itself, not a file's name.
            top: the most phrases to give.
            style: one of the model's `styles`.
            language: a code such as "fr", or "auto" to identify it. Only the shipped `papers`
                takes another than "en". One that it does not support gives a warning.
            vocabulary: rank only these terms, which are found in any inflection or spelling.
            stop_words: leave out any phrase that holds one of these, in any case or inflection.
            **options: `min_score` is the least score, and `min_words` and `max_words` bound a
                phrase's length. `exclude` lists phrases to leave out. `nested=False` drops a
                phrase that lies within a better one, or holds one. `max_overlap` drops a phrase
                that has more than this share of its stems in common with a better one.

        Returns:
            At most `top` phrases, best first.

        Example:
            >>> import glocal_jax
            >>> text = "Novel solar cells raise the quality of life in remote villages."
            >>> terms = ["solar cell", "quality of life", "wind farm"]
            >>> found = glocal_jax.load("textrank").extract(text, vocabulary=terms)
            >>> sorted(phrase.text for phrase in found)
            ['quality of life', 'solar cells']
        """
        selection = Selection(
            top, language=language, vocabulary=vocabulary, stop_words=stop_words, **options
        )
        checked = self._checked(text, language)
        [ranking] = self.styled(style)._rank_each([checked])
        return self._choose(checked, ranking, selection)

    def extract_many(
        self, texts: Iterable[str], top: int = 10, *, style: str | None = None, **options: Any
    ) -> Iterator[list[Keyphrase]]:
        """Give the keyphrases of many texts, scored in batches, which is quicker than one by one.

        Args:
            texts: any iterable, such as a column of a data frame. At most 512 are read ahead.
            top: the most phrases to give for each.
            style: one of the model's `styles`.
            **options: those of `extract`, with `language`, `vocabulary` and `stop_words`.

        Returns:
            An iterator of each text's phrases, in the order of the texts.

        Example:
            >>> import glocal_jax
            >>> model = glocal_jax.load("textrank")
            >>> for phrases in model.extract_many(["On tidal turbines.", "Photosynthesis."], top=1):
            ...     print(phrases[0].text)
            tidal turbines
            Photosynthesis
        """
        if isinstance(texts, str | bytes):
            raise TypeError("extract_many takes a list of texts; for one string, use extract")
        if hasattr(texts, "columns"):
            raise TypeError(
                'extract_many takes texts, not a table; pass a column, as table["text"]'
            )
        selection, model = Selection(top, **options), self.styled(style)
        self.language_of("", selection.language)  # a refusal does not wait for the first text
        checked = (self._checked(text, selection.language) for text in texts)
        return (
            self._choose(text, ranking, selection)
            for chunk in chunked(checked, lambda each: len(each.text), _READ_AHEAD)
            for text, ranking in zip(chunk, model._rank_each(chunk), strict=True)
        )

    def language_of(self, text: str, language: str = "auto") -> str:
        """Give the language that `extract` reads a text in.

        Args:
            text: the text.
            language: as for `extract`.

        Returns:
            An ISO 639 code. It is always "en" for a model that is not `multilingual`. An abstract
            with its English translation has the code of the other language.

        Example:
            >>> import glocal_jax
            >>> glocal_jax.load("textrank").language_of("Tidal turbines are under the sea.")
            'en'
        """
        from glocal_jax.text.identification import identify
        from glocal_jax.text.languages import language_code

        code = language_code(language)
        if code == "auto":
            return identify(text) if self.multilingual else "en"
        if code != "en" and not self.multilingual:
            raise InputError(f"only the shipped papers model takes the language {language!r}")
        return code

    def attention(self, text: str) -> list[WordWeight]:
        """Give a post model's attention on each token.

        Args:
            text: a post.

        Returns:
            `(start, end, weight)` for each token; the weights sum to one. Other models give none.

        Example:
            >>> import glocal_jax
            >>> glocal_jax.load("textrank").attention("Off to the marathon!")
            []
        """
        return []

    def word_graph(self, text: str, size: int = 36) -> WordGraph | None:
        """Give a paper model's most central words, and its attention among them.

        Args:
            text: an English text.
            size: the most words to give.

        Returns:
            The `words`, their `beta`, and `edges` as `(sender, receiver, attention)`. Other
            models give None.

        Example:
            >>> import glocal_jax
            >>> glocal_jax.load("papers").word_graph("Tidal power is steady power.", size=1).words
            ['...']
        """
        return None

    def explain(
        self, text: str, top: int = 10, *, style: str | None = None, **options: Any
    ) -> tuple[list[Keyphrase], WordGraph | None, list[WordWeight]]:
        """Give all that the HTML report shows of a text, from one analysis.

        Args:
            text: the text.
            top: the most phrases to give.
            style: one of the model's `styles`.
            **options: those of `extract`.

        Returns:
            What `extract`, `word_graph` and `attention` give. Only English has a word graph.

        Example:
            >>> import glocal_jax
            >>> phrases, graph, attention = glocal_jax.load("textrank").explain("Tidal turbines.")
        """
        selection, model = Selection(top, **options), self.styled(style)
        checked = self._checked(text, selection.language)
        if checked.language == "en":
            ranking, graph = model._rank_with_graph(text)
        else:
            [ranking], graph = model._rank_each([checked]), None
        return self._choose(checked, ranking, selection), graph, self.attention(text)

    def styled(self, style: str | None) -> Self:
        """Give this model with another default style. The two share their weights.

        Args:
            style: one of its `styles`, or None for the model as it is.

        Example:
            >>> import glocal_jax
            >>> glocal_jax.load("papers").styled("indexer").styles
            ('indexer', 'author')
        """
        if style is None:
            return self
        if style not in self.styles:
            has = f"it has {' and '.join(self.styles)}" if self.styles else "it has no styles"
            raise InputError(f"this model has no style {style!r}: {has}")
        return self._in_style(style)

    def _in_style(self, style: str) -> Self:
        return self

    def _listing(self) -> Listing:
        return Listing()

    def _rank_with_graph(self, text: str) -> tuple[Iterator[Keyphrase], WordGraph | None]:
        """Give a text's ranking and its word graph. A model may make both from one analysis."""
        [ranking] = self._rank([text])
        return ranking, self.word_graph(text)

    @abc.abstractmethod
    def _rank(self, texts: list[str]) -> Iterable[Iterator[Keyphrase]]:
        """Give all of each English text's phrases, best first, built as they are asked for."""

    def _rank_each(self, texts: list[Text]) -> Iterable[Iterator[Keyphrase]]:
        """Rank checked texts. A `multilingual` model ranks each one in its own language."""
        return self._rank([each.text for each in texts])

    def _choose(
        self, text: Text, ranking: Iterator[Keyphrase], selection: Selection
    ) -> list[Keyphrase]:
        if selection.vocabulary is not None:
            from glocal_jax.extraction.vocabulary import vocabulary_of

            vocabulary = vocabulary_of(tuple(selection.vocabulary))
            ranking = vocabulary.rank(text.text, text.language, ranking)
        return selection(ranking, text.language, self._listing())

    def _checked(self, text: str, language: str = "auto") -> Text:
        if self.uses_jax:
            checks.check_not_forked()
        checks.check_text(text)
        code = self.language_of(text, language)
        checks.check_supported(code)
        if code == "en" and self.english:
            checks.check_script(text)
        return Text(text, code)
