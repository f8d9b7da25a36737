"""Limits on input, set well above what real documents need."""

from glocal_jax.errors import InputError

MAX_CHARACTERS = 20_000_000  # in one document, record or line; a long novel has 3 million
MAX_TEXT_BYTES = 4 * MAX_CHARACTERS  # of a file that is read whole, after decompression
MAX_ARCHIVE_BYTES = 250_000_000  # of a JSON list, a workbook or X's posts, which come in parts
MAX_BINARY_BYTES = 1_000_000_000  # of a PDF or Word file, which is mostly pictures
MAX_ELEMENTS = 2_000_000  # in XML that is parsed at once; Word takes a few thousand for a page
MAX_CELLS = 30_000_000  # of a sheet, from A1 to its last row and column


def too_long(name: str) -> InputError:
    """Make the error for a text of more than `MAX_CHARACTERS`."""
    return InputError(f"{name}: over the limit of {MAX_CHARACTERS:,} characters; split it")


def check_length(characters: int, name: str) -> None:
    """Refuse a text of more than `MAX_CHARACTERS`."""
    if characters > MAX_CHARACTERS:
        raise too_long(name)


def check_size(size: int, limit: int, name: str, unpacked: bool) -> None:
    """Refuse more than `limit` bytes. `unpacked` says that they were counted after unpacking."""
    if size > limit:
        raise InputError(f"{name}: over the limit of {limit // 10**6:,} MB{' unpacked' * unpacked}")


def check_elements(n_element: int, name: str) -> None:
    """Refuse XML of more than `MAX_ELEMENTS`."""
    if n_element > MAX_ELEMENTS:
        raise InputError(f"{name}: over the limit of {MAX_ELEMENTS:,} XML elements; split it")
