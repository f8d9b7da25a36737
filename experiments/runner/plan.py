"""The user's choices, checked, and the jobs that follow from them."""

import argparse
import dataclasses
import itertools
from collections.abc import Iterator, Mapping, Sequence

from experiments.runner import settings
from experiments.runner.rows import Job, Row, Table
from glocal_jax.settings import Seed, checked_field

# With any of these, a result is not what its label says in the docs.
_VARYING = ("quick", "set", "bfloat16", "vectors", "model", "kp20k")


@dataclasses.dataclass(frozen=True)
class Plan:
    table: Table
    options: argparse.Namespace
    corpora: tuple[str, ...]
    changes: settings.Changes

    @property
    def parts(self) -> tuple[str, ...]:
        """Give the corpora that have a table each. A pooled table has one part, with no name."""
        return ("",) if self.table.pooled else self.corpora

    @property
    def variations(self) -> list[str]:
        """Give the options, as they were typed, that make these runs differ from ours."""
        typed = []
        for name in _VARYING:
            value = getattr(self.options, name, None)
            for each in filter(None, value if isinstance(value, list) else [value]):
                typed.append(f"--{name}" if each is True else f"--{name} {each}")
        if self.table.pooled and self.options.corpora:
            typed.append(f"--corpora {' '.join(self.corpora)}")
        return typed

    def label(self, corpus: str, row: str, seed: int) -> str:
        """Name a run. Where the table's pattern leaves out what would tell runs apart, add it."""
        pattern = self.table.label
        if corpus and corpus != self.table.corpora[0] and "{corpus}" not in pattern:
            pattern = "{corpus}/" + pattern
        if seed and "{seed}" not in pattern:
            pattern += "/{seed}"
        return pattern.format(corpus=corpus, row=row, seed=seed)

    def jobs(self, rows: Mapping[str, Row], parts: Sequence[str]) -> Iterator[Job]:
        for corpus, (name, row) in itertools.product(parts, rows.items()):
            config = settings.applied(row.configured(corpus, self.options.quick), self.changes)
            first = self.changes.get("training", {}).get("seed", 0) if row.seeds else 0
            if hasattr(config, "training"):
                first = config.training.seed
            seeds = range(first, first + self._n_seed(row, corpus))
            checked_field("the last seed", seeds[-1], Seed)
            for seed in seeds:
                seeded = settings.applied(config, {"training": {"seed": seed}})
                label = self.label(corpus, name, seed)
                yield Job(label, name, row, corpus, self.corpora, seeded, seed, self.options)

    def _n_seed(self, row: Row, corpus: str) -> int:
        usual = row.seeds if isinstance(row.seeds, int) else row.seeds.get(corpus, 1)
        if not usual:  # the row has no randomness
            return 1
        return self.options.seeds or (1 if self.options.quick else usual)
