"""Measure how often the language of a title or a sentence is identified, in all nine languages.

The text is GNOME's user help, which its translators wrote. It is Debian's `gnome-user-docs`:

    apt-get download gnome-user-docs && dpkg -x gnome-user-docs_*.deb gnome
    python -m experiments.identification gnome/usr/share/help
"""

import argparse
import json
import random
import re
from collections.abc import Iterator
from pathlib import Path

from lxml import etree

from glocal_jax.text.identification import identify
from glocal_jax.text.languages import LANGUAGES

RESULTS = Path(__file__).parent / "results" / "identification.json"
_FOLDERS = {"en": "C", "pt": "pt_BR"}  # the others have their language's code
_MALLARD = "{http://projectmallard.org/1.0/}"
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+(?=[^\sa-z])")
# For each kind of text: the element that holds it, and its least and most words.
_KINDS = {
    "titles of 1 or 2 words": ("title", 1, 2),
    "titles of 3 or more": ("title", 3, 30),
    "sentences": ("p", 4, 40),
}
_EACH = 500  # texts of a kind in a language, at most


def _pieces(folder: Path, element: str) -> Iterator[str]:
    """Yield the titles, or the paragraphs' sentences, of a language's pages."""
    for page in sorted(folder.glob("*/*.page")):
        for found in etree.parse(page).iter(_MALLARD + element):
            text = " ".join(found.xpath("string()").split())
            yield from _SENTENCE_END.split(text) if element == "p" else [text]


def texts_of(help_folder: Path, code: str, kind: str) -> list[str]:
    """Draw distinct texts of a kind. Those that the translators left in English are left out."""
    element, least, most = _KINDS[kind]
    pieces = set(_pieces(help_folder / _FOLDERS.get(code, code), element))
    if code != "en":
        pieces -= set(_pieces(help_folder / _FOLDERS["en"], element))
    fitting = sorted(text for text in pieces if least <= len(text.split()) <= most)
    return random.Random(0).sample(fitting, min(_EACH, len(fitting)))


def measure(help_folder: Path) -> dict[str, dict[str, dict[str, int]]]:
    """Count, for each kind and language, the texts and those that are rightly identified."""
    counts: dict[str, dict[str, dict[str, int]]] = {kind: {} for kind in _KINDS}
    for kind, of_kind in counts.items():
        for code in LANGUAGES:
            found = list(map(identify, texts_of(help_folder, code, kind)))
            of_kind[code] = {"texts": len(found), "right": found.count(code)}
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.add_argument("folder", type=Path, help="GNOME's help, with a folder for each language")
    parser.add_argument("--out", type=Path, default=RESULTS, help="default: the recorded results")
    arguments = parser.parse_args()
    folders = (arguments.folder / _FOLDERS.get(code, code) for code in LANGUAGES)
    if missing := next((folder for folder in folders if not folder.is_dir()), None):
        parser.error(f"{missing}: no such folder; see --help for where to get it")
    counts = measure(arguments.folder)
    arguments.out.write_text(json.dumps(counts, indent=1) + "\n")
    for kind, of_kind in counts.items():
        print(f"{kind}:", *(f"{code} {n['right']}/{n['texts']}" for code, n in of_kind.items()))


if __name__ == "__main__":
    main()
