"""Imports point down, and are no heavier than they need be."""

import ast
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
LEVELS = [
    ["errors", "folders", "forking", "stored", "documents"],
    ["graphs"],
    ["ops"],
    ["nn"],
    ["training", "text", "readers"],
    ["extraction", "results", "corpora"],
    ["papers", "posts", "evaluation"],
    ["loading"],
    ["spacy_component", "recipes"],
    ["__init__"],
    ["bench"],
    ["cli"],
]
LEVEL = {name: level for level, names in enumerate(LEVELS) for name in names}


def imported_parts(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for names in ((prefix + alias.name).split(".") for alias in node.names):
                if names[0] == "glocal_jax":
                    yield names[1] if names[1:] and names[1] in LEVEL else "__init__"


def test_imports_point_down():
    for path in (ROOT / "glocal_jax").rglob("*.py"):
        own = path.relative_to(ROOT / "glocal_jax").parts[0].removesuffix(".py")
        for part in imported_parts(path):
            assert LEVEL[part] <= LEVEL[own], f"{path} imports {part}"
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
