"""The histories and best weights of models that train together, kept beside their checkpoints."""

import json
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import jax
import numpy as np
from flax import nnx

from glocal_jax.errors import InputError
from glocal_jax.storage import trees
from glocal_jax.storage.folders import written_whole
from glocal_jax.training import Epoch, TrainConfig, checks, timing
from glocal_jax.training.history import best_epoch, finished
from glocal_jax.training.variables import params_of


class Records:
    """They are saved after every epoch, before `fit` saves, and so are never behind its checkpoint.

    A resumed run may repeat epochs that are recorded already, which then stand as they are.
    """

    def __init__(
        self, models: Sequence[nnx.Module], config: TrainConfig, folder: Path | None
    ) -> None:
        self._models = models
        self._config = config
        self._path = None if folder is None else folder / "records.npz"
        self._best = [params_of(model) for model in models]
        self.histories: list[list[Epoch]] = [[] for _ in models]
        if self._path and self._path.exists():
            self._load(self._path)

    def waiting_for(self, number: int) -> list[int]:
        """Give the models that have not stopped, and have no record of this epoch."""
        return [
            n
            for n, history in enumerate(self.histories)
            if len(history) <= number and not finished(history, self._config)
        ]

    def add(self, epochs: Mapping[int, Epoch]) -> None:
        for n, epoch in epochs.items():
            checks.check_score(epoch.number, epoch.score)
            self.histories[n].append(epoch)
            if best_epoch(self.histories[n]) == epoch.number:
                self._best[n] = jax.tree.map(np.array, params_of(self._models[n]))
        if self._path:
            arrays: dict = trees.flatten(self._best, "best")
            with timing.phase("saving"), written_whole(self._path) as file:
                np.savez(file, histories=json.dumps(self.histories), **arrays)

    def restore_best(self) -> None:
        for model, params in zip(self._models, self._best, strict=True):
            nnx.update(model, jax.device_put(params))

    def _load(self, path: Path) -> None:
        try:
            with path.open("rb") as file, np.load(file) as arrays:
                self._best = trees.unflatten(self._best, dict(arrays), "best")
                histories = json.loads(arrays["histories"].item())
        except (zipfile.BadZipFile, EOFError, KeyError, ValueError) as error:
            raise InputError(f"{path}: damaged ({error}); remove its folder") from error
        self.histories = [[Epoch(*epoch) for epoch in history] for history in histories]
