"""Summaries, fields, repeated ids, languages and lists of words."""

import csv
import io
import json
import random
import tracemalloc
from pathlib import Path

import lxml.html
import pytest

from glocal_jax import Keyphrase
from glocal_jax.cli import collection_checks, main
from glocal_jax.cli.output import summary as summary_output
from glocal_jax.cli.output.printing import Result
from glocal_jax.cli.output.summary import Summary, definitions_in

TABLE = """id,title,text,Year,Score
a,<b>Flats</b>,The tidal flats. The salt marsh.,2021,=1+1
b,,Of the tidal flat on the sea.,2022,
a,Nothing,,2023,7
"""


@pytest.fixture
def extract(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("a.csv").write_text(TABLE)

    def extract(*options, path="a.csv", model="textrank", status=0):
        assert main(["extract", path, "--model", model, *options]) == status
        return capsys.readouterr()

    return extract


def table(text):
    return list(csv.reader(io.StringIO(text)))


def result(*texts, defines="", score=0.5, language="en"):
    phrases = [Keyphrase(text, score, []) for text in texts]
    return Result("", phrases, [], language=language, acronyms=definitions_in(defines))


def counts(*results):
    summary = Summary()
    for each in results:
        summary.add(each)
    return {row.keyphrase: row.documents for row in summary.rows()}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("We study sea level\nrise (SLR) here", {"SLR": "sea level rise"}),
        ("by an atomic absorption analysis (AAA; n = 3)", {"AAA": "atomic absorption analysis"}),
        ("their quality of life (QoL)", {"QoL": "quality of life"}),
        ("of deoxyribonucleic acid (DNA)", {"DNA": "deoxyribonucleic acid"}),
        ("two tide gauges (TGs)", {"TG": "tide gauges"}),
        ("The SLR (sea level rise) was slow", {"SLR": "sea level rise"}),
        ("Sand lies. Rivers (SLR) in Wales (UK) or the SLR (see below)", {}),
    ],
)
def test_an_acronym_is_defined_by_the_words_beside_it(text, expected):
    assert definitions_in(text) == expected


def test_variants_and_acronyms_are_one_phrase_and_a_document_counts_once():
    results = [
        result("SLR", "sea-level rise", "harbour walls"),
        result("SLR", "Harbor wall", "harbour wall"),
        result("harbour walls", defines="sea level rise (SLR)"),
        result("sea-level rise"),
        result("DNA", "deoxyribonucleic acid"),
        result("DNA", defines="deoxyribonucleic acid (DNA)"),
    ]
    expected = {"sea-level rise": 3, "harbour walls": 3, "deoxyribonucleic acid": 2}
    for seed in range(10):
        random.Random(seed).shuffle(results)
        assert counts(*results) == expected


def test_an_acronym_with_two_meanings_takes_each_only_where_it_is_defined():
    found = counts(
        result("MS", defines="marsh soil (MS)"),
        result("MS", defines="mass spectrometry (MS)"),
        result("MS"),
    )
    assert found == {"marsh soil": 1, "mass spectrometry": 1, "MS": 1}


def test_a_summary_merges_only_true_variants():
    found = counts(*map(result, ["PET", "pets", "pet", "PETs", "PDA", "PDAE", "news", "new"]))
    assert found == {"PET": 2, "pet": 2, "PDA": 1, "PDAE": 1, "news": 1, "new": 1}
    found = counts(*(result(text, language="es") for text in ("casa", "casas", "caso")))
    assert found == {"casa": 2, "caso": 1}


def test_a_summary_lists_a_word_of_several_languages_once():
    results = [result("hospitals"), result("hospital", "Covid-19"), result("diabetes")]
    results += [result("hospital", "diabetes", language="es"), result("hospitales", language="es")]
    results += [result("COVID-19", "Diabetes", language="de")]
    for seed in range(10):
        random.Random(seed).shuffle(results)
        assert counts(*results) == {"hospital": 4, "diabetes": 3, "Covid-19": 2}


def test_a_summary_gives_the_mean_score():
    results = [result("mud", score=0.2), result("mud", "=silt", score=0.6)]
    assert table("".join(summary_output.as_csv(results))) == [
        ["keyphrase", "documents", "score"],
        ["mud", "2", "0.4000"],
        ["'=silt", "1", "0.6000"],
    ]


@pytest.mark.parametrize("printer", [summary_output.as_csv, summary_output.as_html])
def test_a_summary_keeps_nothing_of_its_documents(printer):
    def peak(n_document):
        phrases = [Keyphrase("mud", 0.5, [(0, 3)])]
        results = (Result(f"{n:099}", phrases, [], "mud " * 99) for n in range(n_document))
        tracemalloc.start()
        for _ in printer(collection_checks.with_warnings_printed(results)):
            pass
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    peak(1)
    assert peak(1200) < peak(200) + 50_000


