import pytest

from tests.readers.samples import BARE, EXPORTS, KEYWORDS, PAPER, WOS_TABLE

RECORDS = [("7", PAPER, KEYWORDS), ("8", BARE, None)]


def fields(documents):
    return [(d.id, d.text, d.phrases) for d in documents]


@pytest.mark.parametrize("content", [*EXPORTS.values(), WOS_TABLE], ids=[*EXPORTS, "wos table"])
@pytest.mark.parametrize("name", ["savedrecs.txt", "misnamed.ris"])
def test_an_export_gives_its_records(documents, name, content):
    assert fields(documents(name, content)) == RECORDS


@pytest.mark.parametrize("kind", ["ris", "pubmed", "wos", "endnote", "bibtex", "csv"])
def test_joined_exports_keep_every_record(documents, kind):
    assert fields(documents("a.txt", f"\ufeff{EXPORTS[kind]}\n" * 2)) == RECORDS * 2


def test_an_export_survives_a_word_processor(documents):
    retyped = EXPORTS["pubmed"].replace("AB  -", "AB\u00a0 \u2013")
    assert fields(documents("a.txt", retyped)) == RECORDS


@pytest.mark.parametrize(
    ("name", "content", "advice"),
    [
        ("a.ris", "Please log in.", "holds no RIS record"),
        ("a.txt", "Scopus\nEXPORT DATE: 1 May 2024\n\nExample A.\nA title", "export it as CSV"),
        ("a.txt", "1. Annals. 2020.\n\nA title.\n\nPMID: 7\n\n2. Annals.", "format called PubMed"),
        ("like.js", "window.YTD.like.part0 = []", "tweets.js"),
    ],
)
def test_an_export_without_clear_records_says_what_to_save(read, name, content, advice):
    [error] = read(name, content)
    assert error.startswith(f"{name}: ")
    assert advice in error


@pytest.mark.parametrize("name", ["a.ris", "a.txt"])
def test_ris_tags_may_come_before_the_type(documents, name):
    record = "ID  - {}\nAB  - {}\nTY  - JOUR\nKW  - silt\nER  - \n\n"
    found = documents(name, record.format(1, "Mud. " * 99) + record.format(2, "Sand.") + "UR  - x")
    assert fields(found) == [("1", " ".join(["Mud."] * 99), ("silt",)), ("2", "Sand.", ("silt",))]
