"""The folder of one training run, from its first epoch to the finished model."""

import json
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from glocal_jax.errors import InputError
from glocal_jax.training.history import Epoch
from glocal_jax.training.storage import HEADER

_WORK = "unfinished"


def _replace(path: Path, text: str) -> None:
    partial = path.with_name(f".{path.name}")
    partial.write_text(text, encoding="utf-8")
    partial.replace(path)


class Run:
    """Claims a folder that is new, or that holds an unfinished run of the same `identity`.

    The model's header is moved in last, so the folder is a model only once it is a whole one.
    """

    def __init__(
        self, folder: str | Path, identity: Callable[[], dict[str, Any]], say: Callable[[str], None]
    ) -> None:
        self.folder, self.say = Path(folder), say
        self.work = self.folder / _WORK
        self.checkpoints, self.start = self.work / "checkpoints", self.work / "start"
        if (self.folder / HEADER).exists():
            raise InputError(f"{folder}: already holds a model; choose another folder or remove it")
        if (
            self.folder.exists()
            and not self.work.is_dir()
            and (self.folder.is_file() or any(self.folder.iterdir()))
        ):
            raise InputError(f"{folder}: is not an empty folder; choose another")
        self._identity = identity()
        self._lock = FileLock(self.work / "lock", timeout=0)

    def __enter__(self) -> "Run":
        self.work.mkdir(parents=True, exist_ok=True)
        try:
            self._lock.acquire()
        except Timeout as error:
            raise InputError(f"{self.folder}: another process is training there") from error
        record = self.work / "run.json"
        if not any(self.checkpoints.glob("epoch-*")):  # nothing is learned yet, so nothing is lost
            if not record.exists() or json.loads(record.read_text()) != self._identity:
                shutil.rmtree(self.start, ignore_errors=True)
            _replace(record, json.dumps(self._identity))
        earlier = json.loads(record.read_text())
        if changed := [
            name for name, value in self._identity.items() if earlier.get(name) != value
        ]:
            self._lock.release()
            raise InputError(f"{self.folder}: holds an unfinished run with other {changed[0]}")
        return self

    def __exit__(self, *_: object) -> None:
        self._lock.release()
        if (self.folder / HEADER).exists():
            shutil.rmtree(self.work)

    def report(self, history: list[Epoch]) -> None:
        """Print the last epoch, and rewrite all the metrics: a resumed run repeats some epochs."""
        last = history[-1]
        scores = f"loss {last.loss:.4g}, validation {last.score:.4g}"
        self.say(f"epoch {last.number + 1}: {scores} ({last.speed})")
        self._write_metrics(history)

    def _write_metrics(self, history: list[Epoch]) -> None:
        rows = ({"epoch": e.number + 1, "loss": e.loss, "validation": e.score} for e in history)
        _replace(self.folder / "metrics.jsonl", "".join(json.dumps(row) + "\n" for row in rows))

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
        best = max(history, key=lambda epoch: epoch.score)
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
