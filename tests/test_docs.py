import contextlib
import re
from pathlib import Path

import jax
import pytest

from experiments import report
from glocal_jax import ops
from glocal_jax.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def run_code(page):
    namespace = {}
    for block in re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL):
        exec(block, namespace)
    return namespace


@pytest.fixture(scope="module")
def tutorial(tmp_path_factory):
    """The folder in which the tutorial's code ran, and the names that it made."""
    folder = tmp_path_factory.mktemp("tutorial")
    with contextlib.chdir(folder):
        return folder, run_code(ROOT / "docs" / "tutorial.md")


def test_the_tutorial_trains_and_restores(tutorial):
    _, namespace = tutorial
    accuracy = namespace["accuracy"]
    assert accuracy(namespace["restored"]) == accuracy(namespace["model"]) > 0.85


@pytest.mark.slow
def test_the_tutorial_s_benchmark_runs(tutorial, monkeypatch):
    folder, _ = tutorial
    monkeypatch.chdir(folder)
    [command] = re.findall(r"```sh\nglocal (.*)", (ROOT / "docs" / "tutorial.md").read_text())
    assert main([*command.split(), "--systems", ops.default_backend(jax.default_backend())]) == 0
    assert "step, ms | epoch, ms" in Path("runs/bench/bench.md").read_text()


def test_the_api_page_runs():
    assert run_code(ROOT / "docs" / "python.md")["phrases"][0].text.lower() == "tidal turbines"


def test_the_readme_s_code_runs(monkeypatch):
    monkeypatch.chdir(ROOT)
    namespace = run_code(ROOT / "README.md")
    assert len(namespace["phrases"]) == 5
    assert namespace["out"].shape == (3, 128)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_tables_are_current_and_links_lead_somewhere(page):
    text = page.read_text(encoding="utf-8")
    assert report.rewritten(text) == text, "run python -m experiments.report"
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", text):
        assert (page.parent / target).exists(), target
