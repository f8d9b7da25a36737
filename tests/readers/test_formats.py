"""What holds for every row of the table of formats."""

import gzip
import io
import random
from pathlib import Path

import pytest

from glocal_jax.readers import formats, limits
from glocal_jax.readers.files import read_documents
from glocal_jax.readers.source import Reading
from tests.readers.samples import PAPER, SAMPLES

each_format = pytest.mark.parametrize("kind", formats.FORMATS)


def as_bytes(content):
    return content if isinstance(content, bytes) else content.encode()


@each_format
def test_each_format_is_recognised_as_people_save_it(read, kind):
    name, content = SAMPLES[kind]
    saved = [as_bytes(content), gzip.compress(as_bytes(content))]
    if isinstance(content, str):
        saved += [content.replace("\n", end).encode() for end in ("\r\n", "\r")]
        saved += [content.encode(e) for e in ("utf-8-sig", "utf-16", "utf-16-be", "cp1252")]
    for data in saved:
        assert read(name, data)[0].split() == PAPER.split(), data[:40]


@each_format
def test_each_format_comes_through_stdin(kind, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(as_bytes(SAMPLES[kind][1]))))
    assert next(read_documents(["-"], Reading(kind))).text.split() == PAPER.split()


@each_format
def test_a_damaged_file_gives_documents_or_errors_that_name_it(documents, kind):
    choose, whole = random.Random(0), as_bytes(SAMPLES[kind][1])
    for _ in range(25):
        start, end = sorted(choose.randrange(len(whole)) for _ in "ab")
        data = choose.choice(
            [whole[:end], whole[:start] + whole[end:], whole[:end] + whole[start:]]
        )
        for item in documents("damaged", data, kind=kind):
            assert str(item).startswith("damaged") or isinstance(item.text, str)


@each_format
def test_no_format_unpacks_past_the_limit(read, kind, monkeypatch):
    monkeypatch.setattr(limits, "MAX_TEXT_BYTES", 100)
    name, content = SAMPLES[kind]
    [first, *_] = read(name, gzip.compress(as_bytes(content)))
    streams = kind in ("jsonl", "csv", "ris", "pubmed", "wos", "endnote", "refworks")
    assert first.endswith("MB unpacked") != streams


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.md", "Cite it as:\n```bibtex\n@article{key,\n title = {A}}\n```"),
        ("a.txt", "@user {ha, ha} PT J"),
        ("a.txt", f"{PAPER}\nTY  - JOUR starts a record."),
        ("a.txt", "Add 1234567 of mustard."),
        ("a.txt", "PT A\nis the first part."),
    ],
)
def test_prose_that_speaks_of_a_format_is_prose(documents, name, text):
    assert [d.id for d in documents(name, text)] == [name]


def test_the_docs_list_the_formats():
    page = Path(__file__).parents[2] / "docs" / "reading.md"
    assert formats.as_markdown() in page.read_text(encoding="utf-8")


def test_linked_folders_are_read_once(tmp_path):
    for folder in ("docs", "elsewhere"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "a.txt").write_text(folder)
    (tmp_path / "docs" / "link").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "docs" / "loop").symlink_to(tmp_path / "docs")
    assert [d.text for d in read_documents([str(tmp_path / "docs")])] == ["docs", "elsewhere"]


def test_lines_and_damaged_gzip(read):
    assert read("a.txt", "one\r\n\r\ntwo\u2028three", lines=True) == ["one", "", "two\u2028three"]
    assert read("a.txt.gz", gzip.compress(b"text" * 99)[:-9]) == [
        "a.txt.gz: the gzip file is damaged or cut short"
    ]


@pytest.mark.parametrize("lines", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_small_file_that_unpacks_past_the_limit_is_refused(read, lines):
    [error] = read("a.txt.gz", gzip.compress(b"word " * 2**18) * 64, lines=lines)
    assert error.startswith(f"a.txt.gz{', line 1' * lines}: over the limit")
