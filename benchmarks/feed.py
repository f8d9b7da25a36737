"""How the feed scales: compilations, padding, memory, digests, and waiting in `papers`."""

import argparse
import concurrent.futures
import json
import multiprocessing
import os
import tempfile
import time
import timeit
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np

from benchmarks.workloads import word_graphs
from glocal_jax import graphs
from glocal_jax.bench.harness import machine, timing
from glocal_jax.bench.harness.kernel import warn_of_fallback
from glocal_jax.bench.workloads.cases import Case
from glocal_jax.bench.workloads.graphs import examples as workloads
from glocal_jax.bench.workloads.graphs import stand_ins
from glocal_jax.bench.workloads.graphs.networks import Network
from glocal_jax.graphs.convert.edge_lists import make_graph
from glocal_jax.graphs.data.digests import Watch
from glocal_jax.training import TrainConfig, fit

_COMPILE = "/jax/core/compile/backend_compile_duration"


def _epochs(dataset: graphs.Dataset, case: Case) -> dict[str, Any]:
    """Train for four epochs. Count the step's shapes, and XLA's programs after set-up."""
    shapes, programs = [], [0]
    batcher = graphs.Batcher(dataset, case.batch_size, shuffle=True)

    def loss(model: Network, batch: Any, key: Any) -> Any:
        shapes.append(len(batch.senders))
        return model.loss(batch, key)

    def batches(number: int) -> Any:
        programs.append(0)
        return batcher.epoch(number)

    def count(event: str, duration_secs: float, **_: Any) -> None:
        programs[-1] += event == _COMPILE

    jax.monitoring.register_event_duration_secs_listener(count)
    history = fit(Network(case), loss, batches, None, TrainConfig(1e-4, epochs=4))
    speed = history[0].speed
    assert speed is not None
    return {"shapes": len(shapes), "compilations": programs[1:], "padding": speed.padding}


def scaling(data: str | None) -> dict[str, Any]:
    figures = {}
    for count in (2_000, 20_000):
        listed = list(workloads.workload(stand_ins.small_graphs(count), stand_ins.SMALL))
        begun = time.perf_counter()
        dataset = graphs.Dataset(listed)
        packing = time.perf_counter() - begun
        figures[f"{count:,} small graphs"] = {"packing": packing} | _epochs(
            dataset, stand_ins.SMALL
        )
    label, words = word_graphs(data)
    return figures | {
        f"144 word graphs, {label}": _epochs(workloads.workload(words(), Case()), Case())
    }


def _private_mb() -> float:
    """Count mapped pages too, if no other process has them."""
    lines = Path("/proc/self/smaps_rollup").read_text().splitlines()
    return sum(int(line.split()[1]) for line in lines if line.startswith("Private_")) * 1024 / 1e6


def _write(folder: Path, count: int) -> float:
    peak = 0.0

    def examples() -> Iterator[Any]:
        nonlocal peak
        some = list(workloads.workload(stand_ins.zipf_graphs(16, 8), Case()))
        for number in range(count):
            peak = max(peak, _private_mb()) if number % 16 == 0 else peak
            yield some[number % len(some)]

    graphs.Dataset(examples()).save(folder)
    return max(peak, _private_mb())


def _read(folder: Path) -> float:
    batches = graphs.Batcher(workloads.load(folder), 16, shuffle=True, on_device=False)
    return max(_private_mb() for _ in batches)


def memory(_: str | None) -> dict[str, Any]:
    """Give the most private memory that a new process takes to write a set, or for an epoch."""
    figures, spawn = {}, multiprocessing.get_context("spawn")
    pool = concurrent.futures.ProcessPoolExecutor(1, spawn, max_tasks_per_child=1)
    with pool, tempfile.TemporaryDirectory() as scratch:
        for name, count in (("small", 32), ("large", 2_600)):
            folder = Path(scratch, name)
            figures[name] = {
                "writing": pool.submit(_write, folder, count).result(),
                "epoch": pool.submit(_read, folder).result(),
                "stored": sum(path.stat().st_size for path in folder.iterdir()) / 1e6,
            }
    return figures


def papers(data: str | None) -> dict[str, Any]:
    """Train the shipped network for three epochs on SemEval, fed from the host."""
    if not data:
        return {}
    import glocal_jax
    from experiments.corpora.keyphrases import load_corpora
    from glocal_jax.papers.cache import CachedCorpus
    from glocal_jax.papers.training import Collection, train
    from glocal_jax.storage.cache import cache_folder

    model: Any = glocal_jax.load("papers")
    model.config = model.config.updated(training={"epochs": 3})
    splits = load_corpora(["semeval"], data)["semeval"]
    corpus = CachedCorpus(splits.train + splits.validation, model.config, cache_folder() / "graphs")
    speed = train(model, [Collection(corpus, corpus[:2], per_epoch=2 * len(corpus))])[-1].speed
    assert speed is not None
    return speed._asdict() | {"examples_per_second": speed.examples_per_second}


def _seconds(call: Callable[[], object]) -> float:
    return min(timeit.repeat(call, number=1, repeat=3))


def digests(_: str | None) -> dict[str, Any]:
    """Time the digest of 2 GB, beside one plain read, and a loader's check for changed graphs."""
    rows = np.random.default_rng(0).random((2**12, 128), np.float32)
    ring = np.arange(len(rows))
    one = make_graph(len(rows), ring, np.roll(ring, 1), nodes=rows)
    copies = 2 * 10**9 // rows.nbytes + 1
    features = np.tile(rows, (copies, 1))
    sampler = graphs.Sampler(make_graph(len(features), [], [], features), (5,), on_device=False)
    figures = {
        "gigabytes": features.nbytes / 1e9,
        "read": _seconds(features.view(np.int64).max),
        "array": _seconds(sampler.digest),
    }
    del sampler, features
    dataset = graphs.Dataset([one] * copies)
    with tempfile.TemporaryDirectory() as scratch:
        dataset.save(Path(scratch, "set"))
        figures["saved"] = timeit.timeit(graphs.Dataset.load(Path(scratch, "set")).digest, number=1)

    small = workloads.workload(stand_ins.small_graphs(20_000), stand_ins.SMALL)
    listed = [jax.tree.map(np.array, graph) for graph in small]
    watch = Watch(listed)
    return figures | {"list": _seconds(lambda: watch.has_changed(listed))}


PARTS = {part.__name__: part for part in (scaling, papers, memory, digests)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", default=os.environ.get("GLOCAL_DATA"), help="else no papers")
    parser.add_argument("--out", type=Path, default=Path("runs/benchmarks"))
    parser.add_argument("--parts", nargs="+", choices=PARTS, help="the others in --out are kept")
    arguments = parser.parse_args()
    path = arguments.out / "feed.json"
    results = json.loads(path.read_bytes()) if arguments.parts and path.exists() else {}
    results |= {"host": machine.host(), "device": jax.devices()[0].device_kind}
    results |= {"jax": jax.__version__, "warning": warn_of_fallback()}
    for name in arguments.parts or PARTS:
        results[name] = PARTS[name](arguments.data)
        timing.save(path, results)
        print(name, results[name], flush=True)


if __name__ == "__main__":
    main()
