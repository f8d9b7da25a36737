import json

import pytest

from glocal_jax.readers.fields import field_of
from tests.readers.samples import ABSTRACT, DOI, EXPORTS, SAMPLES, TITLE, latex, pdf, word

CSL = {"title": TITLE, "DOI": DOI, "issued": {"date-parts": [[2021, 5]]}}


DATED = {kind: SAMPLES[kind] for kind in (*EXPORTS, "jats", "pmc", "tei")} | {
    "json": ("a.json", json.dumps([CSL])),
    "markdown": ("a.md", f"---\ntitle: {TITLE}\ndate: 2021-05-04\ndoi: {DOI}\n---\nProse"),
    "latex": ("a.tex", latex("Prose", rf"\title[Short]{{{TITLE}}}\date{{May 2021}}\doi{{{DOI}}}")),
    "html": (
        "a.html",
        f'<title>{TITLE}</title><meta name="citation_doi" content="{DOI}">'
        '<meta name="citation_date" content="2021/05/04"><p>Prose',
    ),
}


@pytest.mark.parametrize("kind", DATED)
def test_a_title_year_and_doi_have_one_name_in_every_format(documents, kind):
    first, *_ = documents(*DATED[kind])
    found = [field_of(first, name) for name in ("title", "Year", "DOI", "source_file")]
    assert found == [TITLE, "2021", DOI, DATED[kind][0]]


def draw_title(canvas, _):
    canvas.drawString(90, 600, ABSTRACT[:50])
    canvas.drawString(90, 100, f"https://doi.org/{DOI}.")
    canvas.setFontSize(16)
    canvas.drawString(90, 700, TITLE)


@pytest.mark.parametrize(
    "file",
    [
        *(SAMPLES[kind] for kind in ("markdown", "docx", "arxiv", "excel")),
        ("a.pdf", pdf(draw_title)),
        ("a.docx", word(lambda d: (d.add_heading("Draft"), d.add_heading(TITLE, 0)))),
    ],
    ids=["markdown", "heading", "arxiv", "excel", "pdf", "title style"],
)
def test_a_paper_has_its_title(documents, file):
    assert field_of(documents(*file)[0], "title") == TITLE


def test_a_year_that_pandas_wrote_as_a_float_is_a_year(documents):
    assert field_of(documents("a.csv", "text,year\nMud,2021.0\n")[0], "year") == "2021"


def test_any_column_is_a_field_and_wins_over_a_shared_name(documents):
    [row] = documents("a.csv", "text,Cited by,Source,Year\nMud,3,Annals,in press\n")
    names = ("cited_by", "source", "file", "year", "doi", "other")
    assert [field_of(row, name) for name in names] == [
        "3",
        "Annals",
        "a.csv",
        "in press",
        None,
        None,
    ]
    assert field_of(documents("a.pdf", pdf(draw_title))[0], "doi") == DOI
