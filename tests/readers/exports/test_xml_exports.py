import gzip

from glocal_jax.readers import limits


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
