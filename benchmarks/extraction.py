"""From text to phrases: speed beside YAKE, start-up, and growth with the size of the job."""

import argparse
import functools
import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import glocal_jax
from experiments.corpora.downloads import locate
from experiments.corpora.keyphrases import CORPORA, read_corpus
from glocal_jax.bench.harness import machine, timing
from glocal_jax.bench.harness.kernel import warn_of_fallback
from glocal_jax.bench.report.markdown import table

_PAPERS, _ROUNDS = 16, 5
_GLOCAL = (sys.executable, "-m", "glocal_jax.cli", "extract")
# A child's peak includes its parent's at the fork, so a small process in between measures it.
_PEAK = (
    "import resource, subprocess, sys; "
    "subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def _run(*command: Any) -> str:
    return subprocess.run(
        list(map(str, command)), capture_output=True, text=True, check=True
    ).stdout


def in_process(texts: list[str]) -> dict[str, float]:
    from yake import KeywordExtractor

    model, yake = glocal_jax.load("papers"), KeywordExtractor(n=2, top=15)
    # Taken in turns, so that a slow spell of the machine falls on both. Each round has papers that
    # the process has not seen, so that no cache of words flatters it. The first round warms up.
    rounds = []
    for at in range(0, (1 + _ROUNDS) * _PAPERS, _PAPERS):
        papers = texts[at : at + _PAPERS]
        ours, theirs = model.extract_many(papers, top=15), map(yake.extract_keywords, papers)
        rounds.append([timing.seconds_once(functools.partial(list, run)) for run in (ours, theirs)])
    medians = map(statistics.median, zip(*rounds[1:], strict=True))
    figures = dict(zip(("ours", "yake"), medians, strict=True))

    book, longer = "\n\n".join(texts[:10]), "\n\n".join(texts[:100])
    for name, text in (("book", book), ("book of ten times the length", longer)):
        figures[name] = timing.median_seconds(functools.partial(model.extract, text), 3)
    return figures | {"length ratio": len(longer) / len(book)}


def commands(texts: list[str], folder: Path) -> dict[str, float]:
    (folder / "paper.txt").write_text(texts[0], encoding="utf-8")
    figures = {
        "import": timing.median_seconds(
            lambda: _run(sys.executable, "-c", "from flax import nnx"), 3
        ),
        "one paper": timing.median_seconds(lambda: _run(*_GLOCAL, folder / "paper.txt"), 5),
    }

    def job(count: int) -> None:
        figures[f"{count} papers, MB"] = (
            int(_run(sys.executable, "-c", _PEAK, *_GLOCAL, folder / "papers.jsonl")) / 1e3
        )

    for count in (100, 1000):
        lines = (
            json.dumps({"text": text}) + "\n"
            for text in itertools.islice(itertools.cycle(texts[:100]), count)
        )
        (folder / "papers.jsonl").write_text("".join(lines))
        figures[f"{count} papers"] = timing.seconds_once(functools.partial(job, count))
    return figures


def summary(figures: dict[str, float]) -> str:
    lead = figures["yake"] / figures["ours"]
    longer = f"a text {figures['length ratio']:.1f} times as long"
    rows = {
        "papers a second, `papers`": f"{_PAPERS / figures['ours']:.1f} ({lead:.1f}x)",
        "papers a second, YAKE": f"{_PAPERS / figures['yake']:.1f}",
        "seconds for ten papers as one text": f"{figures['book']:.2f}",
        f"seconds for {longer}": f"{figures['book of ten times the length']:.2f}",
        "seconds to import Flax": f"{figures['import']:.1f}",
        "seconds for `glocal extract`, one paper, second run": f"{figures['one paper']:.1f}",
    }
    for count in (100, 1000):
        seconds, megabytes = figures[f"{count} papers"], figures[f"{count} papers, MB"]
        label = f"`glocal extract`, {count:,} papers: seconds; MB of its largest process"
        rows[label] = f"{seconds:.1f}; {megabytes:.0f}"
    return table(["measure", "result"], rows.items())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", help="the folder of corpora; default: GLOCAL_DATA, else download")
    parser.add_argument("--out", type=Path, default=Path("runs/benchmarks"))
    arguments = parser.parse_args()
    warning, corpus = warn_of_fallback(), CORPORA["semeval"]
    texts = [
        d.text
        for d in read_corpus("semeval", locate(corpus.folder, corpus.remotes, arguments.data)).train
    ]
    with tempfile.TemporaryDirectory() as folder:
        os.environ["GLOCAL_CACHE"] = folder
        figures = commands(texts, Path(folder)) | in_process(texts)
    results = {"host": machine.host(), "warning": warning, "figures": figures}
    timing.save(arguments.out / "extraction.json", results)
    print(summary(figures))


if __name__ == "__main__":
    main()
