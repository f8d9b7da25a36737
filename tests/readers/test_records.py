"""The one rule by which every reader of records finds their text."""

import csv
import io
import json
import random
import shlex

import pytest

from glocal_jax import InputError
from tests.readers.samples import ABSTRACT, DOI, PAPER, TITLE, workbook

FIRST, _, REST = ABSTRACT.partition(" The rate")
FUNDING = "This work was paid for by a trust, and we thank its board for their patience. " * 3


def as_csv(names, rows):
    buffer = io.StringIO()
    csv.writer(buffer).writerows([names, *rows])
    return buffer.getvalue()


def as_objects(names, rows):
    return [dict(zip(names, row, strict=True)) for row in rows]


WRITERS = {
    "a.csv": as_csv,
    "a.xlsx": lambda names, rows: workbook(a=[names, *rows]),
    "a.jsonl": lambda *table: "\n".join(map(json.dumps, as_objects(*table))),
    "a.json": lambda *table: json.dumps({"n": 1, "found": as_objects(*table)}, indent=1),
}
each_kind = pytest.mark.parametrize("name", WRITERS)


def options_in(message):
    words = shlex.split(message.partition("choose with")[2])
    return words[1::3]


@each_kind
@pytest.mark.parametrize("body", [ABSTRACT, "The marsh is eroding."])
def test_prose_beside_a_title_is_refused_with_the_options_that_settle_it(read, name, body):
    data = WRITERS[name](["Title", "DOI", "Main body"], [[TITLE, DOI, body]])
    [error] = read(name, data)
    assert error.startswith(f"{name}, ")
    assert [read(name, data, text_column=column) for column in options_in(error)] == [
        [body],
        [TITLE],
    ]
    assert read(name, data, text_column="title, main body") == [f"{TITLE}\n\n{body}"]


@each_kind
@pytest.mark.parametrize("id_name", ["id", "PMID"])
def test_an_abstract_beside_a_whole_paper_must_be_chosen(documents, name, id_name):
    row = ["7", TITLE, ABSTRACT, ABSTRACT * 9, "mud; silt"]
    data = WRITERS[name]([id_name, "title", "abstract", "BODY", "keywords"], [row])
    [error] = documents(name, data)
    assert options_in(str(error)) == ["body", "title,abstract"]
    [chosen] = documents(name, data, text_column="title,abstract")
    assert (chosen.text, chosen.phrases) == (PAPER, ("mud", "silt"))


@each_kind
def test_a_field_named_text_is_read_unless_it_is_empty(documents, name):
    data = WRITERS[name](
        ["text", "body"], [["See below.", ABSTRACT], ["", ABSTRACT], [ABSTRACT, FIRST]]
    )
    short, empty, long = documents(name, data)
    assert (short.text, options_in(short.warnings[0])) == ("See below.", ["body", "text"])
    assert isinstance(empty, InputError)
    assert (long.text, long.warnings) == (ABSTRACT, ())
    assert [d.warnings for d in documents(name, data, text_column="text")] == [()] * 3


@each_kind
@pytest.mark.parametrize(
    "cells", [[ABSTRACT, ""], ["", ABSTRACT], [ABSTRACT] * 2, [FIRST, f"The rate{REST}"]]
)
def test_of_two_abstracts_neither_hides_the_other(read, name, cells):
    assert read(name, WRITERS[name](["title", "Abstract", "abstract"], [[TITLE, *cells]])) == [
        PAPER
    ]


@pytest.mark.parametrize(
    "abstract",
    [
        [FIRST, f"The rate{REST}"],
        ABSTRACT.split(),
        {"background": FIRST, "results": [f"The rate{REST}"]},
        {"lang": "en", "value": ABSTRACT},
        [{"label": "AIM", "text": FIRST}, {"label": "RESULTS", "text": f"The rate{REST}"}],
    ],
    ids=["paragraphs", "words", "sections", "language", "labels"],
)
def test_an_abstract_may_be_a_list_or_an_object(read, abstract):
    assert read("a.json", json.dumps([{"title": TITLE, "abstract": abstract}])) == [PAPER]
    assert read("a.json", json.dumps({"title": {"en": TITLE}, "abstract": abstract})) == [PAPER]


def test_prose_deep_within_a_record_counts_and_can_be_named(read):
    record = json.dumps({"title": TITLE, "doi": DOI, "parts": [{"n": "1", "text": ABSTRACT}]})
    assert options_in(read("a.jsonl", record)[0]) == ["parts", "title"]
    assert read("a.jsonl", record, text_column="parts") == [ABSTRACT]


@pytest.mark.parametrize(
    ("name", "entry"),
    [
        ("a.bib", f"@article{{a, title = {{{TITLE}}}, summary = {{{ABSTRACT}}}}}"),
        ("a.ris", f"TY  - JOUR\nTI  - {TITLE}\nAB  - n/a\nN2  - {ABSTRACT}\nER  - \n"),
    ],
)
def test_the_rule_holds_for_exports(read, name, entry):
    [error] = read(name, entry)
    assert error.startswith(f"{name}, line 1: ")
    column, without = options_in(error)
    assert read(name, entry, text_column=column) == [PAPER]
    assert read(name, entry, text_column=without)[0].startswith(TITLE)


