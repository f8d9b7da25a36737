"""`glocal bench`, with a script in place of its workers. The tutorial's test runs real ones."""

import functools
import json
import os
from pathlib import Path

import numpy as np
import pytest
from markdown_it import MarkdownIt

from glocal_jax import graphs, ops
from glocal_jax.bench.harness import kernel, machine, measuring, pool
from glocal_jax.bench.report import plots
from glocal_jax.cli import main
from tests.bench.scripted_worker import ScriptedBench
from tests.oracles import random_graph

OUT = Path("runs/bench")


@pytest.fixture
def bench(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("OMP_WAIT_POLICY", raising=False)
    monkeypatch.setattr(machine, "busy_share", lambda: 0)
    graphs.Dataset([random_graph(features=7)] * 3).save("set")
    plot = plots.plot

    def run(*arguments, backends="fast", pyg=True, source="set", platform="cpu", draw=False):
        scripted = functools.partial(ScriptedBench, backends.split(), platform)
        monkeypatch.setattr(measuring, "Bench", scripted)
        monkeypatch.setattr(pool, "_has_pyg", lambda: pyg)
        monkeypatch.setattr(plots, "plot", plot if draw else lambda *_: None)
        chosen = ["--graphs", source, "--heads", "2"] if source else []
        status = main(["bench", *chosen, *arguments])
        path = OUT / "bench.json"
        return status, path.exists() and list(json.loads(path.read_text())["cases"].values())

    return run


def page():
    return (OUT / "bench.md").read_text(encoding="utf-8")


def requests(action):
    logged = map(json.loads, Path("requests.jsonl").read_text().splitlines())
    return [tuple(request[1:]) for request in logged if request[0] == action]


def test_rows_share_a_process_and_are_rated_against_the_fastest_peer(bench, capsys):
    status, cases = bench("--batch-size", "2", "4", "--measures", "forward", draw=True)
    assert status == 0
    assert [(c["batch_size"], c["inputs"], c["n_node"]) for c in cases] == [(2, 7, 46), (4, 7, 92)]
    assert cases[0]["fastest peer"] == {"forward": "pyg-sparse"}
    assert len({row["forward"]["process"] for c in cases for row in c["systems"].values()}) == 2
    assert "| `fast` | 1.00 (4.0x) | 0% |" in page()
    assert (OUT / "bench.png").read_bytes().startswith(b"\x89PNG")
    assert "warning: no kernel" in capsys.readouterr().out


def test_systems_take_turns(bench):
    _, [case] = bench("--systems", "fast", "pyg", "--measures", "step")
    assert [row for row, *_ in requests("round")] == ["fast", "pyg"] * 5
    assert case["systems"]["pyg"]["step"]["rounds"] == [8] * 5


def test_an_unsteady_or_contradictory_row_gives_no_ratio(bench):
    _, [case] = bench("--measures", "forward", "step", backends="unsteady contradictory fast")
    assert case["systems"]["unsteady"]["step"]["rounds"] == [2, 3, 1] * 3
    assert "| `unsteady` | 2.00 (unsteady) | 2.00 (unsteady) | 100% |" in page()
    assert "| `contradictory` | 3.00 (contradictory) | 2.00 (contradictory) |" in page()
    assert "| `fast` | 1.00 (4.0x) | 1.00 (4.0x) |" in page()


def test_no_slower_peer_stands_in_for_an_unsteady_one(bench, monkeypatch):
    monkeypatch.setenv("UNSTEADY_PEER", "pyg-sparse")
    bench("--measures", "step")
    assert "| `fast` | 1.00 |" in page()
    assert "x)" not in page()


def test_pytorch_waits_passively_where_spinning_hurts_it(bench, monkeypatch):
    monkeypatch.setenv("BUSY_MACHINE", "")
    bench("--measures", "step")
    assert "| `fast` | 1.00 (4.0x) |" in page()
    assert "wait passively" in page()


def test_other_programs_load_makes_pytorch_passive_whatever_the_probe_says(bench, monkeypatch):
    monkeypatch.setattr(machine, "busy_share", lambda: 0.5)
    bench("--measures", "step")
    assert "wait passively" in page()


def test_a_moment_s_load_does_not_make_pytorch_passive(bench, monkeypatch):
    shares = iter([0.5])
    monkeypatch.setattr(machine, "busy_share", lambda: next(shares, 0))
    bench("--measures", "step", "--systems", "fast", "pyg")
    assert "wait passively" not in page()


def test_the_busy_share_counts_only_this_process_s_cores(monkeypatch):
    monkeypatch.setattr("psutil.cpu_percent", lambda *_, percpu: [30, 100, 50])
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 2}, raising=False)
    assert machine.busy_share() == 0.4


def test_a_process_that_holds_much_memory_is_kept(bench):
    bench("--systems", "large", "--measures", "step", backends="large", pyg=False)
    assert len({process for *_, process in requests("prepare") + requests("round")}) == 1


@pytest.mark.parametrize("name", ["bench.json", "bench.md", "bench.png"])
def test_a_file_of_the_user_s_is_never_replaced(name, bench, capsys):
    OUT.mkdir(parents=True)
    (OUT / name).write_text('{"cases": {}}')
    assert bench()[0] == 1
    assert (OUT / name).read_text() == '{"cases": {}}'
    assert f"{name}: " in capsys.readouterr().err


