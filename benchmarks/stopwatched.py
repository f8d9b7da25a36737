"""Run a module as `python -m` would, and write where its time went to a JSON file.

    python -P benchmarks/stopwatched.py FIGURES.json MODULE [ARGUMENT ...]

`time_to_result` runs this with a checkout on the path. Release fe2c322 marks no phases, so there
they are read from samples of the stack.
"""

import bisect
import collections
import importlib.util
import itertools
import json
import runpy
import sys
import threading
import time
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jax

_SAMPLE_SECONDS = 0.02
_COMPILING = "backend_compile_duration"
# The release's functions, by their files, that do what today's code marks as a phase.
_RELEASE_PHASES = {
    "preprocessing": (
        "recipe.py:collection recipe.py:posts training.py:coverage training.py:_feed "
        "training.py:validator training.py:train tables.py:count fallback.py:usual_familiarity "
        "taggers.py:prepare word_models.py:prepare graphs.py:node_task"
    ),
    "training": "stepper.py:run",
    "validation": "loop.py:_score training.py:evaluate training.py:f1 node_training.py:accuracies",
    "saving": "resuming.py:save_if_due runs.py:finish model.py:save records.py:add",
    "other": "loop.py:fit",
}
_PHASE_OF = {place: name for name, places in _RELEASE_PHASES.items() for place in places.split()}

Sample = tuple[float, Sequence[str]]  # a time, and the stack's "file:function", innermost first
Event = tuple[str, float, float]  # one of JAX's, with its start and end


def marked(run: Callable[[], None]) -> dict[str, Any]:
    from glocal_jax.training import timing

    with timing.Stopwatch() as watch:
        run()
    return {"seconds": watch.seconds, "compilations": len(watch.compilations)}


def split_samples(samples: list[Sample], events: list[Event], start: float) -> dict[str, Any]:
    """Give the time before each sample to JAX's event at that moment, or else to the stack's."""
    times = [now for now, _ in samples]
    phases = [
        next((_PHASE_OF[place] for place in stack if place in _PHASE_OF), "other")
        for _, stack in samples
    ]
    for event, first, last in reversed(events):  # an inner event ends first, and so has its way
        for number in range(bisect.bisect_left(times, first), bisect.bisect_right(times, last)):
            phases[number] = "compiling" if event.endswith(_COMPILING) else "tracing"
    seconds: dict[str, float] = collections.defaultdict(float)
    for phase, (before, now) in zip(phases, itertools.pairwise([start, *times]), strict=True):
        seconds[phase] += now - before
    return {"seconds": seconds, "compilations": sum(e.endswith(_COMPILING) for e, *_ in events)}


def sampled(run: Callable[[], None]) -> dict[str, Any]:
    samples: list[Sample] = []
    events: list[Event] = []
    main, ended, start = threading.get_ident(), threading.Event(), time.time()

    def sample() -> None:
        while not ended.wait(_SAMPLE_SECONDS):
            codes = (frame.f_code for frame, _ in traceback.walk_stack(sys._current_frames()[main]))
            stack = [f"{code.co_filename.rpartition('/')[2]}:{code.co_name}" for code in codes]
            samples.append((time.time(), stack))

    jax.monitoring.register_event_time_span_listener(lambda *event, **_: events.append(event))
    threading.Thread(target=sample, daemon=True).start()
    run()
    ended.set()
    return split_samples(list(samples), events, start)


def main() -> None:
    figures, *sys.argv = sys.argv[1:]

    def run() -> None:
        try:
            runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
        except SystemExit as ending:
            if ending.code:
                raise

    measure = marked if importlib.util.find_spec("glocal_jax.training.timing") else sampled
    found = measure(run)
    found |= {"CPU seconds": time.process_time(), "device": jax.devices()[0].device_kind}
    Path(figures).write_text(json.dumps(found))


if __name__ == "__main__":
    main()
