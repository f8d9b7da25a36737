"""Workers, signals, forks, and streams that close."""

import contextlib
import os
import signal
import subprocess
import sys
import warnings
from pathlib import Path

import psutil
import pytest

import glocal_jax
from glocal_jax.cli import main, parallel
from glocal_jax.extraction import checks

ROOT = Path(__file__).parents[2]
COMMAND = [sys.executable, "-m", "glocal_jax.cli"]
posix = pytest.mark.skipif(os.name != "posix", reason="it needs POSIX signals and pipes")


class WarningTask(parallel.Task):
    """Warns in each process that loads its model."""

    @property
    def extractor(self):
        warnings.warn("the model is old", stacklevel=1)
        return glocal_jax.load(**self.model)


@pytest.fixture
def extract(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(parallel, "_CHUNKS_ALONE", 1)
    for n in range(40):
        (tmp_path / f"{n:02}.txt").write_bytes(b"\0" * 9 if n == 33 else f"The enzyme{n}.".encode())
    call = ["extract", str(tmp_path), "--model", "textrank", "--format", "csv"]
    return lambda *options: (main([*call, *options]), *capsys.readouterr())


@pytest.mark.filterwarnings("always:the model is old")
def test_workers_give_what_one_process_gives_and_each_warning_once(extract, monkeypatch):
    monkeypatch.setattr(parallel, "Task", WarningTask)
    status, out, err = extract("--jobs", "2")
    assert (status, out, err) == extract("--jobs", "1")
    assert (status, out.count("enzyme"), err.count("33.txt"), err.count("is old")) == (1, 39, 1, 1)


@pytest.mark.slow
def test_workers_take_the_lists_the_fields_and_the_summary(extract, tmp_path):
    (terms := tmp_path / ".terms").write_text("enzyme1\nenzyme38\nenzyme39")
    (stop := tmp_path / ".stop").write_text("enzyme39")
    options = ["--vocabulary", str(terms), "--stop-words", str(stop), "--language", "en"]
    options += ["--summary", "--format", "html", "--fields", "file"]
    status, out, err = extract(*options, "--jobs", "2")
    assert (status, out, err) == extract(*options, "--jobs", "1")
    assert (out.count('class="bar"'), out.count("<b>file</b>")) == (2, 39)


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="it needs Linux")
def test_a_worker_that_replaces_a_grown_one_takes_the_core_that_is_free():
    script = """if True:
        import builtins, os, time
        from glocal_jax.cli import parallel
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
        def work(grown):
            if os.getpid() == grown:
                builtins.ballast = b"x" * 320_000_000
            time.sleep(1.1 if os.getpid() == grown else 0.1)  # loky looks once a second
            return os.getpid(), *os.sched_getaffinity(0)
        with parallel.pool(2) as in_order:
            cores = {}
            while len(cores) < len(os.sched_getaffinity(0)):
                cores.update(in_order(work, [0] * 4))
            grown = min(cores)
            while len(cores) == 2:
                cores.update(in_order(work, [grown] * 4))
        print(len(cores) < 2 or cores[max(cores)] == cores[grown])
    """
    command = [sys.executable, "-c", script]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=600)
    assert (done.stdout, done.stderr) == ("True\n", "")


def test_beside_an_accelerator_workers_only_read(extract, monkeypatch):
    monkeypatch.setattr(parallel, "_on_accelerator", lambda: True)
    scored, score = [], parallel.Task.__call__
    monkeypatch.setattr(
        parallel.Task, "__call__", lambda task, items: scored.extend(items) or score(task, items)
    )
    assert extract("--jobs", "2")[1].count("enzyme") == 39
    assert len(scored) == 40


def test_a_quota_of_one_core_starts_no_worker(extract, monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # loky counts it as it does a container's quota
    monkeypatch.delattr(parallel, "pool")
    assert extract()[1].count("enzyme") == 39


@posix
@pytest.mark.parametrize(
    "signals",
    [
        ["SIGINT"],
        pytest.param(["SIGINT"] * 2, marks=pytest.mark.slow),
        pytest.param(["SIGTERM"], marks=pytest.mark.slow),
        pytest.param(["SIGKILL"], marks=pytest.mark.slow),
    ],
    ids="+".join,
)
def test_a_signal_ends_every_process(tmp_path, signals):
    # The pool of a real command, with work that never ends and no model to load.
    script = """if True:
        import signal, sys, time
        from glocal_jax.cli import main, parallel
        from glocal_jax.cli.commands import info
        def run(_):
            with parallel.pool(2) as in_order:
                for _ in in_order(time.sleep, [0, 0, 999, 999]):
                    print(flush=True)
        info.run = run
        signal.signal(signal.SIGINT, signal.default_int_handler)
        sys.exit(main(["info"]))
    """
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], cwd=ROOT, **pipes) as process:
        process.stdout.readline()
        children = psutil.Process(process.pid).children(recursive=True)
        try:
            for name in signals:
                process.send_signal(getattr(signal, name))
            errors = process.communicate(timeout=300)[1]  # every child holds these pipes open
        finally:
            for child in children:
                with contextlib.suppress(psutil.NoSuchProcess):
                    child.kill()
    assert len(children) >= 2
    if signals in (["SIGINT"], ["SIGTERM"]):
        assert (errors, process.returncode) == (b"", 128 + getattr(signal, signals[0]))


@posix
def test_the_work_is_finished_when_stderr_closes(tmp_path):
    (tmp_path / "a.jsonl").write_text('bad\n{"text": "One"}\nbad\n{"text": "Two"}')
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(
        [*COMMAND, "text", tmp_path], cwd=ROOT, stdout=subprocess.PIPE, stderr=writer
    )
    os.close(writer)
    assert (done.returncode, done.stdout) == (1, b"One\nTwo")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="it needs /dev/full")
def test_output_to_a_full_disk_is_one_line():
    with Path("/dev/full").open("w") as full:
        command = [*COMMAND, "text", "examples/tidal-power.txt"]
        done = subprocess.run(command, cwd=ROOT, stdout=full, stderr=subprocess.PIPE)
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1)


def test_after_a_fork_a_model_says_to_spawn(monkeypatch):
    model = glocal_jax.load("papers")
    monkeypatch.setattr(checks, "_owner", os.getppid())
    for use in (lambda: model.extract("Osmosis."), lambda: glocal_jax.load("posts")):
        with pytest.raises(RuntimeError, match="spawn"):
            use()
    assert glocal_jax.load("textrank").extract("Osmosis.")


@pytest.mark.slow
def test_spacy_imports_no_jax_and_pipes_on_two_processes():
    script = """if True:
        import importlib.util, sys
        if not importlib.util.find_spec("spacy"):
            sys.exit(77)
        import spacy, glocal_jax.models.spacy_component
        nlp = spacy.blank("en")
        nlp.add_pipe("tok2vec")  # it looks at the `model` of each later component
        nlp.add_pipe("glocal")
        nlp.initialize()
        assert "jax" not in sys.modules
        for doc in nlp.pipe(["Osmosis.", "Diffusion."], n_process=2, batch_size=2):
            print(doc._.keyphrases[0]["text"])
    """
    command = [sys.executable, "-c", script]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=600)
    if done.returncode == 77:
        pytest.skip("spaCy is not installed")
    assert done.stdout.split() == ["Osmosis", "Diffusion"], done.stderr
