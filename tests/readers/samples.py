"""Small files of each format, all with the same two records or the same paper."""

import io
import json
import tarfile
import textwrap
import zipfile

import docx
import openpyxl
from reportlab.pdfgen.canvas import Canvas

TITLE = "Marsh erosion follows wave energy"
ABSTRACT = (
    "We measured marsh erosion at nine tidal creeks over four winters. The rate of marsh erosion "
    "rose with wave energy in every year, as Müller had foreseen. A simple model of wave energy "
    "explains most of the marsh erosion that we saw, and the rest follows from the soil. Where "
    "wave energy was low, marsh erosion stopped within one season."
)
PAPER = f"{TITLE}\n\n{ABSTRACT}"
IN_TEX = ABSTRACT.replace("ü", r"{\"u}")
KEYWORDS = ("marsh erosion", "wave energy")
DOI = "10.1000/marsh"
BARE = "Dune retreat"  # the second record has this title and nothing else


def wrapped(text, indent):
    return f"\n{indent}".join(textwrap.wrap(text, 60))


def pdf(draw, pages=1, **options):
    buffer = io.BytesIO()
    canvas = Canvas(buffer, **options)
    for page in range(pages):
        canvas.setFont("Helvetica", 10)
        draw(canvas, page)
        canvas.showPage()
    canvas.save()
    return buffer.getvalue()


def draw_lines(canvas, lines, x=90, y=700, pitch=12):
    for number, line in enumerate(lines):
        canvas.drawString(x, y - pitch * number, line)


def word(build):
    document, buffer = docx.Document(), io.BytesIO()
    build(document)
    document.save(buffer)
    return buffer.getvalue()


def zipped(parts):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def tar(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content.encode())
            archive.addfile(member, io.BytesIO(content.encode()))
    return buffer.getvalue()


def workbook(**sheets):
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name == "hidden" else "visible"
        for row in rows:
            sheet.append(row)
    book.save(buffer)
    return buffer.getvalue()


def latex(body, preamble=""):
    return (
        f"\\documentclass{{article}}\n{preamble}\n\\begin{{document}}\n{body}\n\\end{{document}}\n"
    )


def tei(body=""):
    return f"""<?xml version="1.0"?><TEI xmlns="http://www.tei-c.org/ns/1.0"><teiHeader><fileDesc>
    <titleStmt><title>{TITLE}</title></titleStmt><publicationStmt><date when="2021-05-04"/>
    </publicationStmt><sourceDesc><biblStruct><idno type="DOI">{DOI}</idno></biblStruct>
    </sourceDesc></fileDesc><profileDesc><abstract><div><p>{ABSTRACT}</p></div></abstract>
    </profileDesc></teiHeader><text><body>{body}</body><back><listBibl><biblStruct>
    <title>Stake Quarterly</title></biblStruct></listBibl></back></text></TEI>"""


def jats(title=TITLE, body="", id_="7"):
    abstract = f"<abstract><p>{ABSTRACT}</p></abstract>" * (title == TITLE)
    return f"""<article><front><journal-meta><journal-title>Annals</journal-title></journal-meta>
    <article-meta><article-id>{id_}</article-id><title-group><article-title>{title}</article-title>
    </title-group><article-id pub-id-type="doi">{DOI}</article-id>
    <pub-date><month>5</month><year>2021</year></pub-date>{abstract}</article-meta>
    </front><body>{body}</body><back><ref-list><ref>Stake Quarterly</ref></ref-list></back>
    </article>"""