def test_a_summary_comes_in_every_format(extract):
    summary = ["--summary", "--min-words", "2"]
    assert table(extract(*summary, "--format", "csv").out)[1][:2] == ["tidal flat", "2"]
    first = json.loads(extract(*summary, "--format", "jsonl").out.splitlines()[0])
    assert (first["documents"], first["variants"]) == (2, ["tidal flat", "tidal flats"])
    header, first, *_ = map(str.split, extract(*summary).out.splitlines())
    assert header == ["documents", "score", "keyphrase"]
    assert (first[0], first[2:]) == ("2", ["tidal", "flat"])


def test_the_summary_page_has_bars_and_links_each_title_to_its_document(extract):
    options = ["--summary", "--format", "html", "--fields", "year", "--min-words", "2"]
    page = lxml.html.fromstring(extract(*options).out)
    assert page.xpath("//*[@class='bar']/@style") == ["width:88.0%", "width:44.0%"]
    links = page.xpath("//nav//a")
    assert [link.text for link in links] == ["<b>Flats</b>", "b", "Nothing"]
    for link, year in zip(links, ("2021", "2022", "2023"), strict=True):
        section = page.get_element_by_id(link.get("href")[1:])
        assert section.findtext("h2") == link.text
        assert year in section.find("p").text_content()


def test_fields_follow_the_usual_columns_and_take_the_place_of_none(extract):
    fields = ["--fields", "title,year", "doi", "file", "score"]
    header, first, *_, last = table(extract("--format", "csv", *fields).out)
    assert header[:5] == ["id", "rank", "keyphrase", "score", "spans"]
    assert header[5:] == ["title", "year", "doi", "file", "record_score"]
    assert first[5:] == ["<b>Flats</b>", "2021", "", "a.csv", "'=1+1"]
    assert last == ["a", "", "", "", "", "Nothing", "2023", "", "a.csv", "7"]
    record = json.loads(extract("--format", "jsonl", *fields).out.splitlines()[0])
    assert (record["year"], record["doi"], record["record_score"]) == ("2021", None, "=1+1")
    assert extract("--fields", "year").out.startswith("a\n  year: 2021\n")


def test_a_number_that_is_too_large_still_gives_valid_json(extract):
    Path("b.jsonl").write_text('{"text": "Mud.", "size": [1e999, NaN]}\n')
    out = extract("--fields", "size", "--format", "jsonl", path="b.jsonl").out
    assert json.loads(out, parse_constant=pytest.fail)["size"] == ["1e999", None]


def test_a_fields_name_may_hold_a_comma(extract):
    Path("b.csv").write_text('text,"Times Cited, All Databases"\nMud.,12\n')
    out = extract("--fields", "Times Cited, All Databases", path="b.csv").out
    assert "  Times Cited, All Databases: 12\n" in out


def test_an_unknown_field_is_refused_or_in_a_long_input_warned_of(extract, capsys, monkeypatch):
    with pytest.raises(SystemExit, match="2"):
        extract("--fields", "yaer", "--format", "csv")
    out, err = capsys.readouterr()
    assert out == ""
    assert "no document has a field 'yaer'; the fields are title, year," in err
    monkeypatch.setattr(collection_checks, "_LOOKED_AT", 2)
    assert "none of the first 2 documents has a field 'yaer'" in extract("--fields", "yaer").err


def test_repeated_ids_are_warned_of_but_not_without_end(extract):
    assert extract().err == "glocal: a: warning: the id is repeated; each document is kept\n"
    Path("b.csv").write_text("id,text\n" + "x,Mud.\n" * 30)
    lines = extract(path="b.csv").err.splitlines()
    assert (len(lines), "29 documents" in lines[-1]) == (21, True)


def test_a_vocabulary_and_stop_words_come_from_files(extract):
    def phrases(*options):
        return [row[0] for row in table(extract("--summary", "--format", "csv", *options).out)[1:]]

    Path("terms.txt").write_text("Salt marshes\r\n\r\nwind farm\r\n", "utf-16")
    Path("stop.txt").write_text("salt\n", "utf-8-sig")
    assert phrases("--vocabulary", "terms.txt") == ["salt marsh"]
    assert phrases("--stop-words", "stop.txt", "--min-words", "2") == ["tidal flat"]
    Path("terms.txt").write_text("\n")
    assert "holds no terms" in extract("--vocabulary", "terms.txt", status=1).err


def test_a_language_is_named_only_for_a_model_that_has_languages(extract):
    Path("a.txt").write_text("La marée. Les marées.", "utf-8")
    out, err = extract("--language", "fr", "--summary", path="a.txt", model="papers")
    assert (out.count("marée"), err) == (1, "")
    out, err = extract("--language", "fr", "--format", "csv", status=1)
    assert (out, "language 'fr'" in err) == ("", True)


def test_a_readers_warning_names_its_document(extract):
    Path("a.tex").write_text(r"Mud. \input{lost}")
    assert extract(path="a.tex").err.startswith("glocal: a.tex: warning: it includes")
