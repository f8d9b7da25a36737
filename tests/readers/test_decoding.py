import json

import pytest

from glocal_jax.readers.decoding import decode
from glocal_jax.readers.files import read_documents

TEXT = "Schrödinger’s café – naïve\r\nsecond line\n"


def test_a_stray_nul_passes(read):
    text = "A short export with one stray\0 byte in it."
    assert read("a.txt", text) == [text]


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
def test_files_decode_as_people_save_them(tmp_path, encoding):
    (tmp_path / "a.txt").write_bytes(TEXT.encode(encoding))
    record = json.dumps({"id": 7, "text": TEXT}, ensure_ascii=False)
    (tmp_path / "b.jsonl").write_bytes(f"{record}\r\n\r\n{record}".encode(encoding))
    found = [(d.id, d.text) for d in read_documents([str(tmp_path)])]
    assert found == [(f"{tmp_path}/a.txt", TEXT), (7, TEXT), (7, TEXT)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_a_few_words_are_enough(encoding):
    texts = "é|café|está|enää|µm|£5|37 °C|crème brûlée|São Paulo|señor Muñoz|på sjøen|it’s|più così"
    for text in texts.split("|"):
        assert decode(text.encode(encoding), "f") == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("shift", range(4))
def test_a_long_file_is_not_judged_by_half_a_character(read, encoding, shift):
    text = "a" * shift + "a 🙂" * 70_000
    assert decode(text.encode(encoding), "f") == text
    assert read("a.txt", (text * 2).encode(encoding), lines=True) == [text * 2]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_an_accent_far_into_a_stream_is_read(read, encoding):
    lines = ["The rate of marsh erosion rose with wave energy. " * 20] * 600 + [TEXT[:26]]
    assert read("a.txt", "\r\n".join(lines).encode(encoding), lines=True) == lines


@pytest.mark.parametrize(
    "data", [bytes(range(256)), b"\0" * 99, b"\xff\xfea\0b", b"caf\x81\x98\xff\x00"]
)
def test_what_cannot_be_settled_names_the_option(read, data):
    [error] = read("report.txt", data)
    assert error.startswith("report.txt: not a text file")
    assert "--encoding" in error


@pytest.mark.parametrize("data", [b"%PDF-1.7 text", b"PK\x03\x04text", b"{\\rtf1 text}"])
def test_what_is_not_text_is_named(read, data):
    assert read("a.csv", data, kind="csv")[0].startswith("a.csv: not a text file: it is a")


def test_plain_ascii_may_quote_another_code_page(read):
    text = "The page says <meta charset=windows-1251> at its top."
    assert read("a.jsonl", json.dumps({"text": text})) == [text]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Wyniki badań są ważne dla ochrony środowiska.", "cp1250"),
        ("Мы измеряли эрозию болот в девяти местах.", "cp1251"),
        ("太陽電池の研究について説明します。", "shift_jis"),
        ("Μετρήσαμε τη διάβρωση των ελών σε εννέα θέσεις.", "cp1253"),
        ("Měřili jsme erozi břehů na devíti místech při řece Vltavě.", "cp1250"),
    ],
)
@pytest.mark.parametrize(("name", "header"), [("a.txt", ""), ("a.csv", "text\n")])
def test_another_code_page_must_be_named(read, text, encoding, name, header):
    data = (header + text).encode(encoding)
    assert "--encoding" in read(name, data)[0]
    assert read(name, data, encoding=encoding) == [text]
    assert "--encoding" in read(name, data, encoding="utf-8")[0]
