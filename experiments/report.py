"""Rewrite the tables in the docs from the recorded results.

A table stands between `<!-- table: name -->` and `<!-- end -->`, where `name` is its function.
"""

import re

from benchmarks import graph_report
from experiments.doc_tables import model_card, papers, posts  # noqa: F401 (they register tables)
from experiments.doc_tables.register import ROOT, TABLES, load, register


@register
def graph_speed() -> str:
    return graph_report.main_table(load("graphs", "benchmarks")["cases"]["main"])


@register
def graph_sweep() -> str:
    return graph_report.sweep_table(load("graphs", "benchmarks"))


@register
def sequence_speed() -> str:
    return load("sequences", "benchmarks")["table"]


@register
def extraction_speed() -> str:
    return load("extraction", "benchmarks")["table"]


def rewritten(page: str) -> str:
    def fill(block: re.Match[str]) -> str:
        return f"<!-- table: {block[1]} -->\n{TABLES[block[1]]()}\n<!-- end -->"

    return re.sub(r"<!-- table: (\w+) -->.*?<!-- end -->", fill, page, flags=re.DOTALL)


if __name__ == "__main__":
    for path in (ROOT / "docs").glob("*.md"):
        path.write_text(rewritten(path.read_text(encoding="utf-8")), encoding="utf-8")
