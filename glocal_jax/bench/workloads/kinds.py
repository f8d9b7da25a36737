"""The kinds of work, and the one place that tells which kind a case is."""

import dataclasses

from glocal_jax.bench.workloads.cases import Case
from glocal_jax.bench.workloads.graphs.workload import GraphWorkload
from glocal_jax.bench.workloads.interaction.workload import InteractionWorkload
from glocal_jax.bench.workloads.sampling.workload import SamplingWorkload
from glocal_jax.bench.workloads.sequences.workload import BILSTM, TAGGER, SequenceWorkload
from glocal_jax.bench.workloads.workload import Description, Workload

GRAPHS = GraphWorkload()
INTERACTION = InteractionWorkload()
SAMPLING = SamplingWorkload()
SEQUENCES = SequenceWorkload()
WORKLOADS = (GRAPHS, INTERACTION, SAMPLING, SEQUENCES)


def workload_of(case: Case) -> Workload:
    if case.layer in (BILSTM, TAGGER):
        return SEQUENCES
    if case.fanouts:
        return SAMPLING
    return INTERACTION if case.layer in INTERACTION.layers else GRAPHS


def settings(case: Case) -> Description:
    """Give a case's settings as they read back from JSON."""
    fields = {name: value for name, value in vars(case).items() if name != "measures"}
    return fields | {"fanouts": list(case.fanouts)}


def case_of(description: Description) -> Case:
    """Undo `settings`. What a description lacks has its default."""
    given = {name: description[name] for name in settings(Case()) if name in description}
    return dataclasses.replace(Case(**given), fanouts=tuple(given.get("fanouts", ())))
