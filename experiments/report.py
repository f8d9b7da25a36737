"""Rewrite the tables in the docs from the recorded results.

A table stands between `<!-- table: name -->` and `<!-- end -->`, where `name` is its function.
"""

import re

from experiments.doc_tables import (  # noqa: F401 (they register)
    model_card,
    papers,
    posts,
    speed,
    time_to_result,
)
from experiments.doc_tables.register import ROOT, TABLES
from glocal_jax.storage.folders import write_text_whole


def rewritten(page: str) -> str:
    def fill(block: re.Match[str]) -> str:
        return f"<!-- table: {block[1]} -->\n{TABLES[block[1]]()}\n<!-- end -->"

    return re.sub(r"<!-- table: (\w+) -->.*?<!-- end -->", fill, page, flags=re.DOTALL)


if __name__ == "__main__":
    for path in (ROOT / "docs").glob("*.md"):
        write_text_whole(path, rewritten(path.read_text(encoding="utf-8")))