CITED = (
    "Example A., The slow retreat of a salt marsh under the waves of nine winters. Annals, 2020."
)
BARE_RECORDS = {
    "scopus.csv": as_csv(
        ["Authors", "Title", "Abstract", "Funding Texts", "References", "Affiliations", "EID"],
        [
            [
                "Example A.",
                TITLE,
                "[No abstract available]",
                FUNDING,
                CITED,
                "Dept. of mud, Tay.",
                "7",
            ]
        ],
    ),
    "wos.txt": f"PT\tTI\tAB\tFX\tCR\tUT\nJ\t{TITLE}\t\t{FUNDING}\t{CITED}\t7\n",
    "zotero.csv": as_csv(["Key", "Title", "Abstract Note", "Notes"], [["7", TITLE, "", FUNDING]]),
    "springer.csv": as_csv(["Item Title", "Publication Title", "Item DOI"], [[TITLE, CITED, DOI]]),
    "crossref.json": json.dumps(
        [{"title": [TITLE], "DOI": DOI, "reference": [{"unstructured": CITED}] * 9}]
    ),
    "scholar.json": json.dumps({"title": TITLE, "abstract": None, "pdf": {"disclaimer": FUNDING}}),
    "a.ris": f"TY  - JOUR\nTI  - {TITLE}\nN1  - Funding text 1: {FUNDING}\nER  - \n",
    "a.nbib": f"PMID- 7\nTI  - {TITLE}\nCOIS- {FUNDING}\n",
    "a.bib": f"@book{{a, title={{{TITLE}}}, annote={{{FUNDING}}}, booktitle={{{CITED}}}}}",
    "jabref.bib": f"@book{{a, title={{{TITLE}}}, file={{:{CITED * 2}.pdf:PDF}}}}",
    "thesis.bib": f"@book{{a, title={{{TITLE}}}, school={{{CITED}}}, series={{{CITED}}}}}",
    "talks.csv": as_csv(["title", "doi", "institution"], [[TITLE, DOI, "Dept. of mud, Tay."]]),
    "event.json": json.dumps({"title": [TITLE], "DOI": DOI, "event": {"theme": "Mud for all."}}),
}


@pytest.mark.parametrize("name", BARE_RECORDS)
def test_an_exports_funding_references_and_notes_are_not_its_text(documents, name):
    [record] = documents(name, BARE_RECORDS[name])
    assert (record.text, record.warnings) == (TITLE, ())


@each_kind
@pytest.mark.parametrize(("column", "remark"), [("notes", FUNDING), ("verdict", "Not in scope.")])
def test_a_paper_without_an_abstract_is_read_beside_a_remark(documents, name, column, remark):
    rows = [[TITLE, "", remark], [TITLE, ABSTRACT, remark]]
    bare, whole = documents(name, WRITERS[name](["title", "abstract", column], rows))
    assert (bare.text, options_in(bare.warnings[0])) == (TITLE, [column, "title"])
    assert (whole.text, whole.warnings) == (PAPER, ())


@pytest.mark.parametrize("seed", range(60))
def test_no_row_and_no_sentence_goes_missing_without_a_message(documents, seed):
    """Each row has its prose in one column, which may be any, among columns of other things."""
    choose, name = random.Random(seed), list(WRITERS)[seed % len(WRITERS)]
    prose_names = ["text", "Text ", "abstract", "ABSTRACT", "body", "content", "notes", "summary"]
    of_prose = choose.sample(prose_names[seed % 2 :: 2], choose.randint(1, 2))
    others = {"Title": TITLE, "doi": DOI, "year": "2021", "data": "a.pdf", "authors": "Example, A."}
    names = of_prose + choose.sample(list(others), choose.randint(1, len(others)))
    choose.shuffle(names)
    words = ABSTRACT.lower().replace(".", "").split()
    sentences = [
        f'Row {n} says, "{" ".join(choose.choices(words, k=choose.randint(3, 60)))}."'
        for n in range(5)
    ]
    records = [others | {choose.choice(of_prose): sentence} for sentence in sentences]
    found = documents(name, WRITERS[name](names, [[r.get(n, "") for n in names] for r in records]))
    if len(found) == 1:  # the file as a whole is refused
        assert "--text-column" in str(found[0])
        return
    for sentence, item in zip(sentences, found, strict=True):
        if isinstance(item, InputError):
            assert "--text-column" in str(item)
        else:
            assert sentence in item.text or "--text-column" in item.warnings[0]


@pytest.mark.parametrize("seed", range(30))
def test_no_record_of_a_json_file_goes_missing_however_it_is_wrapped(read, seed):
    choose, texts = random.Random(seed), []

    def record():
        texts.append(f"Record {len(texts)} tells of the marsh.")
        return {
            choose.choice(["text", "Text"]): texts[-1],
            choose.choice(["data", "items"]): ["a.pdf"],
        }

    def wrapper(depth):
        names = choose.sample(["data", "items", "Results", "rows", "2021"], choose.randint(1, 3))
        return {"status": "ok"} | {
            name: wrapper(depth + 1)
            if depth < 2 and choose.random() < 0.3
            else [record() for _ in range(choose.randint(1, 3))]
            for name in names
        }

    assert read("a.json", json.dumps(wrapper(0), indent=choose.choice([None, 1]))) == texts
