"""A case with its examples, which are saved where the workers read them."""

import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from glocal_jax.bench.workloads.cases import PASSES, Case
from glocal_jax.bench.workloads.graphs import examples as workloads
from glocal_jax.errors import InputError

POSTS = "posts.json"  # in the folder of a case on posts; any other's folder is a saved `Dataset`


class Task(NamedTuple):
    case: Case
    source: str  # what the results call its examples
    examples: Callable[[], Iterable[Any]]  # graphs, or posts as lists of words
    systems: tuple[str, ...] = ()  # its usual rows, "auto" for the default back end; else all
    note: str = ""  # for the table's heading


class Saved(NamedTuple):
    folder: Path
    description: dict[str, Any]  # the case's settings and sizes, as the results hold them


class Store:
    """Saves each task's examples. Tasks that need the same ones share a folder."""

    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self._folders: dict[tuple[Any, ...], Path] = {}

    def save(self, task: Task) -> Saved:
        case = task.case
        whole = case.reads_posts or bool(set(PASSES) & set(case.measures))
        key = task.examples, case.inputs, case.edge_features, whole or -case.batch_size
        if key not in self._folders:
            self._folders[key] = self._scratch / f"examples-{len(self._folders)}"
            _write(task, whole, self._folders[key])
        folder = self._folders[key]
        sizes = (
            {"posts": task.source, "n_post": len(read_posts(folder))} if case.reads_posts else {}
        )
        return Saved(folder, (sizes or _sizes(task, folder)) | settings(case) | {"note": task.note})


def settings(case: Case) -> dict[str, Any]:
    """Give a case's settings as they read back from JSON."""
    fields = {name: value for name, value in vars(case).items() if name != "measures"}
    return fields | {"fanouts": list(case.fanouts)}


def read_posts(folder: Path) -> list[list[str]]:
    return json.loads((folder / POSTS).read_bytes())


def _write(task: Task, whole: bool, folder: Path) -> None:
    if task.case.reads_posts:
        folder.mkdir()
        (folder / POSTS).write_text(json.dumps(list(task.examples())))
        return
    graphs = task.examples() if whole else workloads.first_batch(task.examples(), task.case)
    try:
        workloads.workload(graphs, task.case).save(folder)
    except workloads.FeatureError as error:
        raise InputError(f"{task.source}: {error}") from error


def _sizes(task: Task, folder: Path) -> dict[str, Any]:
    """Count the graphs, and the nodes and edges of the timed batch or of the sampled graph."""
    sizes = workloads.load(folder).packed.sizes[:, 0]
    count = 1 if task.case.fanouts else task.case.batch_size
    n_node, n_edge, _ = sizes[np.arange(count) % len(sizes)].sum(axis=0).tolist()
    return {"graphs": task.source, "n_graph": len(sizes), "n_node": n_node, "n_edge": n_edge}
