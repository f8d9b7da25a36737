"""Stands in for a worker process. Each row's name says how it behaves, and no time is taken.

Arguments: the back ends to report, and the platform. It logs its requests to requests.jsonl.
"""

import collections
import json
import os
import sys
import time
from pathlib import Path

import numpy as np

BACKENDS, PLATFORM = sys.argv[1].split(), sys.argv[2]
PASSIVE = os.environ.get("OMP_WAIT_POLICY") == "PASSIVE"
BUSY = "BUSY_MACHINE" in os.environ
rounds = collections.Counter()


def milliseconds(row, measure):
    rounds[row, measure] += 1
    if row == "unsteady" or row == os.environ.get("UNSTEADY_PEER"):
        return rounds[row, measure] % 3 + 1
    if row == "contradictory":
        return {"forward": 3}.get(measure, 2)
    if row.startswith("pyg") and BUSY and not PASSIVE:
        return 480
    return {"fast": 1, "pyg-sparse": 4}.get(row, 8)


def answer(action, job=None, output=None, **_):
    row, measure = (job["row"], job["measure"]) if job else (None, None)
    with Path("requests.jsonl").open("a") as log:
        print(json.dumps([action, row, measure, os.getpid()]), file=log)
    if (row, measure) == ("stuck", "step"):
        time.sleep(600)
    if (row, measure) == ("dying", "step"):
        sys.exit("a fault")
    if row == "broken":
        return {"error": "<b>a fault</b>"}
    if output and measure == "forward":
        np.save(output, [{"wrong": 2, "close": 1.005, "nan": np.nan}.get(row, 1.0)])
    if action == "round":
        return {"ms": milliseconds(row, measure), "process": os.getpid()}
    return {
        "prepare": {"seconds": 1},
        "memory": {"peak_mb": 1},
        "probe": {"seconds": 2 if PASSIVE else 100 if BUSY else 1},
        "profile": {"kernels": [{"name": "gemm<float>", "us": 5, "launches": 2}]},
        "release": {},
    }[action]


facts = {"backends": BACKENDS, "lstm backends": ["fast"], "unavailable": {}, "extensions": []}
facts |= {"platform": PLATFORM, "device": PLATFORM, "has": [PLATFORM], "warning": "no kernel"}
print(json.dumps(facts), flush=True)
for line in sys.stdin:
    print(json.dumps(answer(**json.loads(line))), flush=True)
