"""Imports point down, form no circle, and are no heavier than they need be."""

import ast
import functools
import graphlib
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
GRAPH_LIBRARY = {"graphs", "nn", "ops", "training"}
SHARED = {"storage", "settings", "errors"}


def name_of(path):
    return ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")


def imported_names(path):
    """Yield each dotted name that a file imports, inside its functions too."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@functools.cache
def import_graph(*folders):
    """Map each module in the folders to those of them that it imports."""
    paths = {name_of(path): path for folder in folders for path in (ROOT / folder).rglob("*.py")}
    graph = {}
    for module, path in paths.items():
        names = (
            name if name in paths else name.rpartition(".")[0] for name in imported_names(path)
        )
        graph[module] = {name for name in names if name in paths}
    return graph


def part_of(module):
    return module.split(".")[1] if "." in module else "__init__"


def documented_order():
    """Give the parts in the first column of docs/architecture.md's first table, from the top."""
    page = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    table = re.search(r"(^\|.*\n)+", page, re.MULTILINE)[0]
    first_cells = " ".join(row.split("|")[1] for row in table.splitlines())
    return list(dict.fromkeys(re.findall(r"`(\w+)", first_cells)))


def test_imports_point_down_the_table_in_the_docs():
    order, graph = documented_order(), import_graph("glocal_jax")
    assert set(order) == set(map(part_of, graph))
    for module, imports in graph.items():
        for imported in imports:
            own, other = part_of(module), part_of(imported)
            assert order.index(other) >= order.index(own), f"{module} imports {imported}"
            assert {own, other} != {"papers", "posts"}, f"{module} imports {imported}"


def test_the_graph_library_imports_nothing_of_the_extractor():
    for module, imports in import_graph("glocal_jax").items():
        if part_of(module) in GRAPH_LIBRARY | SHARED:
            assert set(map(part_of, imports)) <= GRAPH_LIBRARY | SHARED, module


def test_the_package_imports_nothing_of_the_checkout():
    for path in (ROOT / "glocal_jax").rglob("*.py"):
        packages = {name.partition(".")[0] for name in imported_names(path)}
        assert not packages & {"experiments", "benchmarks", "tests"}, path


def test_no_imports_form_a_circle():
    graph = import_graph("glocal_jax", "experiments", "benchmarks")
    in_order = graphlib.TopologicalSorter(graph).static_order()  # its error lists any circle
    assert set(in_order) == set(graph)


def modules_after(code):
    script = f"import sys\n{code}\nprint(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return set(done.stdout.split())


def test_the_layers_load_no_text_code_and_change_no_setting():
    loaded = modules_after(
        "import jax, flax.nnx; before = dict(jax.config.values)\n"
        "import glocal_jax.nn, glocal_jax.graphs; assert jax.config.values == before"
    )
    heavy = {"glocal_jax.text", "glocal_jax.cli", "gensim", "nltk", "orbax.checkpoint"}
    assert not loaded & heavy


def test_opening_a_model_needs_no_trainer():
    loaded = modules_after("import glocal_jax.storage.models")
    assert not any(name.startswith("glocal_jax.training") for name in loaded)


def test_the_command_line_starts_without_jax():
    assert not modules_after("import glocal_jax.cli") & {"jax", "numpy"}
