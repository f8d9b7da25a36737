"""Read the posts of a Mastodon archive: an ActivityPub outbox."""

from collections.abc import Iterator

from glocal_jax.errors import InputError
from glocal_jax.readers.documents import Document
from glocal_jax.readers.limits import MAX_ARCHIVE_BYTES
from glocal_jax.readers.markup.html import visible_text
from glocal_jax.readers.source import Source
from glocal_jax.readers.tables.json_records import parse_json


def read(source: Source) -> Iterator[Document | InputError]:
    """Yield a document for each of the user's own posts."""
    text = source.text(MAX_ARCHIVE_BYTES)
    try:
        outbox = parse_json(text)
    except ValueError as error:
        raise InputError(f"{source.path}: {error}") from error
    if not isinstance(outbox, dict) or not isinstance(outbox.get("orderedItems"), list):
        raise InputError(f'{source.path}: not an outbox: it has no "orderedItems"')
    for number, activity in enumerate(outbox["orderedItems"], 1):
        match activity:
            case {"type": "Create", "object": {"content": str(content)} as post}:
                id_ = post.get("id") or f"{source.path}:{number}"
                yield Document(str(id_), visible_text(content), fields=post)
            case {"type": "Create"}:
                yield InputError(f'{source.path}, post {number}: it has no "content"')
