"""Count what the CUDA kernels do, with no GPU. These are counts, not times.

Instructions, registers and spills are read from what NVRTC compiles for an H100 (sm_90). Rounds are
counted under the tests' emulator. A round is one wait for loads: for the rows of up to four edges,
or for the sums of a hub's pieces. It needs g++, and `pip install nvidia-cuda-nvrtc
nvidia-cuda-nvdisasm`. It exits with 1 if a count misses its target or is worse than the release's.
"""

import argparse
import ctypes
import dataclasses
import importlib.metadata
import itertools
import json
import re
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

import jax
import jax.numpy as jnp
import jraph
import numpy as np
from jaxtyping import Array

from glocal_jax import ops
from glocal_jax.bench.report import markdown
from glocal_jax.bench.workloads.graphs import stand_ins
from glocal_jax.graphs import Edges
from glocal_jax.ops.backends.cuda import nvrtc
from tests.ops.cuda import emulation

RECORDED = Path(__file__).with_name("results") / "kernels.json"
Counts = dict[str, float]

INSTRUCTIONS = "instructions for four edges"
USEFUL, LONGEST = "useful share of resident warp time", "longest warp's rounds"
_MAIN = "attention 8 x 16, dropout"
_TARGETS = {
    f"{INSTRUCTIONS}, forward": 170,
    f"{INSTRUCTIONS}, backward": 150,
    "registers": 64,
    "spilt bytes": 0,
    f"{USEFUL}, word graphs": 0.8,
    f"{LONGEST}, jraph-padded": 64,
    f"{LONGEST}, large": 64,
}


def _batch(graphs: Iterable[jraph.GraphsTuple], count: int) -> jraph.GraphsTuple:
    bare = (g._replace(nodes=None, edges=None, globals=None) for g in graphs)
    return jraph.batch_np(list(itertools.islice(bare, count)))


def graphs_of() -> dict[str, Edges]:
    """Give the benchmarks' seeded graphs. jraph pads 16 word graphs to powers of two."""
    words = _batch(stand_ins.word_like_graphs(), 16)
    n_node, n_edge = (1 << int(n.sum()).bit_length() for n in (words.n_node, words.n_edge))
    batches = {
        "word graphs": words,
        "jraph-padded": jraph.pad_with_graphs(words, n_node, n_edge, 17),
        "small graphs": _batch(stand_ins.small_graphs(), 128),
        "large": _batch(stand_ins.large_graph(), 1),
    }
    return {name: Edges.of(batch) for name, batch in batches.items()}


@dataclasses.dataclass(frozen=True)
class Shape:
    """A primitive whose gradient is counted: attention with self loops, or else a sum."""

    heads: int
    width: int
    graphs: tuple[str, ...]  # the first gives the useful share
    is_attention: bool = True
    dropout: float = 0.0

    @property
    def kernels(self) -> dict[str, str]:
        names = ("attend", "attend_backward") if self.is_attention else ("weighted_sum",) * 2
        return dict(zip(("forward", "backward"), names, strict=True))

    def gradient(self, edges: Edges) -> object:
        values = jnp.zeros((edges.n_sender, self.heads, self.width))
        a = ops.Attention(
            values=values,
            edges=edges,
            self_loops=True,
            beta=jnp.ones(edges.n_sender),
            slope=0.2,
            rate=self.dropout,
            seed=jnp.array([1, 2], jnp.uint32),
        )

        def loss(values: Array, vector: Array) -> Array:
            if not self.is_attention:
                return (ops.aggregate(edges, values, backend="cuda") ** 2).sum()
            varied = dataclasses.replace(
                a, values=values, sender_attention=vector, receiver_attention=vector
            )
            return ops.attend(varied, "cuda").sum()

        return jax.grad(loss, (0, 1))(values, values[0])

    def rounds_needed(self, edges: Edges) -> float:
        """Count the rounds of both passes if no lane ever waited. A warp holds 128 numbers."""
        messages = edges.with_self_loops() if self.is_attention else edges
        degrees = np.concatenate([messages.in_degrees(), messages.reversed().in_degrees()])
        return np.ceil(degrees / 4).sum() * self.heads * self.width / 128


_WITH_HUBS = "word graphs", "jraph-padded", "large"
SHAPES = {
    _MAIN: Shape(8, 16, _WITH_HUBS, dropout=0.5),
    "attention 4 x 16": Shape(4, 16, ("small graphs",)),
    "attention 8 x 8, dropout": Shape(8, 8, _WITH_HUBS, dropout=0.5),
    "sum of 128": Shape(1, 128, _WITH_HUBS, is_attention=False),
}


def _disassembled(cubin: bytes) -> str:
    files = importlib.metadata.files("nvidia-cuda-nvdisasm") or []
    [program] = (file.locate() for file in files if file.name == "nvdisasm")
    with tempfile.NamedTemporaryFile() as file:
        file.write(cubin)
        file.flush()
        return subprocess.check_output([str(program), "--print-code", file.name], text=True)


