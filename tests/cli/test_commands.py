import io
import json
import subprocess
import sys
from pathlib import Path

import pytest

from glocal_jax.cli import main
from glocal_jax.ops import extension
from tests.readers.samples import EXPORTS

ROOT = Path(__file__).parents[2]
COMMAND = [sys.executable, "-W", "error", "-m", "glocal_jax.cli"]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("one.txt").write_text("Photosynthesis.")
    Path("empty.txt").write_text("")
    Path("binary.dat").write_bytes(bytes(range(256)))
    Path("many.jsonl").write_text(
        '{"id": 1, "text": "Osmosis."}\nnot json\n{"id": "b", "text": ""}'
    )


def test_bad_inputs_get_a_line_each_and_the_rest_is_processed_in_order(capsys, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"Diffusion.")))
    paths = ["missing.txt", "./one.txt", "binary.dat", "many.jsonl", "empty.txt", "-"]
    assert main(["extract", *paths, "--format", "jsonl"]) == 1
    out, err = capsys.readouterr()
    records = list(map(json.loads, out.splitlines()))
    assert [(r["id"], [p["text"] for p in r["keyphrases"]]) for r in records] == [
        ("./one.txt", ["Photosynthesis"]),
        (1, ["Osmosis"]),
        ("b", []),
        ("empty.txt", []),
        ("-", ["Diffusion"]),
    ]
    assert records[0]["keyphrases"][0]["spans"] == [[0, 14]]
    named = [line.split(": ")[1] for line in err.splitlines()]
    assert named == ["missing.txt", "binary.dat", "many.jsonl, line 2"]


def test_an_id_cannot_steer_the_terminal_and_a_warning_names_its_document(capsys):
    records = [{"id": "\x1b[2J\nx", "text": "Графовые сети"}, {"id": "fine", "text": "Osmosis."}]
    Path("odd.jsonl").write_text("\n".join(map(json.dumps, records)))
    assert main(["extract", "odd.jsonl", "--model", "textrank"]) == 0
    out, err = capsys.readouterr()
    assert out.startswith("\\x1b[2J\\nx\n")
    assert err.startswith("glocal: \\x1b[2J\\nx: warning: the model is for English")


@pytest.mark.parametrize(
    "call",
    [
        [],
        ["extract"],
        ["text", "one.txt", "--encoding", "rot13"],
        ["extract", "one.txt", "--top", "0"],
    ],
)
def test_a_wrong_call_exits_with_2(call):
    with pytest.raises(SystemExit) as exit_:
        main(call)
    assert exit_.value.code == 2


def test_a_note_is_no_failure_and_an_encoding_can_be_named(capsys):
    Path("none.jsonl").write_text("")
    Path("polish.txt").write_text("Wyniki badań są ważne.", "cp1250")
    assert main(["text", "none.jsonl", "polish.txt", "--encoding", "windows-1250"]) == 0
    assert capsys.readouterr() == (
        "Wyniki badań są ważne.",
        "glocal: none.jsonl: holds no documents\n",
    )


def test_an_export_is_scored_on_its_keywords(capsys):
    Path("pubmed.txt").write_text(EXPORTS["pubmed"], "utf-8")
    assert main(["evaluate", "pubmed.txt", "--model", "textrank", "--format", "json"]) == 0
    assert json.loads(capsys.readouterr().out)["top 10"]["recall"] == 100


def test_a_missing_model_is_one_line(capsys):
    assert main(["extract", "one.txt", "--model", "."]) == 1
    assert capsys.readouterr().err == "glocal: .: not a saved model: it has no glocal.json\n"


def test_info_says_why_there_is_no_kernel(capsys, monkeypatch):
    monkeypatch.setattr(extension, "load", lambda: "no compiler was found")
    assert main(["info"]) == 0
    out = capsys.readouterr().out
    assert "unavailable: no compiler was found" in out
    assert "model papers" in out


def test_a_real_run_prints_no_warning():
    done = subprocess.run(
        [*COMMAND, "extract", "examples/tidal-power.txt", "--top", "3"],
        cwd=ROOT,
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr, len(done.stdout.splitlines())) == (0, "", 5)


@pytest.mark.slow
def test_a_closed_pipe_ends_quietly():
    command = [*COMMAND, "extract", "examples/tidal-power.txt"]
    with subprocess.Popen(
        command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        process.stdout.close()
        assert process.stderr.read() == b""
