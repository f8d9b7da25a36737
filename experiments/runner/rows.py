"""What an experiment is made of: tables of rows, and a job for each corpus and seed of a row."""

import argparse
import dataclasses
import sys
from collections.abc import Callable, Hashable, Mapping, Sequence
from pathlib import Path
from typing import Any

import jax
from flax import nnx

from experiments.runner.precision import use_bfloat16
from experiments.runner.settings import Changes, applied
from glocal_jax.errors import InputError
from glocal_jax.nn import BiLSTM, use_backend
from glocal_jax.settings import Sections
from glocal_jax.training import Epoch

Result = dict[str, Any]  # of values that JSON can hold


@dataclasses.dataclass(frozen=True)
class NoSettings(Sections):
    pass


@dataclasses.dataclass(eq=False)
class Job:
    """One run. A system reads its settings here, and leaves `history` or `examples`."""

    label: str  # its name in the results
    name: str  # of its row
    row: "Row"
    corpus: str  # a corpus's name or a path; empty in a pooled table
    corpora: tuple[str, ...]  # all that were chosen
    config: Any
    seed: int
    options: argparse.Namespace  # the command line
    mesh: jax.sharding.Mesh | None = None
    checkpoints: Path | None = None
    history: Sequence[Epoch] = ()  # that `fit` gave
    examples: int = 0  # where there is no history, the documents or posts that it went through

    @property
    def fit_options(self) -> dict[str, Any]:
        """Give what makes `fit` use the devices, resume and report."""
        return {"mesh": self.mesh, "checkpoints": self.checkpoints, "report": self.report}

    def report(self, history: list[Epoch]) -> None:
        """Print the last epoch, if that was asked for."""
        if self.options.verbose and jax.process_index() == 0:
            last = history[-1]
            scores = f"loss {last.loss:.4g}, validation {last.score:.4g}"
            print(f"  epoch {last.number + 1}: {scores}; {last.speed}", file=sys.stderr)

    def on_each_device(self, config: Any) -> Any:
        """Give a config its share of the batch, so that a step is the same on any mesh."""
        size, n_device = config.training.batch_size, self.mesh.size if self.mesh else 1
        if size % n_device:
            raise InputError(
                f"training.batch_size is {size}, which {n_device} devices cannot share; "
                "set a multiple of that, or pass --devices"
            )
        return config.updated(training={"batch_size": size // n_device})

    def set_up(self, network: nnx.Module) -> None:
        """Give a network the back end and the precision that were asked for."""
        if self.options.bfloat16:
            use_bfloat16(network)
        use_backend(network, self.options.backend)
        for _, layer in nnx.iter_modules(network) if self.options.bfloat16 else ():
            if isinstance(layer, BiLSTM) and layer.backend == "auto":
                layer.backend = "scan"  # as "auto" would take, but known when batches are made


@dataclasses.dataclass(frozen=True)
class Row:
    """A system with its settings.

    Later settings win: `config`, `by_corpus`, those given to `but`, `quick`, and the user's.
    """

    run: Callable[..., Any]  # a job to its result; with `together`, a list of jobs to their results
    data: Callable[[Job], object]  # gives what identifies the job's inputs, such as files' digests
    prepare: Callable[[Job], object]  # fills the cache, and needs no accelerator
    config: Sections = dataclasses.field(default_factory=NoSettings)
    by_corpus: Mapping[str, Changes] = dataclasses.field(default_factory=dict)
    quick: Changes = dataclasses.field(default_factory=dict)
    seeds: int | Mapping[str, int] = 1  # by corpus, and 1 for any other; 0 if it has no randomness
    together: Callable[[Job], Hashable] | None = None  # jobs that agree in this run in one call
    one_device: bool = False  # it has no batch to share among devices
    kept: bool = True  # False if it writes files instead of figures, and so is never skipped
    changes: tuple[Changes, ...] = ()

    def but(self, **sections: Mapping[str, Any]) -> "Row":
        """Change settings by section: `row.but(network={"heads": 4})`."""
        self.config.updated(**sections)  # a misspelt one fails here
        return dataclasses.replace(self, changes=(*self.changes, sections))

    def configured(self, corpus: str, quick: bool = False) -> Any:
        config = self.config
        for changes in (self.by_corpus.get(corpus, {}), *self.changes, self.quick if quick else {}):
            config = applied(config, changes)
        return config


@dataclasses.dataclass(frozen=True)
class Table:
    about: str  # a line for --help and above the figures
    rows: Mapping[str, Row]
    corpora: Sequence[str]  # the default; a quick run takes the first `quick_corpora`
    columns: Mapping[str, Sequence[str]]  # a heading, and the path to its figure in a result
    # The paper's figures by corpus and row, one for each column.
    paper: Mapping[str, Mapping[str, Sequence[float]]] = dataclasses.field(default_factory=dict)
    label: str = "{corpus}/{row}/{seed}"
    pooled: bool = False  # a job takes all the corpora at once
    quick_corpora: int = 1
    # For a search: from a corpus's results so far, by row, to the rows that should follow.
    then: Callable[[Mapping[str, Sequence[Result]]], Mapping[str, Row]] | None = None
