import json

from glocal_jax.errors import Note
from glocal_jax.readers.labelled import read_labelled
from glocal_jax.readers.source import Reading
from tests.readers.samples import ABSTRACT, EXPORTS, KEYWORDS


def test_records_with_no_keywords_and_stray_files_get_only_a_note(tmp_path):
    files = {"lan.txt": "en", "a.txt": "A text.", "a.key": "text", "b.txt": EXPORTS["pubmed"]}
    for name, content in files.items():
        (tmp_path / name).write_text(content, encoding="utf-8")
    own, record, *notes = read_labelled(str(tmp_path), Reading())
    assert (own.phrases, record.phrases) == (("text",), KEYWORDS)
    assert [type(note) for note in notes] == [Note, Note]
    assert "lan.txt" in str(notes[0])
    assert str(notes[1]).endswith("no keywords are left out: 1")


def test_a_warning_that_many_records_share_is_given_once_and_then_counted(tmp_path):
    record = json.dumps({"text": "Mud.", "keyphrases": ["mud"], "about": ABSTRACT})
    (tmp_path / "a.jsonl").write_text(f"{record}\n" * 3)
    first, *documents, last = read_labelled(str(tmp_path / "a.jsonl"), Reading())
    assert (type(first), [d.text for d in documents]) == (Note, ["Mud."] * 3)
    assert "for 3 documents in all" in str(last)
