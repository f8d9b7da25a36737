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
    texts = "é|café|está|enää|µm|£5|37 °C|crème brûlée|São Paulo|señor Muñoz|på sjøen|it’s “so”"
    texts += "|più così|it’s|naïve\nrésumé|10–20 µg|H.2.4 Systems—Distributed databases"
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


FRENCH = "La qualité de l'eau dépend des réseaux. À Genève, la société a étudié les fuites."
GERMAN = "Für größere Städte wurde die Überwachung der Behälter geprüft."
RUSSIAN = "Мы измеряли эрозию болот в девяти местах."
JAPANESE = "太陽電池の研究について説明します。"
ENGLISH = "The rate of marsh erosion rose with wave energy in every year of the survey."


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *((text, name) for text in (FRENCH, GERMAN) for name in ("cp1252", "mac-roman", "cp850")),
        *((RUSSIAN, name) for name in ("cp1251", "koi8-r", "cp866", "utf-16-le")),
        ("Wyniki badań są ważne dla ochrony środowiska.", "cp1250"),
        ("Měřili jsme erozi břehů na devíti místech při řece Vltavě.", "cp1250"),
        ("Μετρήσαμε τη διάβρωση των ελών σε εννέα θέσεις.", "cp1253"),
        (JAPANESE, "shift_jis"),
    ],
)
@pytest.mark.parametrize(("n_before", "n_row"), [(0, 1), (0, 300), (300, 3)])
def test_a_table_is_read_in_the_code_pages_that_excel_writes(read, text, encoding, n_before, n_row):
    texts = [ENGLISH] * n_before + [text] * n_row
    data = "\r\n".join(["id;text", *(f"1;{text}" for text in texts)]).encode(encoding)
    assert read("a.csv", data) == texts


@pytest.mark.parametrize("name", ["Müller", "García", "Gödel", "37°C", "Lévy", "5 ± 2", "it’s"])
def test_english_from_windows_keeps_its_one_accent(name):
    text = f"{ENGLISH} {name} {ENGLISH}" + ENGLISH * 5
    assert decode(text.encode("cp1252"), "f") == text


@pytest.mark.parametrize(
    ("text", "encoding"), [(FRENCH, "cp850"), (GERMAN, "mac-roman"), (RUSSIAN, "cp1251")]
)
def test_english_does_not_drown_a_few_rows_in_another_language(read, text, encoding):
    texts = [ENGLISH] * 40 + [text] * 2 + [ENGLISH] * 200
    assert read("a.txt", "\r\n".join(texts).encode(encoding), lines=True) == texts


def test_a_named_encoding_is_used_and_not_second_guessed(read):
    data = RUSSIAN.encode("iso-8859-5")
    assert read("a.txt", data, encoding="iso-8859-5") == [RUSSIAN]
    assert "--encoding" in read("a.txt", data, encoding="utf-8")[0]


@pytest.mark.parametrize("text", [FRENCH, RUSSIAN, JAPANESE, f"Müller: {ENGLISH}"])
@pytest.mark.parametrize("stray", [b"\x92", b"\xe9", b"\x81"])
@pytest.mark.parametrize(("n_before", "n_after"), [(0, 1), (0, 6000), (6000, 2)])
def test_a_stray_byte_in_utf8_harms_no_other_character(read, text, stray, n_before, n_after):
    line = f"{text}\n"
    data = line.encode() * n_before + b"caf" + stray + b"\n" + line.encode() * n_after
    expected = f"{line * n_before}caf\ufffd\n{line * n_after}"
    assert read("a.txt", data) == [expected]
    assert read("a.txt", data, lines=True) == expected.splitlines()


def test_the_record_with_a_stray_byte_gets_a_warning(documents):
    cut, whole = documents("a.csv", b"text\nIt\xe2\x80\n" + FRENCH.replace(",", "").encode())
    assert (cut.id, cut.text, whole.warnings) == ("a.csv:2", "It\ufffd", ())
    assert "damaged" in cut.warnings[0]


def test_a_stray_byte_does_not_decide_for_the_utf8_far_below_it(read):
    data = b"caf\xe9\n" + f"{ENGLISH}\n".encode() * 6000 + FRENCH.encode()
    first, *_, last = read("a.txt", data, lines=True)
    assert (first, last) == ("café", FRENCH)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (f"L’école. {FRENCH}", "mac-roman"),
        (f"«\u00a0Un été\u00a0». {FRENCH}", "cp1252"),
        (f"Её опыт. {RUSSIAN}", "cp1251"),
    ],
)
def test_a_code_page_may_spell_a_utf8_character_by_chance(text, encoding):
    assert not text.encode(encoding).decode("utf-8", "ignore").isascii()
    assert decode(text.encode(encoding), "f") == text
