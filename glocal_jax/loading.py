"""Open a shipped or trained model. JAX is imported only when one is opened."""

from pathlib import Path

from glocal_jax.errors import InputError
from glocal_jax.extraction import Extractor

_PRETRAINED = Path(__file__).with_name("pretrained")


def shipped_models() -> dict[str, Path]:
    return {
        header.parent.name: header.parent for header in sorted(_PRETRAINED.glob("*/glocal.json"))
    }


def load(model: str | Path = "papers") -> Extractor:
    """Open a shipped model by name, or a folder written by training. No code in it is run.

    A shipped name wins over a folder of that name; write "./papers" for the folder.
    """
    shipped = shipped_models()
    folder = shipped[model] if isinstance(model, str) and model in shipped else Path(model)
    if not folder.is_dir():
        raise InputError(f"{model}: no such folder, and not a shipped model ({', '.join(shipped)})")
    from glocal_jax.papers.model import PaperModel

    return PaperModel.load(folder)
