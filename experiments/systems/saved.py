"""What the experiments on the two shipped models share: the flag that names a model's folder."""

import argparse
import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax

import glocal_jax
from experiments.runner import Job, Result, Row
from glocal_jax.errors import InputError
from glocal_jax.models.loading import shipped_models
from glocal_jax.storage.digests import content_digest


def model_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", help="where train saves; for score, default: the shipped model")


def saving(row: Row, trained: Callable[[Job], Any]) -> Row:
    """Make a row that trains as `row` does, and saves the model to `--model`."""

    def data(job: Job) -> object:
        if not job.options.model or Path(job.options.model).exists() or job.options.seeds:
            raise InputError("train needs --model, a folder that does not exist yet, and one seed")
        return row.data(job)

    def run(job: Job) -> Result:
        model = trained(job)
        if jax.process_index() == 0:
            model.save(job.options.model)
        return {}

    return dataclasses.replace(row, run=run, data=data, seeds=0, kept=False)


def model_digest(job: Job, kind: str) -> object:
    model = job.options.model or kind
    return content_digest(shipped_models().get(model, model))


def opened(job: Job, kind: str) -> Any:
    model: Any = glocal_jax.load(job.options.model or kind)
    if not hasattr(model, "network") or model.for_posts != (kind == "posts"):
        raise InputError(f"{job.options.model}: not a trained {kind} model")
    job.set_up(model.network)
    return model
