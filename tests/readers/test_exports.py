"""Exports of records, archives of posts, and labelled folders."""

import gzip
import json

import pytest

from glocal_jax.errors import Note
from glocal_jax.readers import limits
from glocal_jax.readers.labelled import read_labelled
from glocal_jax.readers.source import Reading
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


def test_a_broken_bibtex_entry_is_named_and_the_rest_is_read(read):
    source = "@book{a,\n title = {Open\n@book{b, title = {R&D at 5% for $20, \\'etude}}\n"
    error, text = read("a.bib", source)
    assert (error.partition(": ")[0], text) == ("a.bib, line 1", "R&D at 5% for $20, étude")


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


def test_an_x_archive_gives_its_own_posts(documents):
    texts = ["salt &amp; sand", "RT @other: not mine", "a &lt;3"]
    posts = [{"tweet": {"id_str": str(n), "full_text": text}} for n, text in enumerate(texts)]
    found = documents("tweets.js", f"window.YTD.tweets.part0 = {json.dumps(posts, indent=2)}")
    assert [(d.id, d.text) for d in found] == [("0", "salt & sand"), ("2", "a <3")]


def test_a_mastodon_archive_gives_its_own_posts(documents):
    content = '<p>salt &amp; <a href="/t">#<span>sand</span></a></p><p>more<br>soon</p>'
    items = [
        {"type": "Announce", "object": "https://example.org/9"},
        {"type": "Create", "object": {"id": "https://example.org/0", "content": content}},
    ]
    [post] = documents("outbox.json", json.dumps({"@context": [], "orderedItems": items}))
    assert (post.id, post.text) == ("https://example.org/0", "salt & #sand\n\nmore\nsoon")


def test_records_with_no_keywords_and_stray_files_get_only_a_note(tmp_path):
    files = {"lan.txt": "en", "a.txt": "A text.", "a.key": "text", "b.txt": EXPORTS["pubmed"]}
    for name, content in files.items():
        (tmp_path / name).write_text(content, encoding="utf-8")
    own, record, *notes = read_labelled(str(tmp_path), Reading())
    assert (own.phrases, record.phrases) == (("text",), KEYWORDS)
    assert [type(note) for note in notes] == [Note, Note]
    assert "lan.txt" in str(notes[0])
    assert str(notes[1]).endswith("no keywords are left out: 1")


def test_an_x_archive_gives_its_long_posts(documents):
    notes = [{"noteTweet": {"noteTweetId": "9", "core": {"text": "salt & sand"}}}]
    [post] = documents("note-tweet.js", f"window.YTD.note_tweet.part0 = {json.dumps(notes)}")
    assert (post.id, post.text) == ("9", "salt & sand")


@pytest.mark.parametrize("name", ["a.ris", "a.txt"])
def test_ris_tags_may_come_before_the_type(documents, name):
    record = "ID  - {}\nAB  - {}\nTY  - JOUR\nKW  - silt\nER  - \n\n"
    found = documents(name, record.format(1, "Mud. " * 99) + record.format(2, "Sand.") + "UR  - x")
    assert fields(found) == [("1", " ".join(["Mud."] * 99), ("silt",)), ("2", "Sand.", ("silt",))]


def pubmed_set(abstract, n=1):
    article = f"<Article><Abstract><AbstractText>{abstract}</AbstractText></Abstract></Article>"
    record = f"<PubmedArticle><MedlineCitation>{article}</MedlineCitation></PubmedArticle>\n"
    return f'<!DOCTYPE PubmedArticleSet SYSTEM "a.dtd"><PubmedArticleSet>{record * n}'


def test_in_pubmed_xml_a_raised_number_joins_no_other(read):
    source = pubmed_set("10<sup>-3</sup>&nbsp;g of Ca<sup>2+</sup> per m<sup>2</sup>")
    assert read("a.xml", source + "</PubmedArticleSet>") == ["10^-3 g of Ca2+ per m2"]


def test_pubmed_xml_streams_past_the_limit_of_a_whole_file_and_up_to_any_damage(read, monkeypatch):
    monkeypatch.setattr(limits, "MAX_TEXT_BYTES", 600_000)
    source = pubmed_set("Mud. " * 1000, n=300)
    *texts, error = read("a.xml.gz", gzip.compress(f"{source}<Pub</".encode()))
    assert texts == [" ".join(["Mud."] * 1000)] * 300
    assert error.startswith("a.xml.gz: the XML is damaged")
