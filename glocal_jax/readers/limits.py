"""Limits on input, set well above what real documents need."""

from glocal_jax.errors import InputError

MAX_CHARACTERS = 20_000_000  # in one document, record or line; a long novel has 3 million
MAX_TEXT_BYTES = 4 * MAX_CHARACTERS  # of a file that is read whole, after decompression
MAX_ARCHIVE_BYTES = 250_000_000  # of an archive of posts; X cuts its own into smaller parts
MAX_BINARY_BYTES = 1_000_000_000  # of a PDF or Word file, which is mostly pictures


def too_long(name: str) -> InputError:
    return InputError(f"{name}: over the limit of {MAX_CHARACTERS:,} characters; split it")


def check_length(characters: int, name: str) -> None:
    if characters > MAX_CHARACTERS:
        raise too_long(name)


def check_size(size: int, limit: int, name: str, unpacked: bool) -> None:
    if size > limit:
        raise InputError(f"{name}: over the limit of {limit // 10**6:,} MB{' unpacked' * unpacked}")
