"""Limits on input, set well above what real documents need."""

from glocal_jax.errors import InputError

MAX_CHARACTERS = 20_000_000  # in one document or one line; a long novel has 3 million
MAX_TEXT_BYTES = 4 * MAX_CHARACTERS  # of a text or HTML file, after decompression
MAX_PDF_BYTES = 1_000_000_000  # of a PDF; 80 MB if it must be decompressed


def check_length(characters: int, name: str) -> None:
    if characters > MAX_CHARACTERS:
        raise InputError(f"{name}: over the limit of {MAX_CHARACTERS:,} characters; split it")
