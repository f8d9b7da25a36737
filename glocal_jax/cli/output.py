"""Print results and messages, with users' text kept as text."""

import json
import sys

from glocal_jax import Keyphrase


def printable(text: object) -> str:
    """Spell out control characters, so that text cannot break a line or steer the terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in str(text))


def complain(message: object) -> None:
    print(f"glocal: {printable(message)}", file=sys.stderr)


def print_table(id_: str | int, phrases: list[Keyphrase]) -> None:
    print(printable(id_))
    print("  score  count  keyphrase" if phrases else "  no keyphrases")
    for phrase in phrases:
        print(f"  {phrase.score:5.2f}  {len(phrase.spans):5}  {printable(phrase.text)}")


def print_json_line(id_: str | int, phrases: list[Keyphrase]) -> None:
    print(json.dumps({"id": id_, "keyphrases": [vars(phrase) for phrase in phrases]}))


FORMATS = {"table": print_table, "jsonl": print_json_line}
