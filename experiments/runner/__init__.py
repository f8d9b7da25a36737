"""The one runner: an experiment lists its tables' rows, and `Experiment.main` does the rest."""

from experiments.runner.experiment import Experiment
from experiments.runner.rows import Job, Result, Row, Table

__all__ = ["Experiment", "Job", "Result", "Row", "Table"]
