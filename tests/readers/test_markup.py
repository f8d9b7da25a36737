"""HTML, Markdown, JATS and TEI."""

import random

import pytest

from tests.readers.samples import ABSTRACT, PAPER, TITLE, jats, tei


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


@pytest.mark.parametrize(
    "cell",
    [
        "<ul><li>oak stakes<li>steel <b>pins</b></ul>",
        "<dl><dt>oak stakes<dd>steel pins</dl>",
        "<ol><li>oak stakes<ul><li><p>steel pins</ul></ol>",
        "<table><tr><td><ul><li>oak stakes<li>steel pins</ul></table>",
    ],
)
def test_a_list_within_a_table_is_kept(read, cell):
    page = f"<article><p>{ABSTRACT}<p>All 10<sup>3</sup> went.<table><tr><td>Kit<td>{cell}</table>"
    assert read("a.html", page) == [
        f"{ABSTRACT}\n\nAll 10^3 went.\n\nKit\n\noak stakes\n\nsteel pins\n"
    ]


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("---\ntitle: 'Mud: flats'\ntags:\n- silt\nlayout: post\n---\nProse", "Mud: flats Prose"),
        (
            "---\r\ntitle: >\r\n  Mud\r\n  flats\r\nx:\r\n  title: No\r\n...\r\nProse",
            "Mud flats Prose",
        ),
        ('+++\ntitle = "Mud"\ndraft = true\n+++\nProse', "Mud Prose"),
        ("---\n\nA rule above.\n\n---\nProse", "--- A rule above. --- Prose"),
        ("Mud [see @a2020, p. 3; @b] as @c1999 and @me say", "Mud as and @me say"),
        ("# Mud {#sec-mud}\n\n```{r}\nplot(x)\n```\n\nOf `r nrow(x)` sites", "Mud Of sites"),
        ("::: {.callout-note}\nMud\n:::\n\n$$\n\\rho_{silt}\n$$", "Mud"),
    ],
)
def test_front_matter_code_and_citations_are_no_prose(read, source, words):
    [text] = read("a.Rmd", source)
    assert text.split() == words.split()
    assert all(a in (b, " ") for a, b in zip(text, source, strict=True))


@pytest.mark.parametrize("label", ["utf-8", "iso-8859-1", "us-ascii"])
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("text", ["It’s naïve.", "We paid ½ of it."])
def test_a_page_may_be_saved_under_an_old_label(read, label, encoding, text):
    page = f'<meta charset="{label}"><p>{text} {ABSTRACT}'
    assert read("a.html", page.encode(encoding)) == [f"{text} {ABSTRACT}\n"]
