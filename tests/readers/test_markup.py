"""HTML, Markdown, LaTeX, JATS and Word."""

import io
import itertools
import random
import zipfile

import pytest
from docx.oxml import parse_xml

from glocal_jax.readers import limits
from tests.readers.samples import ABSTRACT, PAPER, TITLE, jats, word


def test_html_gives_its_prose(read):
    page = """<!DOCTYPE html><meta charset="iso-8859-2"><title>Łódź</title><style>p {}</style>
    <nav><a>Home</a></nav><p>So<b>lar</b>\n cells &amp; &lt;b&gt;
    <script>x("<p>")</script><li>Wind<br/>farms"""
    expected = ["Łódź\n\nSolar cells & <b>\n\nWind\nfarms\n"]
    assert read("a.html", page.encode("iso-8859-2")) == read("saved.txt", page) == expected


def test_broken_markup_loses_no_text(read):
    page = '<meta charset="shift_jis"><div><nav>Home</div><p>a <![ b]> 太陽</p>'
    assert read("a.html", page.encode("shift_jis")) == ["a 太陽\n"]
    source = "Use `<!--` here.\n```pip install x``` then.\n[^1]: A note.\nIf a<b and c>d, end."
    words = read("a.md", source)[0].split()
    assert {"here.", "install", "then.", "note.", "and", "end."} <= set(words)


def test_a_page_gives_its_title_and_article(read):
    page = f"""<title>{TITLE} | The Daily</title><script>track()</script>
    <div class="cookie-banner">We use cookies. Accept all cookies.</div>
    <div class="menu"><a href="/">Home</a><a href="/n">News</a></div>
    <article><h1>{TITLE}</h1><p>{ABSTRACT}<sup><a href="#n">[1]</a></sup></p><h2>Method</h2>
    <p>We set <em>stakes</em> in each m<sup>2</sup> of the marsh<sup>3</sup> by hand.</p></article>
    <aside><h2>Most read</h2><a href="/1">Ten kitchens</a></aside>"""
    method = "Method\n\nWe set stakes in each m2 of the marsh by hand."
    assert read("a.html", page) == [f"{PAPER}\n\n{method}\n"]


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        ("<a href=a>Home</a><a href=b>News</a><p>Back at noon.", "Home News\n\nBack at noon."),
        ('<svg viewBox="0 0 1 1"><title>Logo</title><path d="M0 0"/><p>Shown', "Shown"),
        ("<math><mi>x<div>Shown</div><svg/>too<svg><text>y</text></svg>", "Shown\n\ntoo"),
        ("<body>One</body></html><p>Two<p hidden>Three", "One\n\nTwo"),
        ("<font>word " * 3000, " ".join(["word"] * 3000)),
        ("if a<b then " * 20_000, " ".join(["if a<b then"] * 20_000)),
        ("", ""),
    ],
    ids=["note", "open svg", "open math", "after the end", "deep", "comparisons", "empty"],
)
def test_a_page_with_no_article_gives_its_text(read, page, expected):
    assert read("a.html", page) == [expected + "\n"]


@pytest.mark.parametrize("tag", ["nav", "aside", "footer"])
def test_furniture_that_is_left_open_does_not_take_the_article_with_it(read, tag):
    assert ABSTRACT in read("a.html", f"<{tag}><a href=/>Home</a><p>{ABSTRACT}")[0]


def test_markdown_keeps_its_offsets(read):
    source = "# Title\r\nA **solar** [cell](http://a.example) in snake_case.\n```\ncode\n```\n_End_"
    [text] = read("a.md", source)
    assert text.split() == ["Title", "A", "solar", "cell", "in", "snake_case.", "End"]
    assert all(a in (b, " ") for a, b in zip(text, source, strict=True))


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("1. Run:\n\n    ```sh\n    make\n    ```\n\n````\n```\n````\n\nProse", "1. Run: Prose"),
        ("> Quote\n> ~~~\n> code\n\nProse\n\n    code", "> Quote Prose"),
        ("[a](http://x/(s) 'b') s ![alt](s.png) [c][r]\n\n[r]: s\n  'title'", "a s alt c"),
        ("Title\n=====\n## Part ##\n- solar\n- cell", "Title Part - solar - cell"),
        (
            "<div>Kept<!-- no --><script>no</script></div>\n\na <i>b</i> 2 * 3 \\*",
            "Kept a b 2 * 3 *",
        ),
    ],
)
def test_markdown_is_read_as_commonmark(read, source, words):
    assert read("a.md", source)[0].split() == words.split()


