import csv
import gzip
import io
import json
import random

import pytest

from glocal_jax.errors import Note
from glocal_jax.readers.limits import MAX_CHARACTERS
from glocal_jax.readers.tables.delimited import split_rows


@pytest.mark.parametrize("seed", range(12))
def test_any_texts_survive_a_table_and_json_lines(read, seed):
    choose = random.Random(seed)
    texts = ["x" + "".join(choose.choices([*'ab ,;\t"é\n', "\r\n"], k=20)) for _ in range(5)]
    buffer = io.StringIO()
    rows = [["Report"], [], ["n", " Abstract "], *enumerate(texts), ["", ""]]
    csv.writer(buffer, delimiter=",;\t"[seed % 3]).writerows(rows)
    lines = "".join(json.dumps({"abstract": text}) + "\n" for text in texts)
    for name, content in (("a.csv", buffer.getvalue()), ("a.jsonl", lines)):
        data = content.encode(["utf-8", "utf-8-sig", "utf-16", "cp1252"][seed % 4])
        assert read(name, data, text_column="abstract") == texts
        assert read(f"{name}.gz", gzip.compress(data), text_column="abstract") == texts


def test_bad_rows_are_named_and_stray_quotes_swallow_nothing(read):
    assert read("a.csv", 'id,text\n1,a,b\n2,"Good" news\n3,"never closed\n4,x\n') == [
        "a.csv, line 2: 3 fields under a header of 2",
        '"Good" news',
        '"never closed',
        "x",
    ]
    assert read("a.tsv", 'id\ttext\n1\t"Open\n2\twind\n3\t12"\n') == ['"Open', "wind", '12"']
    assert "no column" in read("c.csv", "id,type,body\n1,text,a\n2,image,b\n")[0]
    assert read("b.csv", "id,body\n") == [
        "b.csv: no column \"text\" in 'id,body'; name one with --text-column"
    ]


@pytest.mark.parametrize("seed", range(40))
def test_rows_are_those_that_the_csv_module_wrote(seed):
    choose, delimiter = random.Random(seed), ",;\t|"[seed % 4]
    pieces = [*'a,;\t|""\n', "\r\n", "b c"]
    rows = [["".join(choose.choices(pieces, k=choose.randrange(5))) for _ in "abc"] for _ in "rows"]
    buffer = io.StringIO(newline="")
    csv.writer(buffer, delimiter=delimiter, quoting=seed // 4 % 2).writerows(rows)
    buffer.seek(0)
    assert [row.cells for row in split_rows(buffer, delimiter)] == rows


@pytest.mark.parametrize("seed", range(20))
def test_any_lines_are_each_in_one_row(seed):
    lines = "".join(random.Random(seed).choices('a,"" \n', k=300)).splitlines(keepends=True)
    rows = list(split_rows(lines, ","))
    assert [row.number + row.n_line for row in rows] == [
        *(row.number for row in rows[1:]),
        len(lines) + 1,
    ]


def test_quotes_that_a_vendor_did_not_double_stay_in_their_cell(read):
    table = 'id,by,text\n,"Example, A.","The "best" marsh, by far"\n'
    assert read("a.csv", table) == ['The "best" marsh, by far']


def test_quotes_that_never_close_take_linear_time():
    assert sum(1 for _ in split_rows(['a",x,"b\n'] * 30_000, ",")) == 30_000


def test_a_long_cell_is_read_and_the_csv_module_keeps_its_limit(read):
    limit, text = csv.field_size_limit(), "word, " * 50_000
    assert read("a.csv", f'id,text\n1,"{text}"\n') == [text]
    assert csv.field_size_limit() == limit


def test_a_header_may_span_lines_and_a_lone_cell_is_never_one(read):
    assert read("a.csv", 'id,"date\nof survey",text\na,2020,One\nid,date of survey,text\n') == [
        "One"
    ]
    assert read("a.csv", "text\nOne\nText\nTwo\n") == ["One", "Text", "Two"]


@pytest.mark.parametrize(("name", "row"), [("a.jsonl", '{"text": "%s"}\r\n'), ("a.csv", '"%s"\n')])
def test_a_line_over_the_limit_is_refused_alone(read, name, row):
    header = "text\n" if name == "a.csv" else "\n"
    first, error, last = read(name, header + row % "a" + row % ("x" * MAX_CHARACTERS) + row % "b")
    assert (first, last) == ("a", "b")
    assert error.startswith(f"{name}, line 3: over the limit")


@pytest.mark.parametrize(("name", "content"), [("a.jsonl", ""), ("a.csv", "id,text\n")])
def test_a_file_with_no_records_gets_a_note(documents, name, content):
    [note] = documents(name, content)
    assert (type(note), str(note)) == (Note, f"{name}: holds no documents")


@pytest.mark.parametrize("funding", [[], ["A trust."], ["A trust.", "A club.", "A fund."]])
def test_scopus_rows_have_any_number_of_funding_texts(documents, funding):
    header = "Authors,Title,Abstract,Funding Details,Funding Text 1,Author Keywords,Source,EID"
    row = ",".join(["Example A.", "Flats", "Mud.", "", *funding, "silt; clay", "Scopus,2-s2.0-9"])
    [record] = documents("a.csv", f"{header}\n{row}\n")
    assert (record.id, record.phrases) == ("2-s2.0-9", ("silt", "clay"))
    assert record.fields["funding text 1"] == " ".join(funding)


@pytest.mark.parametrize("seed", range(30))
def test_each_line_of_a_tsv_without_quoting_is_a_row(read, seed):
    choose = random.Random(seed)
    texts = ['"Open the sluice', "wind", "(salt) marsh", "#mud", 'a pipe of 12"', '"Good" news']
    texts = choose.choices(texts, k=8)
    columns = choose.sample(["text", "id", "note"], 3)[: 2 + seed % 2]
    columns += ["text"] * ("text" not in columns)
    rows = [
        {"text": text, "id": str(n), "note": choose.choice(["", 'of 5"'])}
        for n, text in enumerate(texts)
    ]
    lines = ["\t".join(columns), *("\t".join(row[name] for name in columns) for row in rows)]
    assert read("a.tsv", "\n".join(lines)) == texts


def test_a_quoted_cell_of_a_tsv_may_hold_lines_and_tabs(read):
    texts = ["One\nTwo", "if mud:\n\tdig\n\tdig again", "a\tb"]
    rows = "".join(f'1\t"{text}"\n' for text in texts)
    assert read("a.tsv", f"id\ttext\n{rows}") == texts


def test_prose_above_the_header_gets_a_note(documents):
    note, row = documents("a.csv", "id,body\n1,The marsh is eroding.\n2,text\n3,Mud\n")
    assert (type(note), str(note).partition(": ")[0], row.text) == (Note, "a.csv, line 2", "Mud")
