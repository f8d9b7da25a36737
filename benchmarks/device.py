"""What to measure first on an accelerator, the most telling first. `on_device.sh` runs it."""

import functools
from dataclasses import replace

from benchmarks import running
from benchmarks.workloads import Maker, on_words, seeded, with_sparse_graph
from glocal_jax.bench.workloads.cases import PRECISIONS, Case
from glocal_jax.bench.workloads.graphs import stand_ins
from glocal_jax.bench.workloads.sampling.examples import graph_to_sample
from glocal_jax.bench.workloads.sampling.workload import SAMPLED
from glocal_jax.bench.workloads.sequences.posts import seeded_posts
from glocal_jax.bench.workloads.sequences.workload import LSTM_CASE

_STEP = Case(measures=("forward", "step"))
_EPOCH = ("forward", "epoch")  # the forward pass checks that the networks are equal
# Plain "pyg" is the peer where CUDA graphs are not to be had.
_SYSTEMS = ("auto", "cuda", "grouped", "flat", "dense", "pyg", "pyg-graphed")
_EPOCH_SYSTEMS = ("auto", "host-fed", "pyg", "pyg-compiled")
_LSTM_SYSTEMS = ("auto", "torch-padded", "torch-padded-graphed", "torch-packed-graphed")


def _steps(precision: str) -> dict[str, Maker]:
    step = replace(_STEP, precision=precision)
    small = replace(stand_ins.SMALL, precision=precision, measures=step.measures)
    large = replace(stand_ins.LARGE, precision=precision, measures=step.measures)
    return {
        f"16 word graphs, {precision}": on_words(step, _SYSTEMS),
        f"160 word graphs, {precision}": on_words(replace(step, batch_size=160), _SYSTEMS),
        f"128 small graphs, {precision}": seeded(small, stand_ins.small_graphs, _SYSTEMS),
        f"the large graph, {precision}": seeded(large, stand_ins.large_graph, _SYSTEMS),
    }


def _cases() -> dict[str, Maker]:
    first, *others = PRECISIONS
    cases = _steps(first)
    small = replace(stand_ins.SMALL, measures=_EPOCH)
    cases["an epoch of small graphs"] = seeded(small, stand_ins.small_graphs, _EPOCH_SYSTEMS)
    cases["an epoch of word graphs"] = on_words(Case(measures=_EPOCH), _EPOCH_SYSTEMS)
    for size in (64, 512):
        posts = functools.partial(seeded_posts, size)
        lstm = replace(LSTM_CASE, batch_size=size)
        cases[f"BiLSTM, batches of {size}"] = seeded(lstm, posts, _LSTM_SYSTEMS)
    for precision in others:
        cases |= _steps(precision)
    for layer in ("gatv2", "gcn", "sage", "gin", "transformer"):
        case = replace(_STEP, layer=layer, batch_size=160)
        cases[f"{layer}, 160 word graphs"] = on_words(case, with_sparse_graph(case, _SYSTEMS))
    sampled_systems = ("auto", "host-fed", "pyg", "pyg-bipartite")
    cases["a sampled epoch"] = seeded(SAMPLED, graph_to_sample, sampled_systems)
    return cases


CASES = _cases()

if __name__ == "__main__":
    running.main("device", __doc__, CASES)
