import datetime
import io
import struct
import zipfile

import openpyxl
import pytest

from glocal_jax.errors import Note
from tests.readers.samples import workbook, zipped


def test_a_workbook_gives_its_rows_as_they_are_shown(documents):
    day = datetime.date(2021, 5, 4)
    rows = [
        ["Report"],
        [],
        [None, "ID", "Text", "Day"],
        [None, 7, "One", day],
        [],
        [None, None, 2.5],
    ]
    book = workbook(cover=[["Notes"]], survey=rows, hidden=[["text"], ["Unseen"]], empty=[])
    note, first, second = documents("a.xlsx", book)
    assert (type(note), "'cover'" in str(note)) == (Note, True)
    assert (first.id, first.text, first.fields["day"]) == ("7", "One", "2021-05-04")
    assert (second.id, second.text) == ("a.xlsx:6", "2.5")
    both = documents("a.xlsx", workbook(a=[["text"], ["One"]], b=[["text"], ["Two"]]))
    assert [(d.id, d.text) for d in both] == [("a.xlsx:a:2", "One"), ("a.xlsx:b:2", "Two")]


def test_a_workbook_that_cannot_be_read_says_why(read):
    assert "--text-column" in read("a.xlsx", workbook(a=[["id", "body"], [1, "One"]]))[0]
    assert "locked" in read("a.xlsx", b"\xd0\xcf\x11\xe0" + bytes(600))[0]
    stray_cell = [["text"], *[[]] * 3000, {"XFD": "x"}]
    assert "reaches to XFD3002" in read("a.xlsx", workbook(a=stray_cell))[0]


def test_a_cell_that_holds_no_value_is_reported(documents):
    rows = [["text", "score"], ["=B9"], ["#N/A", 1], [None, "#REF!"], ["One", "=1/0"], ["=B9"]]
    formula, error, blank, one, last = documents("a.xlsx", workbook(a=rows))
    assert str(formula).startswith('a.xlsx, row 2: the cell under "text" holds a formula that was')
    assert str(error) == 'a.xlsx, row 3: the cell under "text" holds the error #N/A'
    assert str(blank) == 'a.xlsx, row 4: the cell under "score" holds the error #REF!'
    assert (one.text, '"score" holds a formula' in one.warnings[0]) == ("One", True)
    assert str(last).startswith("a.xlsx, row 6: ")


@pytest.mark.parametrize(
    ("saved", "expected"),
    [
        ('t="str"><f>B9</f><v>Mud</v>', "Mud"),
        ("><f>B9</f><v>7</v>", "7"),
        ("><f>B9</f><v>0</v>", "never computed"),  # as XlsxWriter leaves every formula
    ],
)
def test_a_formula_gives_the_result_that_was_saved(read, saved, expected):
    with zipfile.ZipFile(io.BytesIO(workbook(a=[["text"], ["=B9"]]))) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    sheet = "xl/worksheets/sheet1.xml"
    parts[sheet] = parts[sheet].replace("><f>B9</f><v></v>", f" {saved}")
    [found] = read("a.xlsx", zipped(parts))
    assert found == expected or f"was {expected}" in found


def test_a_long_id_is_not_given_digits_that_it_never_had(documents):
    rows = [["id", "text"], [1234567890123456789, "One"], [123456789012345, "Two"]]
    long, short = documents("a.xlsx", workbook(a=rows))
    assert (long.id, long.text) == ("1.234567890123457e+18", "One")
    assert '"id" holds a number so long that workbooks round it' in long.warnings[0]
    assert (short.id, short.warnings) == ("123456789012345", ())


@pytest.mark.parametrize("days", [1e15, -1e300])
def test_a_huge_duration_costs_only_its_row(read, days):
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    for row in (["text", "took"], ["One", days], ["Two", 1]):
        book.active.append(row)
    book.active["B2"].number_format = "[h]:mm:ss"
    book.save(buffer)
    assert read("a.xlsx", buffer.getvalue()) == [
        "a.xlsx, row 2: a cell holds a date or a duration that is out of range",
        "Two",
    ]


