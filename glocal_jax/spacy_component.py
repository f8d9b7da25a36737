"""A spaCy pipeline component: `nlp.add_pipe("glocal", config={"top": 5})`."""

import functools
from pathlib import Path
from typing import Any

from spacy.language import Language
from spacy.tokens import Doc

from glocal_jax.extraction import Extractor
from glocal_jax.extraction.selection import Selection
from glocal_jax.forking import check_not_forked
from glocal_jax.loading import METHODS, load, shipped_models


class KeyphraseComponent:
    """Puts each occurrence in `doc.spans["keyphrases"]`, and the phrases in `doc._.keyphrases`.

    A model that was trained with a spaCy pipeline's tags takes them from the Doc. The model is
    opened for the first text, so that each process of `nlp.pipe(n_process=2)` opens its own.
    """

    def __init__(self, model: str, top: int, options: dict[str, Any]) -> None:
        options = dict(options)
        self._source, self._style = model, options.pop("style", None)
        self.selection = Selection(top, **options)
        if model == "hatr" or not (model in (*METHODS, *shipped_models()) or Path(model).is_dir()):
            load(model)  # raises now, with the cause
        if not Doc.has_extension("keyphrases"):
            Doc.set_extension("keyphrases", default=None)

    @functools.cached_property
    def model(self) -> Extractor:
        return load(self._source).styled(self._style)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "model"}

    def __call__(self, doc: Doc) -> Doc:
        # spaCy imports this module in every program, so JAX is imported only here.
        from glocal_jax.papers.model import PaperModel
        from glocal_jax.text.spacy_tags import tokens_from_doc

        if isinstance(self.model, PaperModel) and self.model.pipeline:
            check_not_forked()
            [ranking] = self.model.rank_tokens([doc.text], [tokens_from_doc(doc)])
            phrases = self.selection(ranking)
        else:
            phrases = self.model.extract(doc.text, **vars(self.selection))
        doc._.keyphrases = [
            vars(phrase) for phrase in phrases
        ]  # plain, so that the Doc can be saved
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
