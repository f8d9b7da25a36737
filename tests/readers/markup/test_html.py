import random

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


HEADINGS = [
    *("Introduction", "Related work", "Social networks", "Informed consent", "Main results"),
    *("Hidden Markov models", "Comments", "Cookies", "Navigation in birds", "Author contributions"),
    *("Shared memory", "Menu costs", "Viral load", "Tags", "Content", "Banner effects", "Outlook"),
]
# A section, and a page around the sections, as each program writes them.
SECTIONS = {
    "sphinx": (
        '<section id="{id}"><h2>{heading}<a class="headerlink" href="#">¶</a></h2>{body}</section>',
        '<script></script><div class="body" role="main"><section id="a"><h1>A</h1>{}</section>'
        "</div>"
        '<div class="sphinxsidebar" role="navigation"><p>Please search this site.</p></div>',
    ),
    "old sphinx": (
        '<div class="section" id="{id}"><span id="label"></span><h2>{heading}</h2>{body}</div>',
        '<script></script><div class="body"><h1>A</h1>{}</div>',
    ),
    "pandoc": (
        '<h2 id="{id}">{heading}</h2>{body}',
        '<meta name="generator" content="pandoc">'
        '<header id="title-block-header"><h1>A</h1></header>{}',
    ),
    "quarto": (
        '<section id="sec-{id}" class="level2"><h2 class="anchored">{heading}</h2>{body}</section>',
        '<meta name="generator" content="quarto-1.4"><script></script>'
        '<nav><p>Please search this site.</p></nav><main class="content"><h1>A</h1>{}</main>',
    ),
    "by hand": ('<div id="{id}"><h2>{heading}</h2>{body}</div>', "<article><h1>A</h1>{}</article>"),
}


def page_of(kind, bodies):
    section, page = SECTIONS[kind]
    sections = (
        section.format(id=heading.lower().replace(" ", "-"), heading=heading, body=body)
        for heading, body in bodies.items()
    )
    return "<!doctype html><title>A</title>" + page.format("".join(sections))


@pytest.mark.parametrize("kind", SECTIONS)
def test_a_section_is_kept_whatever_it_is_called(documents, kind):
    texts = {heading: f"This part tells of {heading}. {ABSTRACT[:150]}" for heading in HEADINGS}
    [page] = documents("a.html", page_of(kind, {h: f"<p>{text}</p>" for h, text in texts.items()}))
    expected = ["A", *(part for pair in texts.items() for part in pair)]
    assert (page.text.replace("¶", "").strip().split("\n\n"), page.warnings) == (expected, ())


BLOCKS = (
    *["<p>{}</p>"] * 4,
    "<ul><li>{}</li></ul>",
    "<blockquote><p>{}</p></blockquote>",
    "<dl><dt>Term</dt><dd>{}</dd></dl>",
    "<table><tr><td>{}</td></tr></table>",
    "<figure><img src=a.png><figcaption>{}</figcaption></figure>",
    "<details><summary>More</summary><p>{}</p></details>",
    '<p><a href="/more">{}</a></p>',
    '<div class="callout-icon note"><p>{}</p></div>',
    '<div class="admonition-informed-consent admonition"><p>{}</p></div>',
    "<div>{}</div>",
)


@pytest.mark.parametrize("seed", range(25))
def test_no_sentence_of_a_page_is_lost_or_repeated(documents, seed):
    choose, sentences, bodies = random.Random(seed), [], {}
    for heading in choose.sample(HEADINGS, choose.randint(2, 6)):
        bodies[heading] = ""
        for block in ["<p>{}</p>", *choose.choices(BLOCKS, k=choose.randrange(4))]:
            words = choose.choices(
                ABSTRACT.lower().replace(".", "").split(), k=choose.randint(4, 40)
            )
            sentences.append(f"Number {len(sentences)} says {' '.join(words)}.")
            bodies[heading] += block.format(sentences[-1])
    [page] = documents("a.html", page_of(list(SECTIONS)[seed % len(SECTIONS)], bodies))
    assert [page.text.count(sentence) for sentence in sentences] == [1] * len(sentences)
    assert sorted(sentences, key=page.text.index) == sentences


def test_an_articles_only_section_is_kept(read):
    section = '<section id="consent"><header><h2>Consent</h2></header><p>All gave it in writing.'
    [text] = read("a.html", f"<article><h1>{TITLE}</h1><p>{ABSTRACT}</p>{section}")
    assert text == f"{PAPER}\n\nConsent\n\nAll gave it in writing.\n"


def test_a_sites_boxes_stay_out_but_their_prose_gets_a_warning(documents):
    page = f"""<script></script><section id="post"><h1>{TITLE}</h1><p>{ABSTRACT}</p></section>
    <section id="related"><h2>More</h2><ol><li><p>What a dull piece this is!</ol></section>"""
    [found] = documents("a.html", page)
    assert found.text == f"{PAPER}\n"
    assert "'What a dull piece this is!'" in found.warnings[0]


def test_links_forms_and_comments_get_no_warning(documents):
    page = f"""<script></script><section id="post"><h1>{TITLE}</h1><p>{ABSTRACT}</p></section>
    <div class="related"><p><a href="/mud">Why does mud stick?</a></div>
    <form><p>Have you forgotten your password?</form>
    <section id="comments"><h2>Comments</h2><ol><li><p>What a dull piece this is!</ol></section>"""
    [found] = documents("a.html", page)
    assert (found.text, found.warnings) == (f"{PAPER}\n", ())


def test_pandocs_footnote_marks_are_dropped(read):
    page = f'<article><p>{ABSTRACT}<a href="#fn1"><sup>1</sup></a></article>'
    assert read("a.html", page) == [f"{ABSTRACT}\n"]
