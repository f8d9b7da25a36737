import json

import pytest

from glocal_jax.readers.files import read_documents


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
