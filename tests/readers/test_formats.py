"""What holds for every row of the table of formats."""

import gzip
import io
import random
import re
import tracemalloc
from pathlib import Path

import pytest

from glocal_jax.errors import InputError, Note
from glocal_jax.readers import formats, limits
from glocal_jax.readers.files import read_documents
from glocal_jax.readers.source import Reading
from tests.readers.samples import PAPER, SAMPLES

# In these, text whose tag is gone cannot be told from another field, or from the preamble.
MAY_LOSE_A_TAG = ("ris", "pubmed", "wos", "endnote", "refworks", "latex", "arxiv")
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


def damaged_copies(whole):
    """Cut the file short, drop a part of it, or repeat a part."""
    choose = random.Random(0)
    for _ in range(25):
        start, end = sorted(choose.randrange(len(whole)) for _ in "ab")
        yield choose.choice([whole[:end], whole[:start] + whole[end:], whole[:end] + whole[start:]])


@each_format
def test_a_damaged_file_gives_its_text_or_an_error_that_names_it(documents, kind):
    """Where the damage spares the abstract's last sentence, it is read or there is a message."""
    sentence = "marsh erosion stopped within one season"
    for data in damaged_copies(as_bytes(SAMPLES[kind][1])):
        found = documents("damaged", data, kind=kind)
        errors = [str(item) for item in found if isinstance(item, InputError)]
        texts = [item.text for item in found if not isinstance(item, InputError)]
        assert found, data
        assert all(error.startswith("damaged") for error in errors), errors
        is_told = errors or any("is not read" in "".join(item.warnings) for item in found)
        if kind not in MAY_LOSE_A_TAG and sentence.encode() in data and not is_told:
            assert sentence in " ".join(" ".join(texts).split()), data


@each_format
def test_a_file_that_is_cut_in_half_gives_the_start_of_its_text_or_an_error(documents, kind):
    whole = as_bytes(SAMPLES[kind][1])
    middle = whole.find(b"explains most")
    first, *_ = documents("cut", whole[: middle if middle > 0 else len(whole) // 2], kind=kind)
    if isinstance(first, InputError):
        assert str(first).startswith("cut")
        assert not isinstance(first, Note)
    else:
        assert first.text.replace('"', "").split() == PAPER.partition("explains")[0].split()


@each_format
def test_no_format_unpacks_past_the_limit(read, kind, monkeypatch):
    monkeypatch.setattr(limits, "MAX_TEXT_BYTES", 100)
    monkeypatch.setattr(limits, "MAX_ARCHIVE_BYTES", 100)
    name, content = SAMPLES[kind]
    [first, *_] = read(name, gzip.compress(as_bytes(content)))
    streams = kind in ("csv", "ris", "pubmed", "wos", "endnote", "refworks")
    assert first.endswith("MB unpacked") != streams


@pytest.mark.parametrize("name", ["a.pdf", "a.docx", "a.xlsx", "a.txt"])
def test_a_file_over_the_limit_is_refused_before_it_is_read(tmp_path, name):
    with (tmp_path / name).open("wb") as file:
        file.truncate(1_100_000_000)  # which takes no room on the disk
    tracemalloc.start()
    [error] = read_documents([str(tmp_path / name)])
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert f"{name}: over the limit" in str(error)
    assert peak < 40_000_000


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


def test_a_windows_line_end_is_never_tried_as_two():
    """Each such try would double the work of choosing a format, 20 times over."""
    assert not re.fullmatch(formats._END * 2, "\r\n")