# Each gives PAPER with KEYWORDS under the id "7", from 2021 and with DOI, and then BARE under "8".
EXPORTS = {
    "ris": f"""Provider: Example Library
Content: text/plain; charset="utf-8"

1.
TY  - JOUR
ID  - 7
T1  - {TITLE}
Y1  - 2021/05/04/
DO  - {DOI}
XZ  - a vendor's own tag
N2  - {wrapped(ABSTRACT, "")}
KW  - *marsh erosion
wave energy
ER  -
Link to the full text: none

2.
TY  - JOUR
TI  - {BARE}
AB  - [No abstract available]
DO  - 8
""",
    "pubmed": f"""
PMID- 7
TI  - {TITLE}
AB  - {wrapped(ABSTRACT, " " * 6)}
DP  - 2021 May
AID - S12 [pii]
AID - {DOI} [doi]
MH  - Wetlands
OT  - marsh
      erosion
OT  - wave energy

PMID- 8
BTI - {BARE}
""",
    "pubmed-xml": f"""<?xml version="1.0"?>
<!DOCTYPE PubmedArticleSet PUBLIC "-//NLM//DTD PubMedArticle//EN" "pubmed.dtd">
<PubmedArticleSet><PubmedArticle><MedlineCitation><PMID>7</PMID><Article>
<Journal><JournalIssue><PubDate><MedlineDate>2021 May-Jun</MedlineDate></PubDate></JournalIssue>
</Journal><ELocationID EIdType="doi">{DOI}</ELocationID>
<ArticleTitle><i>Marsh</i>{TITLE[5:]}</ArticleTitle><Abstract><AbstractText>{ABSTRACT}</AbstractText>
</Abstract></Article><CommentsCorrections><PMID>1</PMID></CommentsCorrections><KeywordList>
<Keyword>marsh erosion</Keyword><Keyword>wave energy</Keyword></KeywordList></MedlineCitation>
</PubmedArticle><PubmedBookArticle><BookDocument><PMID>8</PMID><Book><BookTitle>{BARE}</BookTitle>
</Book></BookDocument></PubmedBookArticle></PubmedArticleSet>""",
    "wos": f"""FN Clarivate Analytics Web of Science
VR 1.0
PT J
TI {TITLE}
DE marsh erosion; wave
   energy
ID SEDIMENT
PY 2021
DI {DOI}
DA 2024-01-01
AB {wrapped(ABSTRACT, "   ")}
UT 7
ER

PT J
TI {BARE}
UT 8
ER

EF""",
    "endnote": f"""%0 Journal Article
%T {TITLE}
%X {ABSTRACT}
%K marsh erosion
wave energy
%M 7
%D 2021
%R {DOI}

%0 Book
%T {BARE}
%M 8
""",
    "endnote-xml": f"""<?xml version="1.0"?><xml><records><record><rec-number>7</rec-number>
<titles><title><style face="italic">Marsh</style><style>{TITLE[5:]}</style></title></titles>
<keywords><keyword>marsh erosion</keyword><keyword><style>wave energy</style></keyword></keywords>
<dates><year><style>2021</style></year></dates><accession-num>7</accession-num>
<electronic-resource-num>{DOI}</electronic-resource-num><abstract>{ABSTRACT}</abstract></record>
<record><rec-number>8</rec-number><titles><title>{BARE}</title></titles></record></records></xml>""",
    "refworks": f"""RT Journal Article
ID 7
YR 2021
DO {DOI}
T1 {TITLE}
AB {ABSTRACT}
K1 marsh erosion
K1 wave energy

RT Book, Whole
ID 8
T1 {BARE}
""",
    "bibtex": f"""Scopus
EXPORT DATE: 1 May 2024

@ARTICLE{{7,
    Title = {{{{Marsh}}{TITLE[5:]}}},
    abstract = {{{wrapped(IN_TEX, "  ")}}},
    author_keywords = {{marsh erosion, wave energy}},
    keywords = {{Wetlands}}, year = 2021, doi = {{{DOI}}},
    funding_text 1 = {{none}}, note = {{one}}, note = {{two}}
}}
@string{{bare = "{BARE}"}}
@book{{8, title = bare}}
""",
    "csv": f"""Authors,Title,Year,DOI,Abstract,Author Keywords,Index Keywords,EID
"Example, A.",{TITLE},2021,{DOI},"{ABSTRACT}",marsh erosion; wave energy,Wetlands,7
,{BARE},,,[No abstract available],,,8
""",
}
WOS_TABLE = f"""PT\tAU\tTI\tDE\tID\tAB\tUT
J\tExample, A\t{TITLE}\tmarsh erosion; wave energy\tSEDIMENT\t{ABSTRACT}\t7\t
J\t\t{BARE}\t\tSAND\t\t8\t
"""

# The rest of the formats, each with a file name. The first document of each holds PAPER's words.
OTHERS = {
    "text": ("a.txt", PAPER),
    "markdown": ("a.md", f"# {PAPER}"),
    "pdf": ("a", pdf(lambda canvas, _: draw_lines(canvas, textwrap.wrap(PAPER)))),
    "html": ("a", f"<!doctype html><title>{TITLE}</title><p>{ABSTRACT}"),
    "docx": ("a", word(lambda d: (d.add_heading(TITLE), d.add_paragraph(ABSTRACT)))),
    "latex": ("a", rf"\documentclass{{book}}\title{{{TITLE}}}\begin{{document}}{ABSTRACT}"),
    "excel": ("a", workbook(one=[["Title", "Abstract"], [TITLE, ABSTRACT]])),
    "arxiv": ("a", tar({"a.tex": latex(r"\input{b}", rf"\title{{{TITLE}}}"), "b.tex": IN_TEX})),
    "jats": ("a", jats()),
    "tei": ("a", tei()),
    "pmc": ("a", f"<pmc-articleset>{jats()}{jats(BARE)}</pmc-articleset>"),
    "x": ("a", f"window.YTD.tweets.part0 = {json.dumps([{'tweet': {'full_text': PAPER}}])}"),
    "mastodon": (
        "a",
        json.dumps({"orderedItems": [{"type": "Create", "object": {"content": PAPER}}]}),
    ),
    "jsonl": ("a.jsonl", json.dumps({"text": PAPER}, ensure_ascii=False)),
}
SAMPLES = OTHERS | {kind: ("a.txt", text) for kind, text in EXPORTS.items()}
