from tests.readers.samples import PAPER, jats, tei


def test_jats_gives_title_abstract_and_body(read):
    body = """<sec><label>1</label><title>Method</title><p>Set by <italic>hand</italic>
    [<xref ref-type="bibr">1</xref>, <xref ref-type="bibr">2</xref>] per m<sup>2</sup> of
    CO<sub>2</sub><sup><xref ref-type="bibr">7</xref></sup> (<xref ref-type="fig">Fig. 1</xref>).
    </p></sec>"""
    expected = f"{PAPER}\n\nMethod\n\nSet by hand per m2 of CO2 (Fig. 1).\n"
    assert read("a.nxml", jats(body=body)) == [expected]
    assert "not one JATS article" in read("a.xml", "<records><record/></records>")[0]
    assert "the XML is damaged" in read("a.nxml", jats()[:-30])[0]


def test_xml_entities_are_not_expanded(read, tmp_path):
    (tmp_path / "secret").write_text("Secret")
    entities = f'<!ENTITY a "Inner"><!ENTITY b SYSTEM "{(tmp_path / "secret").as_uri()}">'
    source = f'<!DOCTYPE article SYSTEM "a.dtd" [{entities}]>{jats("&a;&b;&alpha;-helix")}'
    assert read("a.nxml", source) == ["α-helix\n"]


def test_jats_gives_captions_that_are_kept_apart_from_the_body(read):
    figure = "<fig><label>Figure 1</label><caption><p>10<sup>6</sup> stakes</p></caption></fig>"
    source = jats().replace("</article>", f"<floats-group>{figure}</floats-group></article>")
    assert read("a.nxml", source) == [f"{PAPER}\n\n10^6 stakes\n"]


def test_tei_gives_the_paper_without_its_references(read):
    body = """<div><head n="1">Method</head><p><s>By hand <ref type="bibr">[1,</ref>
    <ref type="bibr">2]</ref>.</s><s>See <ref type="figure">1</ref>.</s></p>
    <formula>x = 1</formula></div><note place="foot">Paid for.</note>
    <figure><label>1</label><figDesc>A stake</figDesc><table><row>7</row></table></figure>"""
    assert read("a.tei.xml", tei(body)) == [f"{PAPER}\n\nMethod\n\nBy hand. See 1.\n\nA stake\n"]
