import csv
import gzip
import io
import json
import random

import pytest
from reportlab.pdfgen.canvas import Canvas

from glocal_jax import InputError
from glocal_jax.readers.files import Reading, read_documents
from glocal_jax.text.tidying import tidy


@pytest.fixture
def read(tmp_path):
    def read(name, data, **how):
        (tmp_path / name).write_bytes(data if isinstance(data, bytes) else data.encode())
        found = read_documents([str(tmp_path / name)], Reading(**how))
        return [
            str(d).removeprefix(f"{tmp_path}/") if isinstance(d, InputError) else d.text
            for d in found
        ]

    return read


def pdf(draw, pages=1, **options):
    buffer = io.BytesIO()
    canvas = Canvas(buffer, **options)
    for page in range(pages):
        canvas.setFont("Helvetica", 10)
        draw(canvas, page)
        canvas.showPage()
    canvas.save()
    return buffer.getvalue()


def test_a_two_column_pdf_reads_down_each_column_without_its_furniture(read):
    def line(page, column, row):
        return f"page {'abc'[page]} column {'xy'[column]} row {'pqrstu'[row]} and words to fill it"

    def draw(canvas, page):
        canvas.drawString(50, 810, f"Journal of Tests, volume 3, page {page + 11}")
        canvas.drawString(295, 30, str(page + 1))
        if not page:
            canvas.drawCentredString(297, 730, "A Title That Is Set Across Both Of The Columns")
        for row in range(6):  # drawn across the page, as some producers do
            for column in range(2):
                canvas.drawString(50 + 260 * column, 700 - 12 * row, line(page, column, row))
        canvas.drawString(50, 628, "optimi-")
        canvas.drawString(50, 616, "zation")
        canvas.rotate(90)
        canvas.drawString(300, -20, "Preprint stamp")

    [text] = read("paper.pdf", pdf(draw, pages=3))
    expected = ["A Title That Is Set Across Both Of The Columns"]
    for page in range(3):
        left, right = ([line(page, column, row) for row in range(6)] for column in range(2))
        expected += [*left, "optimization", *right]
    assert tidy(text) == " ".join(expected)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (pdf(lambda canvas, _: canvas.rect(9, 9, 99, 99, fill=1)), "if it is scanned"),
        (pdf(lambda canvas, _: canvas.drawString(99, 400, "Secret"), encrypt="key"), "locked"),
        (b"%PDF-1.4 and no more", "damaged"),
        (b"<html>Please log in</html>", "not a PDF"),
    ],
    ids=["scanned", "locked", "damaged", "misnamed"],
)
def test_a_pdf_that_cannot_be_read_says_why(read, data, message):
    [error] = read("a.pdf", data)
    assert error.startswith("a.pdf: ")
    assert message in error


def test_html_gives_its_prose(read):
    page = """<!DOCTYPE html><meta charset="iso-8859-2"><title>Łódź</title><style>p {}</style>
    <nav><a>Home</a></nav><p>So<b>lar</b>\n cells &amp; &lt;b&gt;
    <script>x("<p>")</script><li>Wind<br/>farms"""
    expected = ["Łódź\n\nSolar cells & <b>\n\nWind\nfarms\n"]
    assert read("a.html", page.encode("iso-8859-2")) == read("saved.txt", page) == expected


def test_broken_markup_loses_no_text(read):
    page = '<meta charset="shift_jis"><div><nav>Home</div><p>a <![ b]> 太陽</p>'
    assert read("a.html", page.encode("shift_jis")) == ["a 太陽\n"]
    source = "Use `<!--` here.\n```pip install x``` then.\n[^1]: A note.\nIf a<b and c>d, end."
    words = read("a.md", source)[0].split()
    assert {"here.", "install", "then.", "note.", "and", "end."} <= set(words)


def test_linked_folders_are_read_once(tmp_path):
    for folder in ("docs", "elsewhere"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "a.txt").write_text(folder)
    (tmp_path / "docs" / "link").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "docs" / "loop").symlink_to(tmp_path / "docs")
    assert [d.text for d in read_documents([str(tmp_path / "docs")])] == ["docs", "elsewhere"]


def test_markdown_keeps_its_offsets(read):
    source = "# Title\r\nA **solar** [cell](http://a.example) in snake_case.\n```\ncode\n```\n_End_"
    [text] = read("a.md", source)
    assert text.split() == ["Title", "A", "solar", "cell", "in", "snake_case.", "End"]
    assert all(a in (b, " ") for a, b in zip(text, source, strict=True))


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


def test_a_stray_nul_passes_and_whole_json_gets_one_error(read):
    text = "A short export with one stray\0 byte in it."
    assert read("a.txt", text) == [text]
    [error] = read("a.json", json.dumps([{"text": "a"}, {"text": "b"}], indent=1))
    assert "one JSON value" in error


def test_lines_and_damaged_gzip(read):
    assert read("a.txt", "one\r\n\r\ntwo\u2028three", lines=True) == ["one", "", "two\u2028three"]
    assert read("a.txt.gz", gzip.compress(b"text" * 99)[:-9]) == [
        "a.txt.gz: the gzip file is damaged or cut short"
    ]


@pytest.mark.parametrize("lines", [False, True])
def test_a_small_file_that_unpacks_past_the_limit_is_refused(read, lines):
    [error] = read("a.txt.gz", gzip.compress(b"word " * 2**18) * 64, lines=lines)
    assert error.startswith(f"a.txt.gz{', line 1' * lines}: over the limit")
