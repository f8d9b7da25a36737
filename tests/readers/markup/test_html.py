import pytest

from tests.readers.samples import ABSTRACT, PAPER, TITLE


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


@pytest.mark.parametrize("label", ["utf-8", "iso-8859-1", "us-ascii"])
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("text", ["It’s naïve.", "We paid ½ of it."])
def test_a_page_may_be_saved_under_an_old_label(read, label, encoding, text):
    page = f'<meta charset="{label}"><p>{text} {ABSTRACT}'
    assert read("a.html", page.encode(encoding)) == [f"{text} {ABSTRACT}\n"]