def round_instructions(assembly: str) -> int:
    """Count the instructions of the shortest loop that loads 16 bytes for each of four edges."""
    labels: dict[str, int] = {}
    instructions: list[str] = []
    loops = []
    for label, instruction in re.findall(r"^(\.L\w+):|/\*[0-9a-f]+\*/ +(.*);", assembly, re.M):
        if label:
            labels[label] = len(instructions)
            continue
        instructions.append(instruction)
        if (jump := re.search(r"BRA.*(\.L\w+)", instruction)) and jump[1] in labels:
            loops.append(instructions[labels[jump[1]] :])
    return min(len(loop) for loop in loops if sum("LDG.E.128" in line for line in loop) >= 4)


def compiled_counts(shape: Shape) -> Counts:
    """Read the compiler's output for the two kernels that walk the edges."""
    edges = Edges([0], [1], 2)
    sources = {k.name: k.source for k in emulation.kernels_of(lambda: shape.gradient(edges))}
    counts: Counts = {}
    logs = ""
    for direction, kernel in shape.kernels.items():
        cubin, log = nvrtc.compile_source(sources[kernel], 90, "--ptxas-options=-v")
        counts[f"{INSTRUCTIONS}, {direction}"] = round_instructions(_disassembled(cubin))
        logs += log
    counts["registers"] = max(map(int, re.findall(r"Used (\d+) registers", logs)))
    counts["spilt bytes"] = sum(map(int, re.findall(r"(\d+) bytes spill stores", logs)))
    return counts


def emulated_rounds(shape: Shape, edges: Edges, builds: Path) -> tuple[float, int]:
    """Give the useful share of the rounds for which warps are resident, and the longest warp's.

    A warp is resident until the last warp of its block is through.
    """
    blocks: Counter[tuple[int, int]] = Counter()

    @ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.POINTER(ctypes.c_int), ctypes.c_int)
    def note_block(kernel: bytes, rounds: list[int], n_warp: int) -> None:
        if kernel.decode() in shape.kernels.values():
            blocks[max(rounds[:n_warp]), n_warp] += 1

    library = ctypes.CDLL(str(emulation.driver_library(builds)))
    report = ctypes.c_void_p.in_dll(library, "emulated_report")
    report.value = ctypes.cast(note_block, ctypes.c_void_p).value
    try:
        jax.block_until_ready(jax.jit(shape.gradient)(edges))
    finally:
        report.value = None
    resident = sum(rounds * n_warp * count for (rounds, n_warp), count in blocks.items())
    return shape.rounds_needed(edges) / resident, max(rounds for rounds, _ in blocks)


def counts_of(shape: Shape, graphs: dict[str, Edges], builds: Path) -> Counts:
    counts = compiled_counts(shape)
    for name in shape.graphs:
        useful, longest = emulated_rounds(shape, graphs[name], builds)
        if name == shape.graphs[0]:
            counts[f"{USEFUL}, {name}"] = round(useful, 3)
        counts[f"{LONGEST}, {name}"] = longest
    return counts


def misses(results: dict) -> Iterator[str]:
    """Describe each count that misses its target, or is worse than the release's."""
    for shape, counts in results["now"].items():
        for name, count in counts.items():
            bounds = [results["release"]["counts"][shape][name]]
            bounds += [_TARGETS[name]] if shape == _MAIN and name in _TARGETS else []
            if count < max(bounds) if name.startswith(USEFUL) else count > min(bounds):
                yield f"{shape}: {name} is {count}"


def table(results: dict) -> str:
    """Lay out each count beside the release's."""

    def shown(name: str, count: float) -> str:
        return f"{count:.0%}" if name.startswith(USEFUL) else f"{count:,}"

    before = results["release"]["counts"]
    rows = [
        (f"{shape}: {name}", shown(name, before[shape][name]), shown(name, count))
        for shape, counts in results["now"].items()
        for name, count in counts.items()
    ]
    return markdown.table(["Count", f"Release {results['release']['commit']}", "Now"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/benchmarks"))
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    arguments = parser.parse_args()
    jax.config.update("jax_platforms", "cpu")
    results: dict = {"NVRTC": "{}.{}".format(*nvrtc.version())}
    results["release"] = json.loads(RECORDED.read_bytes())["release"]
    graphs = graphs_of()
    with tempfile.TemporaryDirectory() as folder, emulation.emulated(Path(folder)):
        results["now"] = {n: counts_of(SHAPES[n], graphs, Path(folder)) for n in arguments.shapes}
    arguments.out.mkdir(parents=True, exist_ok=True)
    (arguments.out / RECORDED.name).write_text(json.dumps(results, indent=1) + "\n")
    (arguments.out / "kernels.md").write_text(table(results) + "\n")
    print(table(results))
    if missed := list(misses(results)):
        parser.exit(1, "".join(f"missed: {line}\n" for line in missed))


if __name__ == "__main__":
    main()
