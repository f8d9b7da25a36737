"""The cases of the BiLSTM and of the post tagger."""

import dataclasses
import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from glocal_jax.bench.workloads.cases import Case
from glocal_jax.bench.workloads.sequences.posts import read_posts, seeded_posts, write_posts
from glocal_jax.bench.workloads.sequences.systems import lstm_systems, tagger_systems
from glocal_jax.bench.workloads.systems import Backends, Systems
from glocal_jax.bench.workloads.workload import ChoiceError, Description, Graphs, Task, Workload

BILSTM, TAGGER = "bilstm", "tagger"
_MEASURES = ("forward", "gradient")
LSTM_CASE = Case(
    BILSTM, inputs=200, heads=1, width=300, depth=1, batch_size=64, dropout=0, measures=_MEASURES
)
TAGGER_CASE = dataclasses.replace(LSTM_CASE, layer=TAGGER, measures=("forward",))


class SequenceWorkload(Workload):
    layers = (BILSTM,)  # the tagger has fixed sizes, and only `benchmarks.sequences` times it
    measures = quick_measures = _MEASURES
    reads_graphs = False

    def case(self, usual: Case, chosen: Mapping[str, Any]) -> Case:
        case = dataclasses.replace(LSTM_CASE, **chosen)
        if case.edge_features:
            raise ChoiceError(f"{case.layer} takes no edge features")
        return case

    def name(self, case: Case) -> str:
        return f"BiLSTM of {case.width}"

    def task(self, case: Case, graphs: Graphs, quick: bool) -> Task:
        return Task(case, "synthetic", functools.partial(seeded_posts, case.batch_size))

    def save(self, task: Task, folder: Path) -> None:
        write_posts(task.examples(), folder)

    def sizes(self, task: Task, folder: Path) -> Description:
        return {"posts": task.source, "n_post": len(read_posts(folder))}

    def in_words(self, description: Description) -> str:
        return f"{description['n_post']:,} posts ({description['posts']})"

    def systems(self, case: Case, backends: Backends) -> Systems:
        names = backends.lstm
        if case.precision == "bfloat16":
            names = [name for name in names if name != "native"]  # it takes float32 only
        return tagger_systems(names) if case.layer == TAGGER else lstm_systems(names)
