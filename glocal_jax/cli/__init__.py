"""The `glocal` command. Each subcommand's file parses, calls and prints."""

import argparse
import io
import sys
from collections.abc import Sequence
from concurrent.futures import BrokenExecutor

from glocal_jax import InputError, __version__
from glocal_jax.cli.commands import bench, check, evaluate, extract, info, text, train
from glocal_jax.cli.options import UsageError
from glocal_jax.cli.output.printing import complain, silence
from glocal_jax.cli.process import Stopped, stopping_cleanly, warnings_as_lines


def main(argv: Sequence[str] | None = None) -> int:
    """Exit with 0 when all went well, 1 when some input failed and 2 for a wrong call."""
    parser = argparse.ArgumentParser(
        prog="glocal", description="Find keyphrases in papers, records and posts."
    )
    parser.add_argument("--version", action="version", version=f"glocal_jax {__version__}")
    commands = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")
    for command in (extract, text, train, evaluate, bench, check, info):
        name = command.__name__.rpartition(".")[2]
        subparser = commands.add_parser(name, help=command.__doc__, description=command.__doc__)
        command.add_arguments(subparser)
        subparser.set_defaults(run=command.run, refuse=subparser.error)
    arguments = parser.parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # What goes to a file or a pipe is UTF-8, whatever the locale.
        encoding = sys.stdout.encoding if sys.stdout.isatty() else "utf-8"
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")
    try:
        with stopping_cleanly(), warnings_as_lines():
            status = arguments.run(arguments)
            sys.stdout.flush()
    except BrokenPipeError:
        silence(sys.stdout)
        return 0
    except UsageError as error:
        arguments.refuse(str(error))
    except OSError as error:
        try:
            sys.stdout.flush()
        except OSError:
            silence(sys.stdout)
        named = error.filename and error.strerror
        complain(f"{error.filename}: {str(error.strerror).lower()}" if named else error)
        return 1
    except (InputError, FloatingPointError) as error:
        complain(error)
        return 1
    except BrokenExecutor:
        complain("a worker was killed, perhaps for lack of memory; try again with --jobs 1")
        return 1
    except KeyboardInterrupt as stop:
        return 128 + stop.args[0] if isinstance(stop, Stopped) else 130
    return status
