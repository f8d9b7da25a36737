"""The tables of docs/benchmarks.md."""

from benchmarks import graph_report
from experiments.doc_tables.register import load, register
from glocal_jax.bench.ratios import Results
from glocal_jax.bench.report import case_table


def _results(name: str) -> Results:
    return load(name, "benchmarks")


@register
def epoch_speed() -> str:
    cases = "small graphs", "word graphs"
    return graph_report.side_by_side(_results("graphs"), cases, ("loading", "epoch"))


@register
def feed_scaling() -> str:
    return graph_report.scaling_table(_results("feed"))


@register
def feed_memory() -> str:
    return graph_report.memory_table(_results("feed"))


@register
def papers_feed() -> str:
    return graph_report.papers_table(_results("feed"))


@register
def graph_speed() -> str:
    return case_table(_results("graphs")["cases"]["main"])


@register
def large_graph_speed() -> str:
    return case_table(_results("graphs")["cases"]["160 graphs"])


@register
def layer_speed() -> str:
    cases = "GATv2", "edge features"
    return graph_report.side_by_side(_results("graphs"), cases, ("gradient", "peak MB"))


@register
def sequence_speed() -> str:
    return _results("sequences")["table"]


@register
def extraction_speed() -> str:
    return _results("extraction")["table"]
