"""The tables of docs/time-to-result.md."""

from benchmarks.time_to_result import h100_summary, summary
from experiments.doc_tables.register import load, register


@register
def time_to_result() -> str:
    record = load("time_to_result", "benchmarks")
    return f"{summary(record)}\n\nMeasured on {record['host']}."


@register
def compiled_for_h100() -> str:
    return h100_summary(load("time_to_result", "benchmarks"))
