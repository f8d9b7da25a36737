import gzip
import json

import pytest

from glocal_jax.errors import Note
from glocal_jax.readers import limits
from glocal_jax.readers.files import read_documents
from tests.readers.samples import ABSTRACT, PAPER, TITLE


@pytest.mark.parametrize("first", ["[INFO] started", "[1]", '["id", "text"]', "{"])
def test_a_bad_first_line_is_only_a_bad_line(read, first):
    error, *texts = read("a.jsonl", f'{first}\n{{"text": "a"}}\n{{"text": "b"}}\n')
    assert (error.partition(": ")[0], texts) == ("a.jsonl, line 1", ["a", "b"])


@pytest.mark.parametrize("indent", [None, 1])
@pytest.mark.parametrize("name", ["a.json", "a.jsonl"])
def test_a_json_list_gives_a_document_for_each_record(read, name, indent):
    records = [{"text": "One"}, {"Text": "Two"}]
    for value in (records, {"meta": {}, "results": records}, {"message": {"items": records}}):
        assert read(name, json.dumps(value, indent=indent)) == ["One", "Two"]
    columns = {"id": {"0": "a", "1": "b"}, "text": {"0": "One", "1": "Two"}}
    assert read(name, json.dumps(columns, indent=indent)) == ["One", "Two"]
    assert read(name, json.dumps(records[0], indent=indent)) == ["One"]
    one, error, three = read(name, json.dumps(["One", 2, "Three"], indent=indent))
    assert (one, error.partition(": ")[0], three) == ("One", f"{name}, record 2", "Three")


def test_a_json_list_that_is_cut_short_gets_one_error(read):
    [error] = read("a.json", json.dumps([{"text": "a"}, {"text": "b"}], indent=1)[:-9])
    assert error.startswith("a.json: not JSON")
    assert len(read("a.json", "// Notes\n" + json.dumps([{"text": "a"}], indent=1))) == 1


def test_openalex_gives_titles_and_abstracts(documents):
    index = {"Mud": [0], "on": [2], "lies": [1], "mud.": [3]}
    work = {"id": "W1", "display_name": "Flats", "abstract_inverted_index": index}
    table = "id,abstract,display_name\nW1,Mud lies on mud.,Flats\n"
    for name, content in (("a.json", json.dumps({"results": [work]})), ("a.csv", table)):
        [work] = documents(name, content)
        assert (work.id, work.text) == ("W1", "Flats\n\nMud lies on mud.")


def test_a_bad_line_is_reported_and_the_rest_is_read(tmp_path):
    path = tmp_path / "a.jsonl"
    lines = [
        '{"text": "a\u2028b"}',
        "{oops",
        '{"id": 1}',
        "[1]",
        "[" * 99999,
        '{"id": "z", "text": ""}',
    ]
    path.write_text("\n".join(lines), encoding="utf-8")
    first, *errors, last = read_documents([str(path)])
    assert (first.id, first.text, last.id) == (f"{path}:1", "a\u2028b", "z")
    assert [str(e).split(": ")[0] for e in errors] == [f"{path}, line {n}" for n in range(2, 6)]


@pytest.mark.parametrize("key", ["data", "items", "attachments"])
@pytest.mark.parametrize("name", ["a.json", "a.jsonl"])
def test_a_list_within_a_record_is_not_its_records(read, name, key):
    listed = {key: ["survey.pdf", {"text": "A caption of the figure."}]}
    assert read(name, json.dumps({"Title": TITLE, "Abstract": ABSTRACT} | listed)) == [PAPER]
    assert read(name, json.dumps({"Text": ABSTRACT} | listed)) == [ABSTRACT]
    for attached in (listed, {key: ["survey.pdf"]}):
        record = json.dumps({"Body": ABSTRACT} | attached)
        [error] = read(name, record)
        assert "--text-column" in error
        assert read(name, record, text_column="body") == [ABSTRACT]


def test_every_list_of_a_wrapper_is_read(documents):
    wrapper = {"train": [{"text": "One"}], "tags": ["mud"], "More": {"test": [{"Text": "Two"}]}}
    found = documents("a.json", json.dumps(wrapper, indent=1))
    assert [(d.id, d.text) for d in found] == [("a.json:train:1", "One"), ("a.json:test:1", "Two")]


def test_a_wrappers_own_prose_gets_a_note(documents):
    wrapper = {"about": "These are our survey's records.", "data": [{"text": ABSTRACT}]}
    note, record = documents("a.json", json.dumps(wrapper))
    assert (type(note), '"about"' in str(note), record.text) == (Note, True, ABSTRACT)


def test_a_wrapper_may_list_bare_texts(read):
    assert read("a.json", json.dumps({"count": 2, "data": ["One", "Two"]})) == ["One", "Two"]
    assert read("a.json", json.dumps({"data": {"items": ["One"]}})) == ["One"]
    assert read("a.json", json.dumps({"status": "ok", "data": [ABSTRACT]})) == [ABSTRACT]


def test_a_number_too_large_for_a_float_stays_valid_json(documents):
    [record] = documents(
        "a.jsonl", '{"text": "Mud", "a": 1e999, "b": [-1E999, 0.5], "c": Infinity}'
    )
    assert json.loads(json.dumps(record.fields, allow_nan=False)) == {
        "text": "Mud",
        "a": "1e999",
        "b": ["-1E999", 0.5],
        "c": None,
    }


@pytest.mark.parametrize("wrapped", [False, True])
def test_a_list_has_the_limit_of_lists_when_gzipped_and_on_one_line(read, monkeypatch, wrapped):
    monkeypatch.setattr(limits, "MAX_TEXT_BYTES", 1000)
    monkeypatch.setattr(limits, "MAX_CHARACTERS", 1000)
    records = [{"text": ABSTRACT}] * 9
    data = json.dumps({"results": records} if wrapped else records).encode()
    assert read("a.json.gz", gzip.compress(data)) == [ABSTRACT] * 9