def xlsb(*rows):
    """Write a binary workbook of strings, with the error #N/A for each None."""

    def record(kind, data=b""):
        mark = [kind] if kind < 128 else [kind % 128 + 128, kind // 128]
        return bytes([*mark, len(data)]) + data

    def wide(text):
        return struct.pack("<I", len(text)) + text.encode("utf-16-le")

    cells = b""
    for number, row in enumerate(rows):
        cells += record(0, struct.pack("<I13x", number))
        for at, text in enumerate(row):
            place = struct.pack("<I4x", at)
            cells += record(3, place + b"\x2a") if text is None else record(6, place + wide(text))
    extent = record(148, struct.pack("<4I", 0, len(rows) - 1, 0, len(rows[0]) - 1))
    sheet = record(156, bytes(8) + wide("a") + wide("a"))
    link = '<Relationship Id="a" Type="worksheet" Target="worksheets/a.bin"/>'
    return zipped(
        {
            "xl/workbook.bin": sheet + record(144) + record(132),
            "xl/_rels/workbook.bin.rels": f"<Relationships>{link}</Relationships>",
            "xl/worksheets/a.bin": extent + record(145) + cells + record(146),
        }
    )


def test_the_rows_of_a_binary_workbook_that_may_hold_errors_are_reported(read):
    rows = [["text", "id"], ["One", "1"], [None, "2"], [None], ["Two", None], [None]]
    note, *texts = read("a.xlsb", xlsb(*rows))
    assert note.endswith("an error, such as #N/A, in rows 3, 4, 6 (3 in all)")
    assert texts == ["One", "", "Two"]
    assert read("a.xlsb", xlsb(*rows[:2])) == ["One"]


def ods(*rows):
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text", "manifest")
    )
    return zipped(
        {
            "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
            "META-INF/manifest.xml": f"<manifest:manifest {spaces}></manifest:manifest>",
            "content.xml": f'<office:document-content {spaces} xmlns:calcext="urn:calcext">'
            f'<office:body><office:spreadsheet><table:table table:name="a">{"".join(rows)}'
            "</table:table></office:spreadsheet></office:body></office:document-content>",
        }
    )


def ods_row(text="", attributes='office:value-type="string"', n_row=1, n_before=0):
    gap = f'<table:table-cell table:number-columns-repeated="{n_before}"/>' * bool(n_before)
    inside = f"<text:p>{text}</text:p>" * bool(text)
    cell = f"<table:table-cell {attributes}>{inside}</table:table-cell>"
    return f'<table:table-row table:number-rows-repeated="{n_row}">{gap}{cell}</table:table-row>'


def test_an_ods_file_gives_its_rows_and_its_faults(read):
    rows = [
        *(ods_row("text"), ods_row("One"), ods_row("", "", n_row=2)),
        ods_row("#DIV/0!", 'office:value-type="string" calcext:value-type="error"'),
        ods_row("", 'table:formula="of:=1"'),
        ods_row("", "", n_row=1_000_000, n_before=1000),  # as LibreOffice ends a sheet
    ]
    one, error, formula = read("a.ods", ods(*rows))
    assert (one, error) == ("One", 'a.ods, row 5: the cell under "text" holds the error #DIV/0!')
    assert formula.startswith('a.ods, row 6: the cell under "text" holds a formula')


@pytest.mark.parametrize(
    "rows",
    [
        [ods_row("", "", n_row=999_998), ods_row("x", n_before=1023)],
        [ods_row("x", n_row=999_999, n_before=1023)],
    ],
    ids=["far", "repeated"],
)
def test_an_ods_file_that_reaches_too_far_is_refused_before_it_is_loaded(read, monkeypatch, rows):
    monkeypatch.delattr("python_calamine.CalamineWorkbook")
    [error] = read("a.ods", ods(ods_row("text"), *rows))
    assert error.startswith("a.ods: a sheet reaches to AMJ1000000, over the limit")


@pytest.mark.parametrize("start", ["<html><meta charset=utf-8><body>", "\ufeff\r\n"])
@pytest.mark.parametrize("name", ["a.xls", "a.xlsx"])
def test_a_page_that_poses_as_a_workbook_gives_a_document_for_each_row(documents, name, start):
    page = f"""{start}<table><tr><td colspan=3>Report</tr><thead><tr><th>Site<th>ID<th>Text</thead>
    <tr><td rowspan=2>Tay<td>1<td>Qualité &amp; <b>mud</b><br>flats<tr><td>2<td>Silt
    <tr><td colspan=2>Dee<td>Sand</table>"""
    assert [(d.id, d.text) for d in documents(name, page)] == [
        ("1", "Qualité & mud\nflats"),
        ("2", "Silt"),
        (f"{name}:5", "Sand"),
    ]


def test_a_page_with_no_table_is_no_workbook(read):
    assert "not a workbook" in read("a.xls", "<html><p>Please log in.")[0]
