"""The folder of one training run, from its first epoch to the finished model."""

import contextlib
import json
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Self

from glocal_jax.errors import InputError
from glocal_jax.storage.folders import HEADER, local_path, write_text_whole
from glocal_jax.training.checkpoints.identity import Identity, difference
from glocal_jax.training.checkpoints.places import LOCK, checkpoints_in, claimed
from glocal_jax.training.history import Epoch, best_epoch

_WORK = "unfinished"


class Run:
    """Claims a folder that is new, or that holds an unfinished run of the same `identity`.

    The model's header is moved in last, so the folder is a model only once it is a whole one.
    """

    def __init__(
        self, folder: str | Path, identity: Callable[[], Identity], say: Callable[[str], None]
    ) -> None:
        self.folder = local_path(folder)
        self.say = say
        self.work = self.folder / _WORK
        self.checkpoints = self.work / "checkpoints"
        self.start = self.work / "start"  # the model before its first epoch
        self._check_folder()  # before the data is read for its identity
        self._identity = json.loads(json.dumps(identity()))  # as it will be read back

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as stack:
            stack.enter_context(claimed(self.folder))
            self._check_folder()  # again, since another run may have ended there meanwhile
            self._check_identity()
            self._claim = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        with self._claim:
            if (self.folder / HEADER).exists():
                shutil.rmtree(self.work)

    def _check_folder(self) -> None:
        if (self.folder / HEADER).exists():
            raise InputError(
                f"{self.folder}: already holds a model; choose another folder or remove it"
            )
        entries = {entry.name for entry in self.folder.glob("*")} - {LOCK}
        if self.folder.is_file() or (entries and not self.work.is_dir()):
            raise InputError(f"{self.folder}: is not an empty folder; choose another")

    def _check_identity(self) -> None:
        record = self.work / "run.json"
        earlier = json.loads(record.read_bytes()) if record.exists() else None
        if earlier == self._identity:
            return
        if not checkpoints_in(self.checkpoints):  # nothing is learned yet, so nothing is lost
            shutil.rmtree(self.start, ignore_errors=True)
            write_text_whole(record, json.dumps(self._identity))
        elif earlier is None:
            raise InputError(f"{self.folder}: holds an unfinished run that has lost its {record}")
        elif name := difference(earlier, self._identity):
            raise InputError(f"{self.folder}: holds an unfinished run with other {name}")

    def report(self, history: list[Epoch]) -> None:
        """Print the last epoch, and rewrite all the metrics: a resumed run repeats some epochs."""
        last = history[-1]
        scores = f"loss {last.loss:.4g}, validation {last.score:.4g}"
        self.say(f"epoch {last.number + 1}: {scores} ({last.speed})")
        self._write_metrics(history)

    def _write_metrics(self, history: list[Epoch]) -> None:
        rows = ({"epoch": e.number + 1, "loss": e.loss, "validation": e.score} for e in history)
        lines = "".join(json.dumps(row) + "\n" for row in rows)
        write_text_whole(self.folder / "metrics.jsonl", lines)

    def finish(
        self,
        save: Callable[[Path], None],
        history: list[Epoch],
        measure: str,
        score: float | None = None,
    ) -> None:
        """Write the learning curve and the model.

        `measure` names the validation score. Give `score` if it is no longer the best epoch's.
        """
        self._write_metrics(history)
        _plot(history, measure, self.folder / "learning-curve.png")
        final = self.work / "model"
        for leftover in (final, self.folder / "arrays"):
            shutil.rmtree(leftover, ignore_errors=True)
        save(final)
        for name in ("arrays", HEADER):
            (final / name).replace(self.folder / name)
        best = history[best_epoch(history)]
        score = best.score if score is None else score
        self.say(f"saved epoch {best.number + 1} ({measure} {score:.4g}) to {self.folder}")


def _plot(history: list[Epoch], measure: str, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 3), layout="constrained")
    numbers, *curves = zip(*history, strict=True)
    for axes, curve, label in zip(
        figure.subplots(1, 2), curves, ("training loss", f"validation {measure}"), strict=True
    ):
        axes.plot([number + 1 for number in numbers], curve, marker=".")
        axes.set(xlabel="epoch", ylabel=label)
        axes.locator_params(axis="x", integer=True)
    figure.savefig(path, dpi=100)
