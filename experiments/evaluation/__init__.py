"""Lenient matching and significance, which only the experiments report."""
