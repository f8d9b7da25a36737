import textwrap
from concurrent.futures import ThreadPoolExecutor

import pytest

from glocal_jax.readers.files import read_documents
from glocal_jax.readers.pdf import document as pdf_reader
from glocal_jax.text.tidying import tidy
from tests.readers.samples import ABSTRACT, TITLE, draw_lines, pdf

LINES = textwrap.wrap(ABSTRACT, 60)
PROSE = "\n".join(LINES) + "\n"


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


def draw_pieces(canvas, pieces, y=500):
    """Set text in a row. A piece in a list is raised, and one in a tuple is an accent."""
    x = 90
    for piece in pieces:
        [text] = [piece] if isinstance(piece, str) else piece
        size, rise = (7, 4) if isinstance(piece, list) else (10, 0)
        canvas.setFont("Helvetica", size)
        canvas.drawString(x, y + rise, text)
        x += 0 if isinstance(piece, tuple) else canvas.stringWidth(text, "Helvetica", size)


@pytest.mark.parametrize(
    ("pieces", "expected"),
    [
        (["the Schr", ("¨",), "odinger equation"], "the Schrödinger equation"),
        (["Poincar", ("´",), "e and ", ("´",), "Etienne"], "Poincaré and Étienne"),
        (["a fa", ("¸",), "cade in Espa", ("˜",), "na"], "a façade in España"),
        (["the `quoted' x^2 ~ y"], "the `quoted' x^2 ~ y"),
        (["marsh erosion", ["12"], " rose"], "marsh erosion rose"),
        (["it rose.", ["3,5–7"], " So did COVID-19", ["4"]], "it rose. So did COVID-19"),
        (["CO2", ["8"], " per m", ["2"], " and km", ["3"], " here"], "CO2 per m2 and km3 here"),
        (["both Ca", ["2+"], " and ", ["14"], "C at 21", ["st"]], "both Ca2+ and 14C at 21st"),
        (["about 10", ["6"], " mites"], "about 10^6 mites"),
        ([["1"], "Marsh erosion is slow"], "1 Marsh erosion is slow"),
    ],
)
def test_accents_join_their_letters_and_raised_marks_join_no_word(read, pieces, expected):
    assert read("a.pdf", pdf(lambda canvas, _: draw_pieces(canvas, pieces))) == [expected + "\n"]


@pytest.mark.parametrize(("x", "step"), [(60, 1), (83, 1), (500, 1), (70, 5)])
def test_line_numbers_are_left_out(read, x, step):
    def draw(canvas, _):
        for number, line in enumerate(LINES * 3, 1):
            if number % step == 0:
                canvas.drawRightString(x, 700 - 12 * number, str(number))
            canvas.drawString(90, 700 - 12 * number, line)

    assert read("a.pdf", pdf(draw)) == [PROSE * 3]


def test_a_table_keeps_its_numbers_and_its_rows(read):
    rows = [
        (str(n), f"Creek {'ABCDE'[n]}", "lost much of its bank in the winter") for n in range(5)
    ]

    def draw(canvas, _):
        draw_lines(canvas, LINES)
        for x, column in zip((90, 130, 185), zip(*rows, strict=True), strict=True):
            draw_lines(canvas, column, x, 600)

    [text] = read("a.pdf", pdf(draw))
    assert sorted(text.split()) == sorted(" ".join([*LINES, *map(" ".join, rows)]).split())


@pytest.mark.parametrize("pitch", [12, 18, 24, 30])
def test_wide_spacing_keeps_paragraphs_whole_and_headings_apart(read, pitch):
    lines = [*LINES, "", "Method", "", *LINES]
    data = pdf(lambda canvas, _: draw_lines(canvas, lines, pitch=pitch))
    assert read("a.pdf", data) == [f"{PROSE}\nMethod\n\n{PROSE}"]


@pytest.mark.parametrize(("side", "main"), [(60, 190), (400, 60)])
def test_a_side_column_is_a_block_of_its_own(read, side, main):
    keywords = ["Keywords:", "Coasts", "Sediment", "Storms"]

    def draw(canvas, _):
        canvas.drawString(60, 740, TITLE)
        draw_lines(canvas, keywords, side)
        draw_lines(canvas, LINES, main)

    assert read("a.pdf", pdf(draw)) == ["\n\n".join([TITLE, "\n".join(keywords), PROSE])]


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_a_turned_page_is_read_by_columns_without_its_watermark(read, degrees):
    lines = textwrap.wrap(ABSTRACT, 40)

    def draw(canvas, _):
        canvas.translate(300, 420)
        canvas.rotate(degrees)
        for row in range(5):
            for x, line in zip((-220, 10), lines[row::5], strict=False):
                canvas.drawString(x, -12 * row, line)
        canvas.rotate(40)
        canvas.drawString(-50, 0, "DRAFT")

    assert read("a.pdf", pdf(draw)) == ["\n".join(lines) + "\n"]


@pytest.mark.parametrize(
    ("size", "matrix", "down"),
    [
        (10, (0, -1, -1, 0), 1),
        (10, (0, 1, 1, 0), 1),
        (10, (1, 0, 0.5, 1), -1),
        (-10, (-1, 0, 0, -1), 1),
    ],
    ids=["mirrored", "mirrored back", "leaning", "negative size"],
)
def test_a_line_runs_as_its_letters_advance(read, size, matrix, down):
    """A Type 3 font often mirrors its glyphs, and leaves the text's matrix to mirror them back."""

    def draw(canvas, _):
        canvas.translate(300, 420)
        canvas.transform(*matrix, 0, 0)
        canvas.setFont("Helvetica", size)
        draw_lines(canvas, ["Mud lies on the flats", "and waves wear it away"], 0, 0, -12 * down)

    assert read("a.pdf", pdf(draw)) == ["Mud lies on the flats\nand waves wear it away\n"]


def test_unnamed_ligatures_are_restored_or_warned_of(documents):
    def draw(canvas, _):
        canvas.addLiteral(r"BT /F1 10 Tf 90 700 Td (the \014rst tidal \015ats di\013er) Tj ET")

    data = pdf(draw)
    [mended] = documents("a.pdf", data, is_word={"first", "flat", "differ"}.__contains__)
    assert (mended.text, mended.warnings) == ("the first tidal flats differ\n", ())
    [gapped] = documents("a.pdf", data)
    assert "ligatures" in gapped.warnings[0]


def test_threads_take_turns_with_pdfium(tmp_path, monkeypatch):
    inside, read_page = [], pdf_reader.read_page

    def alone(page):
        inside.append(page)
        found = read_page(page)
        assert inside == [page]
        inside.clear()
        return found

    monkeypatch.setattr(pdf_reader, "read_page", alone)
    (tmp_path / "a.pdf").write_bytes(pdf(lambda canvas, _: draw_lines(canvas, LINES), pages=2))
    with ThreadPoolExecutor(4) as threads:
        texts = threads.map(lambda _: next(read_documents([str(tmp_path)])).text, range(8))
    assert set(texts) == {PROSE * 2}
