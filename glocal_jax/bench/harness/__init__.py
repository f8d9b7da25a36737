"""Run the systems in worker processes, check that they agree, and time them in turn."""
