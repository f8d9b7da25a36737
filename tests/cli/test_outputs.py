import csv
import io
import json
import signal
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

from glocal_jax import Keyphrase
from glocal_jax.cli import jobs, main, output, report
from glocal_jax.results import WordGraph, WordWeight

ROOT = Path(__file__).parents[2]
EXAMPLE = str(ROOT / "examples" / "tidal-power.txt")
ODD = output.Result(
    "=cmd|<i>",
    [Keyphrase("<b>x</b>", 0.5, [(0, 8)]), Keyphrase("=SUM(A1)", 0.25, [(9, 17), (3, 4)])],
    [],
    "<b>x</b> =SUM(A1) é",
    WordGraph(["<u>", "b"], [1, 2], [(0, 1, 0.5)]),
    [WordWeight(0, 8, 1.0)],
)


def parse(page):
    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag = lambda tag, _: tags.append(tag)
    parser.handle_data = texts.append
    parser.feed(page)
    return tags, "".join(texts)


def test_markup_and_formulas_stay_text():
    tags, text = parse("".join(report.as_html([ODD])))
    assert not {"b", "i", "u", "script"} & set(tags)
    assert text.count(ODD.text) == 2
    rows = list(csv.reader(io.StringIO("".join(output.as_csv([ODD])))))
    assert [row[:3] for row in rows[1:]] == [
        ["'=cmd|<i>", "1", "<b>x</b>"],
        ["'=cmd|<i>", "2", "'=SUM(A1)"],
    ]
    assert "  <b>x</b>\n" in "".join(output.as_table([ODD]))


def test_the_report_shows_the_text_its_phrases_and_the_graph(capsys):
    assert main(["extract", EXAMPLE, "--format", "html"]) == 0
    tags, text = parse(capsys.readouterr().out)
    assert Path(EXAMPLE).read_text().replace("\n", " ") in text.replace("\n", " ")
    assert tags.count("circle") == 36
    assert min(tags.count("mark"), tags.count("path")) > 10


def test_spans_index_the_text_that_the_text_command_prints(tmp_path, capsys):
    (tmp_path / "a.html").write_text("<script>x</script><p>We study <i>osmosis</i>.")
    main(["text", str(tmp_path)])
    text = capsys.readouterr().out
    main(
        [
            "extract",
            str(tmp_path),
            "--format",
            "jsonl",
            "--exclude",
            "study osmosis",
            "--exclude",
            "study",
        ]
    )
    [[start, end]] = json.loads(capsys.readouterr().out)["keyphrases"][0]["spans"]
    assert text[start:end] == "osmosis"


def test_workers_give_what_one_process_gives_in_the_same_order(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(jobs, "_ALONE", 1)
    for n in range(40):
        (tmp_path / f"{n:02}.txt").write_bytes(b"\0" * 9 if n == 33 else f"The enzyme{n}.".encode())
    runs = []
    for count in "12":
        status = main(
            ["extract", str(tmp_path), "--model", "textrank", "--format", "csv", "--jobs", count]
        )
        runs.append((status, *capsys.readouterr()))
    assert runs[0] == runs[1]
    assert (runs[0][0], runs[0][1].count("enzyme"), runs[0][2].count("33.txt")) == (1, 39, 1)


def test_ctrl_c_ends_quietly(tmp_path):
    (tmp_path / "many.txt").write_text("The enzyme is here.\n" * 200_000)
    command = [
        sys.executable,
        "-m",
        "glocal_jax.cli",
        "extract",
        tmp_path,
        "--lines",
        "--model",
        "textrank",
    ]
    # A runner that ignores SIGINT would pass that on.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        process = subprocess.Popen(
            command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.PIPE
        )
    finally:
        signal.signal(signal.SIGINT, previous)
    process.stdout.readline()
    process.send_signal(signal.SIGINT)
    assert (process.communicate(timeout=120)[1], process.returncode) == (b"", 130)
