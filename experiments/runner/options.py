"""The command line that all experiments share."""

import argparse
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from experiments.runner import settings
from experiments.runner.rows import Row, Table
from glocal_jax.cli.options import positive
from glocal_jax.errors import InputError
from glocal_jax.ops import ALL_BACKENDS

Flags = Callable[[argparse.ArgumentParser], object]


def _epilogue(tables: Mapping[str, Table]) -> str:
    lines = ["tables, with their corpora and rows:"]
    for name, table in tables.items():
        lines += [f"  {name}: {table.about}", f"    corpora: {', '.join(table.corpora)}"]
        lines += [f"    {number}: {row}" for number, row in enumerate(table.rows)]
    configs = (
        row.configured(corpus)
        for table in tables.values()
        for row in table.rows.values()
        for corpus in table.corpora
    )
    if listed := settings.describe(configs):
        lines += ["", "settings for --set, with the defaults that rows and corpora have:", listed]
    return "\n".join(lines)


def make_parser(
    name: str, about: str | None, tables: Mapping[str, Table], flags: Iterable[Flags]
) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog=f"python -m experiments.{name}",
        description=about,
        epilog=_epilogue(tables),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    first = next(iter(tables))
    parser.add_argument("table", nargs="?", choices=tables, default=first, help=f"default: {first}")
    for add_flags in flags:
        add_flags(parser)

    add = parser.add_argument_group("what to run").add_argument
    add("--set", action="append", default=[], metavar="SECTION.FIELD=VALUE", help="see below")
    add("--seeds", type=positive, metavar="N", help="how many, from training.seed on")
    add("--rows", "--models", "--only", nargs="+", metavar="ROW", help="names or numbers")
    add("--corpora", "--corpus", nargs="+", metavar="CORPUS", help="names, or labelled files")
    add("--data", metavar="DIR", help="the folder of corpora; default: GLOCAL_DATA, else download")
    add("--quick", action="store_true", help="a smoke run: one corpus, few documents, no dropout")
    add("--prepare", action="store_true", help="only fill the cache of preprocessed data")

    add = parser.add_argument_group("results").add_argument
    add("--out", type=Path, metavar="DIR", help="default: runs/experiments; if quick, its quick/")
    add("--publish", action="store_true", help="also put them in experiments/results, as ours")
    add("--verbose", action="store_true", help="print each epoch")

    add = parser.add_argument_group("devices").add_argument
    add(
        "--backend",
        choices=["auto", *ALL_BACKENDS],
        default="auto",
        help="of graph layers and LSTMs",
    )
    add("--bfloat16", action="store_true", help="compute in it; weights and losses stay float32")
    add("--devices", type=positive, metavar="N", help="that share each batch; default: all")
    add("--distributed", action="store_true", help="join the hosts of a TPU pod, Slurm or MPI job")
    add("--coordinator", metavar="HOST:PORT", help="or join them by the first one's address,")
    add("--processes", type=positive, metavar="N", help="their number,")
    add("--process", type=int, metavar="I", help="and this one's place among them, from 0")
    return parser


def chosen_rows(table: Table, wanted: Sequence[str] | None, others: Mapping[str, Row]) -> dict:
    """Find rows by number in the table, or by name in it or among the experiment's `others`."""
    names, known = list(table.rows), {**others, **table.rows}
    chosen = {}
    for name in wanted or names:
        name = names[int(name)] if name.isdecimal() and int(name) < len(names) else name
        if name not in known:
            hint = settings.nearest(name, names)
            raise InputError(f"--rows: there is no row {name!r}; the nearest is {hint!r}")
        chosen[name] = known[name]
    return chosen


def chosen_corpora(table: Table, options: argparse.Namespace, known: Sequence[str]) -> tuple:
    """A name wins over a folder of that name; write "./semeval" for the folder."""
    for corpus in options.corpora or ():
        if corpus not in known and not Path(corpus).exists():
            raise InputError(
                f"--corpora: {corpus} is no file or folder, and not one of {', '.join(known)}"
            )
    default = table.corpora[: table.quick_corpora if options.quick else None]
    return tuple(dict.fromkeys(options.corpora or default))
