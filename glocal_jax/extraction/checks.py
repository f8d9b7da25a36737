"""Refuse what is no text and a forked process, and warn of a text that a model is not for."""

import os
import re
import warnings

from glocal_jax.readers.limits import check_length

_FILE_NAME = re.compile(
    r"\S+\.(txt|text|md|pdf|html?|jsonl?|csv|tsv|gz|docx?|tex|ris|n?bib|n?xml)", re.IGNORECASE
)


class TextWarning(UserWarning):
    """A text is not what the model is for."""


def _warn(message: str) -> None:
    warnings.warn(message, TextWarning, stacklevel=5)  # the caller of `extract`


def check_text(text: str) -> None:
    if not isinstance(text, str):
        hint = "; read the file first" if isinstance(text, os.PathLike) else ""
        raise TypeError(f"a text must be a str, not {type(text).__name__}{hint}")
    check_length(len(text), "the text")
    if len(text) < 1000 and _FILE_NAME.fullmatch(text) and "://" not in text:
        _warn(f"{text!r} looks like a file name: pass the file's text, not its name")


def check_script(text: str) -> None:
    from glocal_jax.text.identification import in_other_script

    if in_other_script(text):
        _warn("the model is for English, and this text is in another script")


def check_supported(code: str) -> None:
    from glocal_jax.text.languages import LANGUAGES

    if code not in LANGUAGES:
        others = ", ".join(own for own in LANGUAGES if own != "en")
        _warn(
            f"the language {code!r} is not supported, so its phrases may be poor: "
            f"the model is for English and {others}"
        )


_owner: int | None = None  # the process that first used a model; a forked one inherits this


def check_not_forked() -> None:
    """Refuse a forked process. Call this before JAX or Orbax is used.

    JAX's threads do not survive a fork, so the process would wait for them for ever.
    """
    global _owner
    _owner = _owner or os.getpid()
    if _owner != os.getpid():
        raise RuntimeError(
            "this process was forked after a model was loaded, and JAX would hang in it; spawn "
            'it instead, with multiprocessing.set_start_method("spawn")'
        )
