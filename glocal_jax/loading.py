"""Open a model or an unsupervised method. JAX is imported only then."""

from pathlib import Path
from typing import Any

from glocal_jax.errors import InputError
from glocal_jax.extraction import Extractor
from glocal_jax.forking import check_not_forked

METHODS = ("tfidf", "textrank", "positionrank", "kpminer", "hatr")
_PRETRAINED = Path(__file__).with_name("pretrained")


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
    """Open a shipped model, an unsupervised method or a trained model's folder. No code in it runs.

    A name wins over a folder of that name; write "./papers" for the folder.

    Args:
        gaze: the reading times that "hatr" needs, and `frequencies` its BNC list, if any.
        spacy: the pipeline that tags for a model which was trained with one.
        backend: what runs a model's layers. It is not stored, so any model takes any.
    """
    if model in METHODS and backend != "auto":
        raise InputError(f"{model} has no network, so it takes no back end")
    if model == "kpminer":
        from glocal_jax.papers.kpminer import KPMiner

        return KPMiner(shipped_models()["papers"])
    if model == "hatr":
        return _hatr(gaze, frequencies)
    if model in METHODS:
        from glocal_jax.papers.baselines import Baseline

        return Baseline(str(model), shipped_models()["papers"])
    shipped = shipped_models()
    folder = shipped[model] if isinstance(model, str) and model in shipped else Path(model)
    if not folder.is_dir():
        raise InputError(
            f"{model}: no such folder, and not one of {', '.join([*shipped, *METHODS])}"
        )
    from glocal_jax.nn import use_backend
    from glocal_jax.training.storage import read_header

    check_not_forked()
    check_backend(backend)
    trained: Any
    if read_header(folder)["kind"] == "posts":
        from glocal_jax.posts.model import PostModel

        trained = PostModel.load(folder)
    else:
        from glocal_jax.papers.model import PaperModel

        trained = PaperModel.load(folder, spacy)
    use_backend(trained.network, backend)
    return trained


def check_backend(backend: str) -> None:
    """Raise an `InputError` that says why, if a back end cannot run on this process's devices."""
    import jax

    from glocal_jax.ops import ALL_BACKENDS

    try:
        ALL_BACKENDS.check(backend, jax.default_backend())
    except (ValueError, RuntimeError) as error:
        raise InputError(str(error)) from None


def _hatr(gaze: str | Path | None, frequencies: str | Path | None) -> Extractor:
    if gaze is None:
        raise InputError(
            "hatr needs reading times, which do not ship: name GECO or ZuCo files as gaze"
        )
    from glocal_jax.corpora.gaze import read_lexicon
    from glocal_jax.posts.hatr import PostWalk

    return PostWalk(read_lexicon(gaze, frequencies))