def test_a_row_that_hangs_dies_or_differs_costs_only_itself(bench, capsys):
    backends = "nan fast stuck dying wrong broken last"
    status, [case] = bench("--row-seconds", "2", backends=backends, pyg=False)
    rows = case["systems"]
    assert status == 1
    assert (rows["stuck"]["error"], rows["stuck"]["forward"]["ms"]) == ("out of time", 8)
    assert "a fault" in rows["dying"]["error"]
    assert "differs" in rows["wrong"]["error"]
    assert "not finite" in rows["nan"]["error"]
    assert "forward" not in rows["wrong"]
    assert rows["last"]["equal to"] == "fast"
    assert rows["fast"]["step"]["ms"] == rows["fast"]["epoch"]["ms"] == 1
    assert "<b>" not in page()
    for process in (rows["stuck"]["forward"]["process"], rows["last"]["epoch"]["process"]):
        with pytest.raises(ProcessLookupError):
            os.kill(process, 0)
    assert "pip install torch torch-geometric" in capsys.readouterr().out


def test_each_precision_has_its_table_and_its_tolerance(bench):
    _, cases = bench("--precision", "highest", "bfloat16", backends="fast close", pyg=False)
    found = [(case["precision"], "differs" in case["systems"]["close"]) for case in cases]
    assert found == [("highest", True), ("bfloat16", False)]


def test_on_a_gpu_the_peers_are_graphed_and_a_fault_gets_a_new_process(bench):
    _, [case] = bench("--profile", backends="fast broken", platform="gpu")
    assert {"pyg-graphed", "pyg-eager-graphed"} <= case["systems"].keys()
    prepared = {(row, measure): process for row, measure, process in requests("prepare")}
    assert prepared["broken", "forward"] != case["systems"]["fast"]["forward"]["process"]
    assert {measure for _, measure, _ in requests("profile")} == {"step"}
    assert "| gemm&lt;float&gt; | 2 | 5.00 | 100% |" in page()


def test_rows_compile_in_other_processes_before_any_is_timed(bench):
    bench("--together", "2", "--measures", "step", "--systems", "auto", "pyg", "pyg-compiled")
    timing = {process for *_, process in requests("round")}
    first, second, *rest = requests("prepare")
    assert {first[0], second[0]} == {"fast", "pyg-compiled"}
    assert not {first[2], second[2]} & timing
    assert {process for *_, process in rest} == timing


def test_documents_become_word_graphs_and_rows_can_be_added(bench, capsys):
    Path("paper.txt").write_text("Tidal turbines leave wakes.")
    bench("--systems", "fast", source="paper.txt")
    _, [case] = bench("--systems", "pyg", "--add", source="paper.txt")
    assert (case["graphs"], case["n_graph"]) == ("paper.txt", 1)
    assert list(case["systems"]) == ["fast", "pyg"]
    assert bench("--systems", "absent")[0] == bench(source="absent")[0] == 1
    assert "absent cannot run; these can: dense, fast" in capsys.readouterr().err


@pytest.mark.parametrize("value", [np.nan, -np.inf])
def test_data_that_is_not_finite_is_named_before_any_work(value, bench, capsys):
    good, bad = random_graph(features=7), random_graph(features=7)
    features = np.array(bad.nodes["features"])
    features[4, 2] = value
    graphs.Dataset([good, bad._replace(nodes=bad.nodes | {"features": features})]).save("holes")
    assert bench(source="holes") == (1, False)
    assert "holes: graph 1, node 4 has a feature that is NaN" in capsys.readouterr().err
    assert not Path("requests.jsonl").exists()


def test_markup_in_a_name_stays_text(bench):
    name = "<img src=x onerror=a()> *b* _c_ [d](e) `f` | &amp; g_h"
    Path("set").rename(name)
    bench("--measures", "forward", source=name, pyg=False)
    [heading] = [t for t in MarkdownIt().parse(page()) if "onerror" in t.content]
    assert [token.type for token in heading.children] == ["text"]
    assert f"({name})" in heading.children[0].content


def test_a_quick_run_says_that_it_takes_a_subset(bench, capsys):
    graphs.Dataset([random_graph(features=7)] * 10).save("ten")
    _, [case] = bench("--quick", "--batch-size", "2", source="ten", pyg=False)
    assert case["n_graph"] == 6
    for text in (page(), capsys.readouterr().out):
        assert "--quick takes only the first 6 of 10 graphs" in text
    bench("--quick", "--batch-size", "4", source="ten", pyg=False)
    assert "--quick" not in page()


def test_sampling_says_how_to_get_pyg_lib(bench, capsys):
    _, [case] = bench("--stand-in", "sampled", "--nodes", "2000", source=None)
    assert (case["n_node"], case["seeds"], case["fanouts"]) == (2000, 2000, [15, 10])
    assert list(case["systems"]) == ["fast", "host-fed"]
    assert "conda install -c conda-forge pyg-lib" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--precision half", "takes highest, default, bfloat16"),
        ("--layer sage --edge-features 3", "sage takes no edge features"),
        ("--fanouts 3 2", "samples one graph"),
        ("--fanouts 3 2 --depth 3", "one number for each layer"),
        ("--layer interaction --depth 2", "as one layer"),
        ("--layer bilstm --measures epoch", "are forward, gradient"),
        ("--seeds 5", "needs --fanouts"),
        ("--nodes 5", "goes with --stand-in"),
    ],
)
def test_options_that_do_not_go_together_are_refused(arguments, message, bench, capsys):
    with pytest.raises(SystemExit, match="2"):
        bench(*arguments.split())
    assert message in capsys.readouterr().err


def test_the_fallback_is_never_measured_silently(monkeypatch, capsys):
    monkeypatch.setattr("jax.default_backend", lambda: "cpu")
    monkeypatch.setattr(type(ops.BACKENDS["native"]), "unavailable", lambda *_: "it is not built")
    assert kernel.warn_of_fallback() in capsys.readouterr().err
    assert "pip install -e ." in kernel.fallback_warning()
