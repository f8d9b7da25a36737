"""Time whole training commands, cold and with warm caches, and split the time into phases.

Each command runs in a new process. Cold, its caches are empty. Warm, they hold what the cold run
left: the preprocessed data and the compiled programs.
"""

import argparse
import functools
import itertools
import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np

from experiments.corpora.downloads import locate
from experiments.corpora.keyphrases import CORPORA, read_corpus
from experiments.corpora.posts import read_general_twitter, split_by_bucket
from glocal_jax.bench.harness import machine, timing
from glocal_jax.bench.report.markdown import table
from glocal_jax.training.timing import PHASES

ROOT = Path(__file__).parents[1]
RECORD = ROOT / "benchmarks" / "results" / "time_to_result.json"
_N_POST, _N_ABSTRACT = 2500, 310
# A module and its arguments. The labelled files are made in the folder that it runs in.
COMMANDS = {
    "posts": "glocal_jax.cli train posts posts.jsonl --from posts --epochs 2",
    "papers": "glocal_jax.cli train papers papers.jsonl --from papers --epochs 2",
    "attention_paper": (
        "experiments.attention_paper --rows 'HA-BiLSTM (joint)' --corpora election --seeds 1"
    ),
    "glocal_paper": (
        "experiments.glocal_paper --rows Glocal --corpora papers.jsonl --seeds 3"
        " --set training.epochs=10"
    ),
    "citations": "experiments.citations --rows GCN --corpora cora --seeds 5",
}
_TAGGERS = ("posts", "attention_paper")
Figures = dict[str, Any]


def _write_labelled(path: Path, documents: Iterable[tuple[str, Sequence[str]]]) -> None:
    lines = (json.dumps({"text": text, "keyphrases": gold}) + "\n" for text, gold in documents)
    path.write_text("".join(lines), encoding="utf-8")


def write_inputs(case: str, folder: Path, data: str | None) -> None:
    """Write the labelled file that a command reads, from a corpus's training split."""
    if case == "posts":
        tweets = list(read_general_twitter(locate("general-twitter", (), data)))
        posts = split_by_bucket(tweets).train[:_N_POST]
        _write_labelled(folder / "posts.jsonl", ((p.text, list(p.phrases)) for p in posts))
    if case in ("papers", "glocal_paper"):
        inspec = CORPORA["inspec"]
        abstracts = read_corpus("inspec", locate(inspec.folder, inspec.remotes, data)).train
        labelled = ((d.text, [forms[0] for forms in d.gold]) for d in abstracts[:_N_ABSTRACT])
        _write_labelled(folder / "papers.jsonl", labelled)


def run_under(script: str, case: str, folder: Path, checkout: Path, data: str | None) -> Figures:
    """Run a checkout's command under one of our scripts. `folder` holds its caches."""
    environment = os.environ | {"PYTHONPATH": str(checkout), "GLOCAL_CACHE": str(folder / "cache")}
    environment |= {"GLOCAL_DATA": str(Path(data).resolve())} if data else {}
    environment.pop("JAX_COMPILATION_CACHE_DIR", None)
    figures = folder / "figures.json"
    command = [sys.executable, "-P", str(Path(__file__).with_name(script)), str(figures)]
    command += [*shlex.split(COMMANDS[case]), "--out", tempfile.mkdtemp(dir=folder)]
    subprocess.run(command, cwd=folder, env=environment, check=True, stdout=sys.stderr)
    return json.loads(figures.read_text()) | {"jax": jax.__version__}


def measure(case: str, folder: Path, checkout: Path, data: str | None) -> Figures:
    busy, start = machine.busy_share(), time.perf_counter()
    found = run_under("stopwatched.py", case, folder, checkout, data)
    seconds = {name: found["seconds"].get(name, 0.0) for name in PHASES if name != "other"}
    seconds["other"] = time.perf_counter() - start - sum(seconds.values())  # with the imports
    return found | {"seconds": seconds, "share of the cores busy before": busy}


def overhead(figures: Figures) -> float:
    """Give the seconds that were neither training nor preprocessing."""
    seconds = figures["seconds"]
    return sum(seconds.values()) - seconds["training"] - seconds["preprocessing"]


def summary(record: Figures) -> str:
    """Lay out a record. Today's overhead is set beside the release's in the same state."""
    rows = []
    for case, cache, code in itertools.product(COMMANDS, ("cold", "warm"), ("release", "now")):
        runs = record["cases"].get(case, {})
        if figures := runs.get(f"{code}, {cache}"):
            seconds = [figures["seconds"][name] for name in PHASES]
            before = runs.get(f"release, {cache}") if code == "now" else None
            share = f" ({overhead(figures) / overhead(before):.0%})" if before else ""
            cells = [f"{value:.1f}" for value in (sum(seconds), *seconds)]
            label = f"`{case}`, {cache}" + (", fe2c322" if code == "release" else "")
            rows.append([label, *cells, f"{overhead(figures):.1f}{share}", figures["compilations"]])
    return table(["seconds", "in all", *PHASES, "overhead", "programs"], rows)


def h100_summary(record: Figures) -> str:
    """Lay out what was compiled for the described H100, and the tagger's mean training step."""
    rows = []
    for case, code in itertools.product(COMMANDS, ("release", "now")):
        if figures := record["cases"].get(case, {}).get(f"{code}, H100"):
            programs = figures["programs"]
            steps = [program for program in programs if program["name"] == "train_step"]
            calls = [step["calls"] for step in steps]
            means = [
                f"{np.average([step[name] for step in steps], weights=calls):.0f}"
                for name in ("operations", "launches", "waits")
            ]
            seconds = sum(program["CPU seconds"] for program in programs)
            label = f"`{case}`" + (", fe2c322" if code == "release" else "")
            counts = len(steps), len(programs), f"{seconds:.0f}", figures["eager programs"]
            rows.append([label, *counts, *(means if case in _TAGGERS else [""] * 3)])
    compiled = "steps compiled", "jitted programs", "their seconds", "eager programs"
    return table(["described H100", *compiled, "operations", "launches", "waits"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--cases", nargs="+", choices=COMMANDS, default=list(COMMANDS))
    add("--cold", action="store_true", help="leave out the warm runs")
    add("--h100", action="store_true", help="count for a described H100, and time nothing")
    add("--release", type=Path, metavar="DIR", help="measure this built checkout of fe2c322")
    add("--data", default=os.environ.get("GLOCAL_DATA"), help="the folder of corpora")
    add("--out", type=Path, default=Path("runs/benchmarks"), help="its other runs are kept")
    add("--publish", action="store_true", help="write to our record instead, and to the docs")
    options = parser.parse_args()
    path = RECORD if options.publish else options.out / RECORD.name
    code, checkout = ("release", options.release.resolve()) if options.release else ("now", ROOT)
    states = ["H100"] if options.h100 else ["cold"] if options.cold else ["cold", "warm"]
    run = functools.partial(run_under, "described_h100.py") if options.h100 else measure
    for case in options.cases:
        with tempfile.TemporaryDirectory() as folder:
            write_inputs(case, Path(folder), options.data)
            for state in states:
                figures = run(case, Path(folder), checkout, options.data)
                record = json.loads(path.read_text()) if path.exists() else {"cases": {}}
                record["cases"].setdefault(case, {})[f"{code}, {state}"] = figures
                timing.save(path, record | {"host": machine.host()})
    print(h100_summary(record) if options.h100 else summary(record))
    if options.publish:
        subprocess.run([sys.executable, "-m", "experiments.report"], cwd=ROOT, check=True)


if __name__ == "__main__":
    main()
