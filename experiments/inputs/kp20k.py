"""KP20k, the abstracts that CopyRNN's authors trained on."""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path

from glocal_jax.errors import InputError
from glocal_jax.readers.archives import numbered_lines
from glocal_jax.readers.documents import Document
from glocal_jax.text.documents import stem_gold

_ADDRESS = "https://github.com/memray/seq2seq-keyphrase"


def kp20k_flag(parser: argparse.ArgumentParser) -> None:
    about = f"its training file, which CopyRNN then also learns from; see {_ADDRESS}"
    parser.add_argument("--kp20k", metavar="PATH", help=about)


def locate_kp20k(path: str) -> Path:
    if not Path(path).exists():
        raise InputError(f"{path}: no such file. KP20k is linked from {_ADDRESS}")
    return Path(path)


def read_kp20k(path: str) -> Iterator[Document]:
    """Read JSON lines of "title", "abstract", and "keyword" or "keywords": a list, or "a;b"."""
    found = False
    for place, line in numbered_lines(locate_kp20k(path)):
        if not line.strip():
            continue
        found = True
        try:
            record = json.loads(line)
            listed = record.get("keywords", record.get("keyword"))
            gold = stem_gold(listed.split(";") if isinstance(listed, str) else listed)
            yield Document(place, record["title"] + "\n\n" + record["abstract"], gold)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(
                f'{place}: expected a JSON object with "title", "abstract" and "keyword"'
            ) from error
    if not found:
        raise InputError(f"{path}: holds no document")
