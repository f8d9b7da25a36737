"""Stands in for a worker's `Bench`. Each row's name says how it behaves, and no time is taken.

It logs its requests to requests.jsonl.
"""

import collections
import json
import os
import time
from pathlib import Path

import numpy as np


class ScriptedBench:
    def __init__(self, backends, platform, library, jax_platform):
        self.facts = {"backends": backends, "lstm backends": ["fast"], "warning": "no kernel"}
        self.facts |= {"platform": platform, "device": platform, "has": [platform]}
        self.facts |= {"unavailable": {}, "extensions": []}
        self.passive = os.environ.get("OMP_WAIT_POLICY") == "PASSIVE"
        self.busy = "BUSY_MACHINE" in os.environ
        self.rounds = collections.Counter()

    def begin(self, action, job):
        with Path("requests.jsonl").open("a") as log:
            print(json.dumps([action, job.row, job.measure, os.getpid()]), file=log)
        if (job.row, job.measure) == ("stuck", "step"):
            time.sleep(600)
        if (job.row, job.measure) == ("dying", "step"):
            os.write(2, b"a fault\n")
            os._exit(1)
        if job.row == "broken":
            raise ValueError("<b>a fault</b>")

    def milliseconds(self, row, measure):
        self.rounds[row, measure] += 1
        if row == "unsteady" or row == os.environ.get("UNSTEADY_PEER"):
            return self.rounds[row, measure] % 3 + 1
        if row == "contradictory":
            return {"forward": 3}.get(measure, 2)
        if row.startswith("pyg") and self.busy and not self.passive:
            return 480
        return {"fast": 1, "pyg-sparse": 4}.get(row, 8)

    def prepare(self, job, output=None):
        self.begin("prepare", job)
        if job.row == "large":
            self.held = np.ones(400_000_000, np.uint8)
            time.sleep(1.1)  # loky looks for leaks once a second
        if output and job.measure == "forward":
            np.save(output, [{"wrong": 2, "close": 1.005, "nan": np.nan}.get(job.row, 1.0)])
        return {"seconds": 1}

    def round(self, job, seconds):
        self.begin("round", job)
        return {"ms": self.milliseconds(job.row, job.measure), "process": os.getpid()}

    def memory(self, job):
        self.begin("memory", job)
        return {"peak_mb": 1}

    def profile(self, job):
        self.begin("profile", job)
        return {"kernels": [{"name": "gemm<float>", "us": 5, "launches": 2}]}

    def probe(self):
        return {"seconds": 2 if self.passive else 100 if self.busy else 1}

    def release(self, runners):
        return {}
