"""A spaCy pipeline component: `nlp.add_pipe("glocal", config={"top": 5})`."""

import functools
from pathlib import Path
from typing import Any

from spacy.language import Language
from spacy.tokens import Doc

from glocal_jax.extraction import Extractor
from glocal_jax.extraction.selection import Selection
from glocal_jax.models.loading import METHODS, load, shipped_models


class _Deferred:
    """A model that is opened when it is first used, and not when spaCy merely asks for its type."""

    def __init__(self, source: str, style: str | None) -> None:
        self._source, self._style = source, style

    @functools.cached_property
    def _opened(self) -> Extractor:
        return load(self._source).styled(self._style)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._opened, name)

    def __reduce__(self) -> tuple[type, tuple[str, str | None]]:
        return _Deferred, (self._source, self._style)


class KeyphraseComponent:
    """Puts each occurrence in `doc.spans["keyphrases"]`, and the phrases in `doc._.keyphrases`.

    A model that was trained with a spaCy pipeline's tags takes them from the Doc. The model is
    opened for the first text, so that each process of `nlp.pipe(n_process=2)` opens its own.
    """

    def __init__(self, model: str, top: int, options: dict[str, Any]) -> None:
        options = dict(options)
        self.model: Extractor | _Deferred = _Deferred(model, options.pop("style", None))
        self.selection = Selection(top, **options)
        if model == "hatr" or not (model in (*METHODS, *shipped_models()) or Path(model).is_dir()):
            load(model)  # raises now, with the cause
        if not Doc.has_extension("keyphrases"):
            Doc.set_extension("keyphrases", default=None)

    def __call__(self, doc: Doc) -> Doc:
        # spaCy imports this module in every program, so JAX is imported only here.
        from glocal_jax.papers.model import PaperModel
        from glocal_jax.text.spacy_tags import tokens_from_doc

        model = self.model._opened if isinstance(self.model, _Deferred) else self.model
        if isinstance(model, PaperModel) and model.pipeline:
            phrases = model.extract_tagged(doc.text, tokens_from_doc(doc), self.selection)
        else:
            phrases = model.extract(doc.text, **vars(self.selection))
        doc._.keyphrases = list(map(vars, phrases))  # plain, so that the Doc can be saved
        spans = (
            doc.char_span(*at, label=p.text, alignment_mode="expand")
            for p in phrases
            for at in p.spans
        )
        doc.spans["keyphrases"] = [span for span in spans if span is not None]
        return doc


@Language.factory("glocal", default_config={"model": "papers", "top": 10, "options": {}})
def make_component(
    nlp: Language, name: str, model: str, top: int, options: dict
) -> KeyphraseComponent:
    return KeyphraseComponent(model, top, options)
