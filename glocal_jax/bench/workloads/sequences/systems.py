"""Who runs the BiLSTM and the tagger: each back end of ours, and PyTorch padded and packed."""

from pathlib import Path
from typing import Any

from glocal_jax.bench.workloads.cases import Case
from glocal_jax.bench.workloads.runners import Runner
from glocal_jax.bench.workloads.systems import TORCH, MakeRunner, System, Systems, on_backends


def _our_lstm(case: Case, folder: Path, **options: Any) -> Runner:
    from glocal_jax.bench.workloads.sequences.jax_side import LstmRunner

    return LstmRunner(case, folder, **options)


def _their_lstm(case: Case, folder: Path, **options: Any) -> Runner:
    from glocal_jax.bench.workloads.sequences.torch_side import LstmRunner

    return LstmRunner(case, folder, **options)


def _our_tagger(case: Case, folder: Path, **options: Any) -> Runner:
    from glocal_jax.bench.workloads.sequences.jax_side import TaggerRunner

    return TaggerRunner(case, folder, **options)


def _their_tagger(case: Case, folder: Path, **options: Any) -> Runner:
    from glocal_jax.bench.workloads.sequences.torch_side import TaggerRunner

    return TaggerRunner(case, folder, **options)


def _in_torch(runner: MakeRunner) -> Systems:
    systems = {}
    for form in ("padded", "packed"):
        options = {"packed": form == "packed"}
        systems[f"torch-{form}"] = System(f"PyTorch, {form}", TORCH, runner, options)
        systems[f"torch-{form}-graphed"] = System(
            f"cuDNN, {form}, one CUDA graph",
            TORCH,
            runner,
            options | {"graphed": True},
            needs="gpu",
        )
    return systems


def lstm_systems(backends: list[str]) -> Systems:
    return on_backends(_our_lstm, backends) | _in_torch(_their_lstm)


def tagger_systems(backends: list[str]) -> Systems:
    return on_backends(_our_tagger, backends) | _in_torch(_their_tagger)
