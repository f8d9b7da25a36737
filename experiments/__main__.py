"""Try every table in one process: a quick run of one row for each system that it has."""

import argparse
import importlib
import tempfile
from pathlib import Path

import jax

# Not `peers`, which downloads a model.
NAMES = (
    "citations",
    "glocal_paper",
    "readings",
    "tune_paper",
    "shipped",
    "attention_paper",
    "tune_posts",
    "shipped_posts",
)


def main() -> None:
    about = f"{__doc__} Other options, such as --data and --backend, go to each experiment."
    _, others = argparse.ArgumentParser(
        "python -m experiments", description=about
    ).parse_known_args()
    jax.config.update("jax_disable_most_optimizations", True)  # such runs are mostly compiling
    with tempfile.TemporaryDirectory() as folder:
        for name in NAMES:
            experiment = importlib.import_module(f"experiments.{name}").EXPERIMENT
            for title, table in experiment.tables.items():
                rows = {row.run: row_name for row_name, row in table.rows.items()}.values()
                model = ["--model", str(Path(folder, name))] if title == "train" else []
                options = ["--quick", "--out", folder, *model, *others]
                experiment.main([title, "--rows", *rows, *options])


if __name__ == "__main__":
    main()
