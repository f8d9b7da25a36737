"""Read the posts of an X or Twitter archive: a script that assigns one JSON list."""

import html
from collections.abc import Iterator

from glocal_jax.errors import InputError
from glocal_jax.readers.documents import Document
from glocal_jax.readers.limits import MAX_ARCHIVE_BYTES
from glocal_jax.readers.source import Source
from glocal_jax.readers.tables.json_records import parse_json


def read(source: Source) -> Iterator[Document | InputError]:
    """Yield a document for each of the user's own posts."""
    name, _, value = source.text(MAX_ARCHIVE_BYTES).partition("=")
    try:
        items = parse_json(value.rstrip("; \t\r\n\x1a"))
    except ValueError as error:
        raise InputError(f"{source.path}: {error}") from error
    if not isinstance(items, list) or not any(part in name for part in ("tweet.", "tweets")):
        raise InputError(f"{source.path}: not the posts of an X archive, which are in tweets.js")
    for number, item in enumerate(items, 1):
        post = item.get("tweet", item) if isinstance(item, dict) else {}
        match post:
            case {"retweeted_status": _}:
                continue
            case {"noteTweet": {"core": {"text": str(text)}} as note}:  # a long post, not escaped
                id_ = note.get("noteTweetId", f"{source.path}:{number}")
                yield Document(str(id_), text, fields=note)
            case {"full_text": str(text)} | {"text": str(text)}:
                if not text.startswith("RT @"):
                    id_ = post.get("id_str") or post.get("id", f"{source.path}:{number}")
                    yield Document(str(id_), html.unescape(text), fields=post)
            case _:
                yield InputError(f'{source.path}, post {number}: it has no "full_text"')
