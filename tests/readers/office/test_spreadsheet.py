import datetime

from glocal_jax.errors import Note
from tests.readers.samples import workbook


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
