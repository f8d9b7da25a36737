"""`glocal_jax.load`. JAX is imported only when a model that needs it is opened."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any

from glocal_jax.errors import InputError
from glocal_jax.extraction import Extractor
from glocal_jax.extraction.checks import check_not_forked

_PRETRAINED = Path(__file__).parents[1] / "pretrained"


def shipped_models() -> dict[str, Path]:
    return {
        header.parent.name: header.parent for header in sorted(_PRETRAINED.glob("*/glocal.json"))
    }


def load(
    model: str | Path = "papers",
    *,
    gaze: str | Path | None = None,
    frequencies: str | Path | None = None,
    spacy: str | None = None,
    backend: str = "auto",
) -> Extractor:
    """Open a shipped model, an unsupervised method or a trained model's folder.

    A folder holds only settings and arrays, so opening one never runs code from it.

    Args:
        model: "papers" or "posts"; one of the methods "tfidf", "textrank", "positionrank",
            "kpminer" and "hatr"; or a folder. A name wins over a folder: write "./papers" for that.
        gaze: the reading times that "hatr" needs.
        frequencies: the BNC's word list, to go with `gaze`.
        spacy: the pipeline that tags for a model which was trained with one, or for a baseline.
        backend: what runs a model's layers. It is not stored, so any model takes any.

    Returns:
        The extractor.

    Raises:
        InputError: if the model cannot be opened, or would not use an argument.

    Example:
        >>> import glocal_jax
        >>> model = glocal_jax.load("papers")
        >>> text = "Le réchauffement climatique inquiète. On mesure le réchauffement climatique."
        >>> model.extract(text, top=1)[0].text
        'réchauffement climatique'
    """
    given = {"gaze": gaze, "frequencies": frequencies, "spacy": spacy}
    given = {name: value for name, value in given.items() if value}
    if backend != "auto":
        given["backend"] = backend
    if model in METHODS:
        return _opened(model, METHODS[str(model)], given)
    shipped = shipped_models()
    folder = shipped[model] if isinstance(model, str) and model in shipped else Path(model)
    if not folder.is_dir():
        raise InputError(
            f"{model}: no such folder, and not one of {', '.join([*shipped, *METHODS])}"
        )
    from glocal_jax.storage.models import read_header

    check_not_forked()
    opener = _posts if read_header(folder)["kind"] == "posts" else _papers
    return _opened(model, functools.partial(opener, folder), given)


def _opened(
    model: str | Path, opener: Callable[..., Extractor], given: dict[str, Any]
) -> Extractor:
    unused = [name for name in given if name not in inspect.signature(opener).parameters]
    if "backend" in unused:
        raise InputError(f"{model} has no network, so it takes no back end")
    if unused:
        raise InputError(f"{model} takes no {' and no '.join(unused)}")
    return opener(**given)


def _on_backend(model: Any, backend: str) -> Extractor:
    from glocal_jax.nn import use_backend

    check_backend(backend)
    use_backend(model.network, backend)
    return model


def _papers(folder: Path, spacy: str | None = None, backend: str = "auto") -> Extractor:
    from glocal_jax.papers.model import PaperModel

    return _on_backend(PaperModel.load(folder, spacy), backend)


def _posts(folder: Path, backend: str = "auto") -> Extractor:
    from glocal_jax.posts.model import PostModel

    return _on_backend(PostModel.load(folder), backend)


def _baseline(method: str, spacy: str | None = None) -> Extractor:
    from glocal_jax.papers.baselines import Baseline

    return Baseline(method, shipped_models()["papers"], spacy)


def _kpminer() -> Extractor:
    from glocal_jax.papers.kpminer import KPMiner

    return KPMiner(shipped_models()["papers"])


def check_backend(backend: str) -> None:
    """Raise an `InputError` that says why, if a back end cannot run on this process's devices."""
    import jax

    from glocal_jax.ops import ALL_BACKENDS

    try:
        ALL_BACKENDS.check(backend, jax.default_backend())
    except (ValueError, RuntimeError) as error:
        raise InputError(str(error)) from None


def _hatr(gaze: str | Path | None = None, frequencies: str | Path | None = None) -> Extractor:
    if gaze is None:
        raise InputError(
            "hatr needs reading times, which do not ship: name GECO or ZuCo files as gaze"
        )
    from glocal_jax.posts.gaze import read_lexicon
    from glocal_jax.posts.hatr import PostWalk

    return PostWalk(read_lexicon(gaze, frequencies))


# The unsupervised methods. Each takes the arguments of `load` that its function names.
METHODS: dict[str, Callable[..., Extractor]] = {
    **{name: functools.partial(_baseline, name) for name in ("tfidf", "textrank", "positionrank")},
    "kpminer": _kpminer,
    "hatr": _hatr,
}
