import csv
import io
import json
from html.parser import HTMLParser
from pathlib import Path
from unittest import mock

from glocal_jax import Keyphrase
from glocal_jax.cli import main
from glocal_jax.cli.output import printing, report, summary
from glocal_jax.extraction import WordGraph, WordWeight
from glocal_jax.papers import model

ROOT = Path(__file__).parents[2]
EXAMPLE = str(ROOT / "examples" / "tidal-power.txt")
ODD = printing.Result(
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
    rows = list(csv.reader(io.StringIO("".join(printing.as_csv([ODD])))))
    assert [row[:3] for row in rows[1:]] == [
        ["'=cmd|<i>", "1", "<b>x</b>"],
        ["'=cmd|<i>", "2", "'=SUM(A1)"],
    ]
    assert "  <b>x</b>\n" in "".join(printing.as_table([ODD]))


def test_no_text_turns_the_direction_of_the_page():
    turned = "a\u202eb\u2067c"
    phrases = [Keyphrase(turned, 0.5, [(0, 5)])]
    result = printing.Result(turned, phrases, [], turned, title=turned, fields={turned: turned})
    for page in (report.as_html([result]), summary.as_html([result])):
        _, text = parse("".join(page))
        assert "abc" in text
        assert not {"\u202e", "\u2067"} & set(text)
    for output in (printing.as_table, printing.as_csv, printing.as_json_lines):
        assert "".join(output([result])).isascii()


def test_an_id_keeps_its_spaces_of_any_width():
    id_ = "a\u00a0b\u202fc\u3000d"
    assert f"\n{id_}," in "".join(printing.as_csv([printing.Result(id_, [], [])]))


def test_the_report_shows_the_text_its_phrases_and_the_graph(capsys):
    with mock.patch.object(model, "analyse", wraps=model.analyse) as analyse:
        assert main(["extract", EXAMPLE, "--format", "html"]) == 0
    assert analyse.call_count == 1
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
