import hashlib
import io
import re
import shutil
import tarfile

import pytest

from experiments.corpora.keyphrases import (
    CORPORA,
    Splits,
    drop_duplicates,
    load_corpora,
    read_corpus,
)
from experiments.corpora.leaks import strip_keyword_list
from experiments.corpora.planetoid import load_planetoid
from glocal_jax import InputError
from glocal_jax.readers.documents import Document


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def tar_of(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as tar:
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            tar.addfile(member, io.BytesIO(data))
    return buffer.getvalue()


def test_semeval_is_read_from_nested_archives(tmp_path):
    def part(split, id_):
        gold = f"{id_} : c++,qualiti of servic+servic qualiti\n".encode()
        files = {f"{split}.{kind}.stem.final": gold for kind in ("author", "reader", "combined")}
        return tar_of(files | {f"{split}/{id_}.txt.final": b"Text"})

    path = tmp_path / "SemEval2010.tar.gz"
    path.write_bytes(
        tar_of({f"S/{s}.tar.gz": part(s, i) for s, i in [("train", "C-1"), ("test", "C-2")]})
    )
    [train], _, [test] = read_corpus("semeval", path)
    assert (train.id, test.id) == ("C-1", "C-2")
    assert test.gold == (("c++",), ("qualiti of servic", "servic qualiti"))
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(InputError, match=r"SemEval2010\.tar\.gz: cannot be read"):
        read_corpus("semeval", path)


@pytest.mark.parametrize(("packed", "end"), [(False, "\n"), (True, "\r\n"), (False, "\r")])
def test_schutz_keeps_only_the_authors_gold_and_loses_the_printed_answer(tmp_path, packed, end):
    text = (
        "Title\n\nKeywords\nTungsten\n\nSteady states\n\nIntroduction\nWe\nstudy\ntungsten\nhere."
    )
    keys = end.join(["\tSteady states", "Tungsten", "\tvalues", "enzyme"])
    files = {"docsutf8/a.txt": text, "keys/a.key": keys}
    path = write(tmp_path / "Schutz2008", files)
    path = shutil.make_archive(path, "zip", path) if packed else path
    [document] = read_corpus("schutz", path).test
    assert document.gold == (("steadi state",), ("tungsten",))
    assert document.text.split() == ["Title", "Introduction", "We", "study", "tungsten", "here."]


def test_a_missing_text_is_named(tmp_path):
    with pytest.raises(InputError, match=rf"{tmp_path}: 7\.txt is missing"):
        read_corpus("krapivin", write(tmp_path, {"keys/7.key": "sorting"}))


@pytest.mark.parametrize(
    ("corpus", "files", "source"),
    [
        ("krapivin", {"7.txt": "Text", "7.key": "\n"}, "7.key"),
        ("schutz", {"7.txt": "Text", "7.key": ""}, "7.key"),
        ("inspec", {"Test/7.abstr": "Text", "Test/7.uncontr": " ;\n"}, "7.uncontr"),
        ("duc", {"7": "Text", "test.reader.json": '{"7": []}'}, "test.reader.json: 7"),
        (
            "semeval",
            {f"train.{kind}.stem.final": "" for kind in ("author", "reader", "combined")},
            "train.author.stem.final",
        ),
    ],
)
def test_an_empty_key_file_is_named(tmp_path, corpus, files, source):
    with pytest.raises(InputError, match=f"{source} holds no keyphrases"):
        read_corpus(corpus, write(tmp_path, files))


def test_a_run_in_keyword_list_goes_and_prose_stays():
    text = "Key words and phrases. tree-width, adventi-\ntious quadrangles.\nWe thank the agency.\n"
    prose = "keywords are matched by the engine\nKeywords pane gives cues to the reader"
    stripped = strip_keyword_list(text + prose, ["tree-width", "adventitious quadrangles"])
    assert stripped == "We thank the agency.\n" + prose


def test_a_training_document_that_repeats_another_corpus_s_test_is_dropped():
    words = [f"w{i}" for i in range(3000)]
    paper, other = (
        Document("paper", " ".join(words[:2000])),
        Document("other", " ".join(words[2000:])),
    )
    abstract = Document("abstract", " ".join(words[:150]).upper())
    kept = drop_duplicates({"a": Splits([paper, other], [], []), "b": Splits([], [], [abstract])})
    assert kept == {"a": Splits([other], [], []), "b": Splits([], [], [abstract])}


@pytest.mark.slow
def test_the_real_corpora(data):
    corpora = load_corpora(CORPORA, data)
    sizes = {name: [len(split) for split in splits] for name, splits in corpora.items()}
    assert sizes == {
        "semeval": [116, 28, 100],
        "krapivin": [1468, 368, 460],
        "schutz": [775, 196, 246],
        "inspec": [998, 498, 500],
        "duc": [163, 39, 100],
    }
    assert sum(len(d.gold) for d in corpora["semeval"].test) == 1466
    assert (
        sum(len(d.gold) for split in read_corpus("schutz", data / "schutz2008") for d in split)
        == 6450
    )
    assert {"629492", "1013843"}.isdisjoint(d.id for d in corpora["krapivin"].train)
    ids = [d.id for split in reversed(corpora["schutz"]) for d in split]
    assert ids == sorted(ids, key=lambda id_: hashlib.sha256(id_.encode()).hexdigest())
    assert not any(re.search(r"(?m)^Keywords\s*$", d.text) for d in corpora["schutz"].test)


@pytest.mark.parametrize(
    ("name", "shape", "edges", "train"),
    [("cora", (2708, 1433), 5278, 140), ("citeseer", (3327, 3703), 4552, 120)],
)
def test_the_real_citation_graphs(data, name, shape, edges, train):
    graph = load_planetoid(name, data)
    assert (graph.nodes["features"].shape, len(graph.senders)) == (shape, 2 * edges)
    assert [graph.nodes[s].sum() for s in ("train", "validation", "test")] == [train, 500, 1000]


def test_a_changed_pickle_is_never_loaded(tmp_path, monkeypatch):
    monkeypatch.setattr("pickle.loads", lambda *_, **__: pytest.fail("it was unpickled"))
    write(tmp_path, {"planetoid/ind.cora.allx": "changed"})
    with pytest.raises(InputError, match=r"ind\.cora\.allx .* wrong checksum"):
        load_planetoid("cora", tmp_path)
