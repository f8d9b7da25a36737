"""The docs' tables, made from the published results. `experiments.report` writes them."""
