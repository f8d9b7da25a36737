import pytest

from glocal_jax.bench.harness.suite import save_examples
from glocal_jax.bench.workloads.workload import Task
from tests.oracles import random_graph

GRAPHS = [random_graph(n, 3 * n, seed=n) for n in (9, 4, 12, 1)]


@pytest.fixture
def saved(tmp_path):
    """Gives the folder of a case's examples, as a runner takes it."""

    def save(case, examples=GRAPHS):
        return save_examples({"": Task(case, "", lambda: examples)}, tmp_path)[""].folder

    return save