@pytest.mark.parametrize("seed", range(30))
def test_any_markdown_is_only_blanked(read, seed):
    pieces = [*"*_`[]()<>#-! \t\n\n", "\r\n", "\r", "```", "word", "word ", "](x)", "<b>", "1. "]
    source = "x" + "".join(random.Random(seed).choices(pieces, k=200))
    [text] = read("a.md", source)
    assert all(a in (b, " ") for a, b in zip(text, source, strict=True))


def test_latex_gives_prose_without_commands_comments_or_citations(read):
    source = r"""\documentclass{article}\usepackage[utf8]{inputenc}
    \newcommand{\method}{\textsc{Marsh}Net\xspace}\def\site{Tay}\newcommand{\half}[1]{\frac{#1}2}
    \title{Marsh erosion\thanks{Paid for}}\author{A. Example}
    \begin{document}\maketitle
    \begin{abstract}It is \emph{very} na\"ive~\citep[p.~3]{key}. % remember
    \end{abstract}\section*{Method}\label{s}
    \method runs $k$-means on 5\% of CO$_2$ at the \site{} (\ref{s}), \href{http://a/%20}{here}.
    \begin{equation} x = 1 \end{equation}\iffalse Hidden \fi
    \begin{lstlisting} if (a) { $ \end{lstlisting}
    \begin{figure}[ht]\includegraphics[width=1cm]{a.png}\caption{A stake}\end{figure}
    \begin{thebibliography}{9}\bibitem{key} Stake Quarterly\end{thebibliography}
    \end{document} Notes"""
    method = "MarshNet runs k-means on 5% of CO2 at the Tay, here."
    expected = ["Marsh erosion", "It is very naïve.", "Method", method, "A stake\n"]
    assert read("a.tex", source) == ["\n\n".join(expected)]


def test_latex_includes_each_file_of_its_own_folder_once(read, tmp_path):
    (tmp_path / "paper" / "parts").mkdir(parents=True)
    (tmp_path / "paper" / "parts" / "one.tex").write_text(r"Inner \input{parts/one}\input{a}")
    (tmp_path / "secret.tex").write_text("Secret")
    (tmp_path / "paper" / "link.tex").symlink_to(tmp_path / "secret.tex")
    names = ["parts/one", "../secret", tmp_path / "secret", "link", "missing"]
    assert read("paper/a.tex", "".join(rf"\input{{{name}}}" for name in names)) == ["Inner\n"]


def test_latex_definitions_cannot_multiply_and_deep_nesting_is_named(read):
    names = "abcdefghijklmnopqrst"
    doubling = "".join(rf"\def\x{b}{{\x{a}\x{a}\x{a}}}" for a, b in itertools.pairwise(names))
    assert len(read("a.tex", rf"\def\xa{{word}}{doubling}\xt End")[0]) < 300
    assert read("a.tex", "{" * 5000) == ["a.tex: the LaTeX is nested too deeply"]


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
    def zipped(name, content):
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(name, content)
        return buffer.getvalue()

    monkeypatch.setattr(limits, "MAX_TEXT_BYTES", 10**6)
    large = zipped("word/document.xml", " " * (10**6 + 1))
    assert read("a.docx", large) == ["a.docx: over the limit of 1 MB unpacked"]
    assert "damaged" in read("a.docx", large[:-30])[0]
    assert "no Word document" in read("a.docx", zipped("xl/workbook.xml", ""))[0]
    assert "password" in read("a.docx", b"\xd0\xcf\x11\xe0")[0]
