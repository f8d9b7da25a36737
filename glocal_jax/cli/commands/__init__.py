"""The subcommands of `glocal`, a file for each."""
