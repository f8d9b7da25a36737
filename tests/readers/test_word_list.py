import pytest

from glocal_jax import InputError
from glocal_jax.readers.word_list import read_word_list


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    ("name", "saved"),
    [
        ("a.txt", "tidal flat\rcafé, outdoor\r#mud"),
        ("a.txt", "# Our terms\r\n\r\n  tidal  flat \r\n- café, outdoor\r\n#mud\r\n"),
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


@pytest.mark.parametrize(
    ("words", "encoding"), [(("crème brûlée", "résumé"), "cp1252"), (("это", "они"), "cp1251")]
)
def test_a_short_word_list_needs_no_encoding_named(tmp_path, words, encoding):
    (tmp_path / "a.txt").write_text("\n".join(words), encoding)
    assert read_word_list(str(tmp_path / "a.txt")) == words


@pytest.mark.parametrize("terms", [("1,2-dioxin", "2,4-D"), ("1984 election",), ("IL6", "CD4")])
def test_a_term_may_start_with_a_number(tmp_path, terms):
    (tmp_path / "a.txt").write_text("".join(f"{term}\tnote\n" for term in terms))
    assert read_word_list(str(tmp_path / "a.txt")) == terms


def test_a_label_may_start_like_turtle(tmp_path):
    (tmp_path / "a.tsv").write_text("<http://example.org/1>\ta priori\n")
    assert read_word_list(str(tmp_path / "a.tsv")) == ("a priori",)


def test_a_quote_in_a_list_swallows_no_line(tmp_path):
    (tmp_path / "a.txt").write_text('"open\nmud\n12"\n')
    assert read_word_list(str(tmp_path / "a.txt")) == ('"open', "mud", '12"')


SKOS = "http://www.w3.org/2004/02/skos/core#"
ONE, TWO = "http://example.org/1", "http://example.org/2"
VOCABULARIES = {
    "annif.tsv": f"<{ONE}>\tsalt marsh\t58.1\n<{TWO}>\tflats, tidal\n",
    "spaced.txt": f"# Terms\n<{ONE}> salt marsh\n<{TWO}> flats, tidal\n",
    "bare.csv": f'{ONE},salt marsh\n"{TWO}","flats, tidal"\n',
    "annif.csv": f'uri,notation,label_en,label_fi\n{ONE},5;1,salt marsh,\n{TWO},,,"flats, tidal"\n',
    "ids.csv": "ID;Preferred Label\nD1;salt marsh\nD2;flats, tidal\n",
    "numbered.tsv": "D0001\tsalt marsh\n2\tflats, tidal\n",
    "labels-first.tsv": f"label\turi\nsalt marsh\t{ONE}\nflats, tidal\t{TWO}\n",
    "a.ttl": f"""# A thesaurus
        @prefix s: <{SKOS}> .
        <{ONE}> a s:Concept ; s:prefLabel "salt marsh"@en ; s:altLabel 'flats, tidal' ;
            s:definition "Not a term." ; s:note "May"^^<http://www.w3.org/2001/XMLSchema#date> .
        <{TWO}> a s:ConceptScheme ; s:prefLabel "Coasts" .""",
    "a.nt": f'<{ONE}> <{SKOS}prefLabel> "salt marsh" .\n'
    f'<{TWO}> <{SKOS}altLabel> "flats, tidal" .\n',
    "a.rdf": f"""<?xml version="1.0" encoding="UTF-8"?>
        <rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns="{SKOS}">
        <Concept rdf:about="{ONE}"><prefLabel xml:lang="en">salt marsh</prefLabel>
        <altLabel>flats, tidal</altLabel></Concept></rdf:RDF>""",
}


@pytest.mark.parametrize("name", VOCABULARIES)
def test_the_labels_of_a_vocabulary_are_its_terms(tmp_path, name, caplog):
    (tmp_path / name).write_text(VOCABULARIES[name])
    assert read_word_list(str(tmp_path / name)) == ("salt marsh", "flats, tidal")
    assert not caplog.records


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        (VOCABULARIES["a.ttl"][:-9], "cannot be read as SKOS"),
        (VOCABULARIES["a.rdf"][:-9], "cannot be read as SKOS"),
        (f'<{ONE}> <{SKOS}note> "A note." .', "no skos:prefLabel"),
        ('{"@context": {}, "prefLabel": "mud"}', "in JSON"),
        (f"{ONE}\n{TWO}\n", "no labels"),
    ],
)
def test_a_vocabulary_whose_labels_cannot_be_read_is_refused(tmp_path, saved, cause):
    (tmp_path / "terms").write_text(saved)
    with pytest.raises(InputError, match=f"terms: .*{cause}.*; "):
        read_word_list(str(tmp_path / "terms"))
