"""Imports point down, and are no heavier than they need be."""

import ast
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "glocal_jax"


def documented_order():
    """Give the parts in the first column of docs/architecture.md's first table, from the top."""
    page = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    table = re.search(r"(^\|.*\n)+", page, re.MULTILINE)[0]
    first_cells = " ".join(row.split("|")[1] for row in table.splitlines())
    return list(dict.fromkeys(re.findall(r"`(\w+)", first_cells)))


def part_of(path):
    return path.relative_to(PACKAGE).parts[0].removesuffix(".py")


def imported_parts(path, parts):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for names in ((prefix + alias.name).split(".") for alias in node.names):
                if names[0] == "glocal_jax":
                    yield names[1] if names[1:] and names[1] in parts else "__init__"


def test_imports_point_down_the_table_in_the_docs():
    order = documented_order()
    sources = list(PACKAGE.rglob("*.py"))
    assert set(order) == set(map(part_of, sources))
    for path in sources:
        own = part_of(path)
        for part in imported_parts(path, order):
            assert order.index(part) >= order.index(own), f"{path} imports {part}"
            assert {own, part} != {"papers", "posts"}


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


def test_the_command_line_starts_without_jax():
    assert not modules_after("import glocal_jax.cli") & {"jax", "numpy"}
