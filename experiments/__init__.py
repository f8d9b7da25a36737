"""One entry point for each table in the docs. Run them from the repository root."""
