import pytest

from glocal_jax import InputError
from glocal_jax.readers.word_list import read_word_list


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    ("name", "saved"),
    [
        ("a.txt", "tidal flat\rcafé, outdoor\r#mud"),
        ("a.txt", "# Our terms\r\n\r\n  tidal\u00a0 flat \r\n- café, outdoor\r\n#mud\r\n"),
        ("a.txt", 'tidal flat\tT1\n"café, outdoor"\tT2\n#mud\t\n'),
        ("a.csv", 'sep=,\ntidal flat,T1\n"café, outdoor",\n,\n#mud,,\n'),
        ("a.csv", "tidal flat\ncafé, outdoor\n#mud\n"),
        ("a.csv", '"tidal\nflat";T1\ncafé, outdoor;T2\n#mud;\n'),
    ],
)
def test_a_word_list_is_read_as_people_save_it(tmp_path, name, saved, encoding):
    (tmp_path / name).write_bytes(saved.encode(encoding))
    assert read_word_list(str(tmp_path / name)) == ("tidal flat", "café, outdoor", "#mud")


def test_a_word_list_on_one_line_is_refused(tmp_path):
    (tmp_path / "a.txt").write_text("mud, silt, sand")
    with pytest.raises(InputError, match="all on one line"):
        read_word_list(str(tmp_path / "a.txt"))


def test_a_short_word_list_needs_no_encoding_named(tmp_path):
    (tmp_path / "a.txt").write_text("naïve\nrésumé", "cp1252")
    assert read_word_list(str(tmp_path / "a.txt")) == ("naïve", "résumé")


def test_a_word_list_in_another_code_page_must_be_named(tmp_path):
    (tmp_path / "a.txt").write_text("это\nони", "cp1251")
    with pytest.raises(InputError, match="--encoding"):
        read_word_list(str(tmp_path / "a.txt"))
    assert read_word_list(str(tmp_path / "a.txt"), "cp1251") == ("это", "они")
