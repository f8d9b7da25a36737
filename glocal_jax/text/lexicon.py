"""TextBlob's English lexicon: each word's likeliest Penn Treebank tag.

TextBlob imports NLTK, which would double a short command's time. So it is imported once, and the
lexicon is kept in the cache.
"""

import contextlib
import functools
import gzip
import warnings
import zlib
from importlib.metadata import version

from glocal_jax.storage.cache import cache_folder
from glocal_jax.storage.folders import written_whole


def _from_textblob() -> dict[str, str]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # it leaves its file open
        from textblob import en

        return dict(en.lexicon.items())


@functools.cache
def penn_tags() -> dict[str, str]:
    path = cache_folder() / "lexicon" / f"textblob-{version('textblob')}.txt.gz"
    with contextlib.suppress(OSError, EOFError, ValueError, zlib.error):  # missing or damaged
        fields = gzip.decompress(path.read_bytes()).decode().split(" ")
        return dict(zip(fields[::2], fields[1::2], strict=True))
    tags = _from_textblob()
    with contextlib.suppress(OSError), written_whole(path) as file:  # failing only costs time
        file.write(gzip.compress(" ".join(map(" ".join, tags.items())).encode(), 1))
    return tags
