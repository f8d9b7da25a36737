"""The tables of docs/benchmarks.md."""

from collections.abc import Mapping

from benchmarks.extraction import summary
from benchmarks.graphs import INTERACTION, ONE_LAYER
from experiments.doc_tables.register import load, register
from glocal_jax.bench.report.markdown import table
from glocal_jax.bench.report.ratios import Results, ratio, speed_up
from glocal_jax.bench.report.tables import number, timed
from glocal_jax.bench.workloads.cases import CALLS


def _results(name: str) -> Results:
    return load(name, "benchmarks")


def _case(suite: str, name: str) -> Results:
    return _results(suite)["cases"][name]


def _times(value: float | None) -> str:
    return "no ratio" if value is None else f"{value:.2f}x"


def _side_by_side(suite: str, columns: Mapping[str, tuple[str, str]], peer: str) -> str:
    """Lay out our rows and the fastest peer. `columns` gives each heading's case and measure."""
    cells = [(_case(suite, name), measure) for name, measure in columns.values()]
    systems = {name: row for case, _ in cells for name, row in case["systems"].items()}
    rows = [
        [row["label"], *(timed(case, name, measure) for case, measure in cells)]
        for name, row in systems.items()
        if not row["peer"]
    ]
    fastest = [timed(case, case["fastest peer"][measure], measure) for case, measure in cells]
    rows.append([f"fastest {peer}", *(cell.removesuffix(" (1.0x)") for cell in fastest)])
    return table(["milliseconds", *columns], [row for row in rows if any(row[1:])])


@register
def benchmark_machine() -> str:
    def peer(results: Results) -> str:
        extensions = ", ".join(results["PyG's extensions"]) or "no extensions"
        return f"PyTorch {results['versions']['torch']} with {extensions}"

    graphs = _results("graphs")
    versions = graphs["versions"]
    return (
        f"{graphs['host']}, {graphs['vectors']}; JAX {versions['jax']}; "
        f"PyG {versions['torch-geometric']} on "
        f"{peer(graphs)}, and for sampling on {peer(_results('sampling'))}."
    )


@register
def graph_speed() -> str:
    columns = {f"16 graphs: {measure}": ("main", measure) for measure in CALLS}
    columns |= {
        f"160 graphs: {measure}": ("160 graphs", measure) for measure in ("forward", "step")
    }
    return _side_by_side("graphs", columns, "PyG")


@register
def layer_speed() -> str:
    rows = []
    for name in ONE_LAYER:
        case = _case("graphs", name)
        peer = case["systems"][case["fastest peer"]["gradient"]]
        ours, theirs = case["systems"]["native"]["gradient"], peer["gradient"]
        rows.append(
            [
                name.split()[1],
                number(ours["ms"]),
                f"{number(theirs['ms'])} ({peer['label'].removeprefix('PyG, ')})",
                _times(speed_up(case, "native", "gradient")),
                _times(speed_up(case, "grouped", "gradient")),
                _times(speed_up(case, "dense", "gradient")),
                number(ours["peak_mb"]),
                number(theirs["peak_mb"]),
            ]
        )
    times = [
        "`native`, ms",
        "fastest PyG, ms",
        "speed-up",
        "with edges grouped",
        "dense products' bound",
    ]
    return table(["layer", *times, "`native`, MB", "fastest PyG, MB"], rows)


@register
def interaction_speed() -> str:
    rows = []
    for name in INTERACTION:
        case = _case("graphs", name)
        systems = "native", "jraph", case["fastest peer"]["gradient"], "dense"
        ours, jraph, pyg, dense = (case["systems"][system]["gradient"] for system in systems)
        times = [number(figures["ms"]) for figures in (ours, jraph, pyg)]
        ratios = [_times(ratio(*pair)) for pair in ((jraph, ours), (jraph, dense), (pyg, ours))]
        rows.append([name, *times, *ratios, *(number(f["peak_mb"]) for f in (ours, jraph, pyg))])
    labels = "`native`", "jraph", "fastest PyG"
    speed_ups = ["over jraph", "dense products' bound", "over PyG"]
    headings = [*(f"{s}, ms" for s in labels), *speed_ups, *(f"{s}, MB" for s in labels)]
    return table(["gradient", *headings], rows)


@register
def epoch_speed() -> str:
    columns = {
        f"{name}: {measure}": (name, measure)
        for name in ("small graphs", "word graphs")
        for measure in ("loading", "epoch")
    }
    return _side_by_side("graphs", columns, "PyG")


@register
def sampling_speed() -> str:
    case = _case("sampling", "sampled")
    ours = case["systems"]["native"]["epoch"]
    listed = sorted(case["systems"].values(), key=lambda row: row["peer"])
    tenfold = _case("sampling", "ten times the nodes")["systems"]["native"]
    listed.insert(1, tenfold | {"label": "`native`, on ten times the nodes"})
    rows = [
        [
            row["label"],
            number(row["epoch"]["ms"]),
            _times(ratio(row["epoch"], ours)),
        ]
        for row in listed
    ]
    return table(["system", "epoch, ms", "its time over `native`'s"], rows)


@register
def sequence_speed() -> str:
    columns = {
        "BiLSTM: forward": ("BiLSTM", "forward"),
        "BiLSTM: gradient": ("BiLSTM", "gradient"),
        "tagger: forward": ("tagger", "forward"),
    }
    return _side_by_side("sequences", columns, "PyTorch")


@register
def feed_scaling() -> str:
    rows = [
        [
            name,
            f"{figures['packing']:.2f}" if "packing" in figures else "",
            figures["shapes"],
            ", ".join(map(str, figures["compilations"])),
            f"{figures['padding']:.1%}",
        ]
        for name, figures in _results("feed")["scaling"].items()
    ]
    return table(["data set", "packing, s", "shapes", "compilations by epoch", "padding"], rows)


@register
def feed_memory() -> str:
    rows = [
        [f"{figures[field]:,.0f}" for field in ("stored", "writing", "epoch")]
        for figures in _results("feed")["memory"].values()
    ]
    return table(["saved set, MB", "private MB to write it", "private MB for an epoch"], rows)


@register
def feed_digests() -> str:
    figures = _results("feed")["digests"]
    size = f"{figures['gigabytes']:.0f} GB"
    names = {
        "read": f"a plain read of {size} in memory",
        "array": f"the digest of a `Sampler` with {size} of features",
        "saved": f"the digest of a saved `Dataset` of {size}",
        "list": "before each epoch, the check of a list of 20,000 small graphs",
    }
    return table(
        ["work", "seconds"], [[name, f"{figures[key]:.3f}"] for key, name in names.items()]
    )


@register
def papers_feed() -> str:
    speed = _results("feed")["papers"]
    shares = [f"{speed[field]:.1%}" for field in ("waiting", "padding")]
    row = ["`papers` on SemEval", f"{speed['examples_per_second']:.0f}", *shares]
    return table(["training", "documents/s", "waiting for data", "padding"], [row])


@register
def extraction_speed() -> str:
    return summary(_results("extraction")["figures"])
