import unicodedata

import pytest
from docx.oxml import parse_xml
from reportlab.pdfbase import rl_codecs

from glocal_jax.readers import limits
from glocal_jax.readers.symbol_font import in_font
from tests.readers.samples import TITLE, word, zipped


def document(body, **parts):
    links = "".join(f'<Relationship Id="{name}" Target="/word/a.{name}"/>' for name in parts)
    return zipped(
        {
            "word/document.xml": f'<document xmlns="urn:w"><body>{body}</body></document>',
            "word/_rels/document.xml.rels": f"<Relationships>{links}</Relationships>",
        }
        | {f"word/a.{name}": content for name, content in parts.items()}
    )


def test_word_gives_headings_paragraphs_and_tables_with_changes_accepted(read):
    def build(document):
        document.add_heading(TITLE)
        paragraph = document.add_paragraph("Marsh erosion")
        paragraph.add_run("12").font.superscript = True
        paragraph.add_run("unseen").font.hidden = True
        namespace = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
        for change, text in (("del", "<w:delText> fell</w:delText>"), ("ins", "<w:t> rose</w:t>")):
            xml = f"<w:{change} {namespace}><w:r>{text}</w:r></w:{change}>"
            paragraph._p.append(parse_xml(xml))
        for cell, text in zip(document.add_table(1, 2).rows[0].cells, ("Tay", "Dee"), strict=True):
            cell.text = text

    assert read("a.docx", word(build)) == [f"{TITLE}\n\nMarsh erosion rose\n\nTay\n\nDee\n"]


def test_a_word_file_that_cannot_be_read_says_why(read, monkeypatch):
    monkeypatch.setattr(limits, "MAX_TEXT_BYTES", 10**6)
    large = zipped({"word/document.xml": " " * (10**6 + 1)})
    assert read("a.docx", large) == ["a.docx: over the limit of 1 MB unpacked"]
    assert "damaged" in read("a.docx", large[:-30])[0]
    assert "no Word document" in read("a.docx", zipped({"ppt/presentation.xml": ""}))[0]
    assert "password" in read("a.docx", b"\xd0\xcf\x11\xe0")[0]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ('<p><r><t>IL-1</t><sym font="Symbol" char="F062"/></r></p>', "IL-1β"),
        ('<p><r><rPr><rFonts ascii="Symbol"/></rPr><t>m</t></r><r><t>g</t></r></p>', "μg"),
        (
            '<p><r><t>a</t><sym font="Wingdings" char="F061"/><t>b</t><ptab/><t>c</t></r></p>',
            "a b c",
        ),
        ('<p><r><rPr><vanish val="off"/></rPr><t>Seen</t></r></p>', "Seen"),
        (
            "<p><pPr><rPr><del/></rPr></pPr><r><t>mud</t></r></p><p><r><t>flat</t></r></p>",
            "mudflat",
        ),
        ("<sdt><sdtPr><showingPlcHdr/></sdtPr><p><r><t>Click here</t></r></p></sdt>", ""),
        ('<p><r><t>10</t></r><r><rPr><vertAlign val="superscript"/></rPr><t>6</t></r></p>', "10^6"),
    ],
)
def test_word_gives_what_it_shows(read, body, expected):
    assert read("a.docx", document(body)) == [expected + "\n"]


def test_the_symbol_font_is_that_of_reportlab():
    rl_codecs.RL_Codecs.register()
    for code in [*range(0x20, 0x7F), *range(0xA0, 0xE1)]:
        expected = unicodedata.normalize("NFKC", bytes([code]).decode("symbol").replace("∆", "Δ"))
        if expected.isprintable():
            assert unicodedata.normalize("NFKC", in_font(chr(0xF000 + code), "Symbol")) == expected


def test_embedded_files_are_read_or_named(documents):
    parts = {
        "html": "<p>One &amp; <b>two</b>",
        "docx": document("<p><r><t>Three</t></r></p>"),
        "mht": "MIME-Version: 1.0\nContent-Type: text/html\n\n<p>Four",
        "rtf": r"{\rtf1 Five}",
    }
    [found] = documents(
        "a.docx", document("".join(f'<altChunk id="{n}"/>' for n in parts), **parts)
    )
    assert found.text == "One & two\n\nThree\n\nFour\n"
    assert "word/a.rtf" in found.warnings[0]


def test_millions_of_empty_paragraphs_are_refused_before_they_are_parsed(read, monkeypatch):
    monkeypatch.delattr("lxml.etree.fromstring")
    [error] = read("a.docx", document("<p/>" * limits.MAX_ELEMENTS))
    assert error.startswith("a.docx: over the limit of 2,000,000 XML elements")
