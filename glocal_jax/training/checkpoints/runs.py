"""The output folder of `glocal train`, from its first epoch to the finished model."""

import contextlib
import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Self

from glocal_jax.errors import InputError
from glocal_jax.storage import models
from glocal_jax.storage.folders import (
    HEADER,
    local_path,
    remove_killed_drafts,
    write_text_whole,
    written_whole,
)
from glocal_jax.training import timing
from glocal_jax.training.checkpoints import identity as identities
from glocal_jax.training.checkpoints.identity import Identity
from glocal_jax.training.checkpoints.places import LOCK, checkpoints_in, claimed
from glocal_jax.training.history import Epoch, best_epoch
from glocal_jax.training.hosts import check_hosts_are_joined

_RECORDED = {"kind", "data", "seed", "preset"}  # every release's record of a run has these
_OLD_LOCK = ".lock"  # what a killed run of format 3 leaves; before that, `unfinished/lock`
_HALF_WRITTEN = r"\.[0-9a-f]{32}\.partial"  # a file that a kill kept from getting its name


class Run:
    """Claims a folder that is new, or that holds an unfinished run of the same `identity`.

    A run begins by writing its identity to `unfinished/run.json`, in a folder that is empty. That
    record is what shows later that the folder's files are the run's own, to replace or remove.
    The model's header is moved in last, so the folder is a model only once it is a whole one.
    """

    def __init__(
        self, folder: str | Path, identity: Callable[[], Identity], say: Callable[[str], None]
    ) -> None:
        self.folder = local_path(folder)
        self.say = say
        self.work = self.folder / "unfinished"
        self.checkpoints = self.work / "checkpoints"
        self.start = self.work / "start"  # the model before its first epoch
        self._final = self.work / "model"
        self._record = self.work / "run.json"
        self._has_saved = False
        check_hosts_are_joined()
        self._check_folder()  # before the data is read for its identity
        self._identity = json.loads(json.dumps(identity()))  # as it will be read back

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as stack:
            stack.enter_context(claimed(self.folder))
            self._check_folder()  # again, since another run may have ended there meanwhile
            self._check_identity()
            stack.enter_context(identities.vouched_for(self.checkpoints))
            self._claim = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        with self._claim:
            if self._has_saved and (self.folder / HEADER).exists():
                self._remove_work()

    def _earlier(self) -> Identity | None:
        """Give the identity of the folder's unfinished run, if it has one of ours."""
        try:
            record = json.loads(self._record.read_bytes())
        except (OSError, ValueError):
            return None
        return record if isinstance(record, dict) and record.keys() >= _RECORDED else None

    def _check_folder(self) -> None:
        if (self.folder / HEADER).exists():
            raise InputError(
                f"{self.folder}: already holds a model; choose another folder or remove it"
            )
        if self._earlier() is None and not self._is_empty():
            if checkpoints_in(self.checkpoints):
                raise InputError(
                    f"{self.folder}: holds an unfinished run whose {self._record.name} is lost or "
                    "damaged; choose another folder"
                )
            raise InputError(f"{self.folder}: is not an empty folder; choose another")
        if (self.folder / models.ARRAYS).exists() and not self._has_moved_arrays():
            raise InputError(
                f"{self.folder / models.ARRAYS}: is not this run's, and the model needs its name; "
                "move it away"
            )

    def _is_empty(self) -> bool:
        """Allow only for what a run leaves if it is killed before it has written its record."""
        if self.folder.is_file() or self.work.is_file() or self.work.is_symlink():
            return False
        entries = {entry.name for entry in self.folder.glob("*")} - {LOCK, _OLD_LOCK}
        is_unused = all(re.fullmatch(_HALF_WRITTEN, entry.name) for entry in self.work.glob("*"))
        return entries <= {self.work.name} and is_unused

    def _has_moved_arrays(self) -> bool:
        """Tell whether a kill came between moving the model's arrays and moving its header."""
        return (self._final / HEADER).exists() and not (self._final / models.ARRAYS).exists()

    def _check_identity(self) -> None:
        earlier = self._earlier()
        both = self._identity.keys() & (earlier or {}).keys()
        # A file is known by its contents, so it may have moved.
        compared = {
            n: value for n, value in self._identity.items() if f"contents of {n}" not in both
        }
        if earlier is not None and (name := identities.difference(earlier, compared)):
            if checkpoints_in(self.checkpoints):
                raise InputError(
                    f"{self.folder}: holds an unfinished run with other {name}; repeat that run's "
                    "command, or choose another folder"
                )
            models.remove(self.start)  # nothing is learned yet, so nothing is lost
            earlier = None
        if earlier is not None and "split" not in earlier:  # an older release began it
            for lock in (self.folder / _OLD_LOCK, self.work / "lock"):
                lock.unlink(missing_ok=True)
        write_text_whole(self._record, json.dumps({**(earlier or {}), **self._identity}))

    def _remove_work(self) -> None:
        """Remove what the run has put into `unfinished`. Anything else there stays."""
        for saved in (*checkpoints_in(self.checkpoints), self.start, self._final):
            models.remove(saved)
        remove_killed_drafts(self.work, "start|model", none_is_live=True)
        for file in (*self.folder.glob(".*.partial"), *self.work.glob(".*.partial")):
            if re.fullmatch(_HALF_WRITTEN, file.name):
                file.unlink()
        self._record.unlink()
        for folder in (self.checkpoints, self._final, self.work):
            with contextlib.suppress(OSError):
                folder.rmdir()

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

    @timing.phase("saving")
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
        self._check_folder()
        if (self.folder / models.ARRAYS).exists():
            (self.folder / models.ARRAYS).rename(self._final / models.ARRAYS)
        models.remove(self._final)
        save(self._final)
        self._has_saved = True
        for name in (models.ARRAYS, HEADER):
            (self._final / name).rename(self.folder / name)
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
    with written_whole(path) as file:
        figure.savefig(file, format="png", dpi=100)
