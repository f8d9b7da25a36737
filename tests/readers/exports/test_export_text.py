"""Markup, copyright notices and dollar signs in the abstracts of exports."""

import pytest

from glocal_jax.readers.exports.bibtex import plain_text
from glocal_jax.readers.exports.export_text import plain_abstract
from tests.readers.samples import EXPORTS, PAPER

MUD = "Mud lies on the flats."


@pytest.mark.parametrize("kind", EXPORTS)
def test_every_export_gives_plain_text_without_its_notice(read, kind):
    marked = "one <jats:italic>season</jats:italic>&#46; © 2021 Example Press."
    if "xml" in kind:
        marked = marked.replace("&", "&amp;").replace("<", "&lt;")
    source = EXPORTS[kind].replace("season.", marked.removeprefix("one "))
    assert source != EXPORTS[kind]
    assert read("a.txt", source)[0] == PAPER


@pytest.mark.parametrize(
    ("written", "plain"),
    [
        ("<jats:title>Abstract</jats:title><jats:p>Mud&#x0D;</jats:p>", "Mud"),
        ('<h4>Aim</h4>Mud<br/>and <span class="x">silt</span>', "Aim\n\nMud\n\nand silt"),
        ("&lt;p&gt;Mud &amp;amp; silt&lt;/p&gt;", "Mud & silt"),
        ("10<jats:sup>6</jats:sup> per m<sup>2</sup> of CO<inf>2</inf>", "10^6 per m2 of CO2"),
        ('<formula><tex-math notation="LaTeX">$k$</tex-math></formula>-means', "k-means"),
        ("<mml:math><mml:mi>k</mml:mi></mml:math>-means", "k-means"),
    ],
)
def test_markup_gives_its_text(written, plain):
    assert plain_abstract(written) == plain


@pytest.mark.parametrize(
    "text",
    [
        "If a<b and c>d, p < 0.05 or <LOD>, then R&D &copy of it.",
        "We asked (a) 20 boys and (b) 30 girls. (c) 2000 adults replied.",
        "Copyright law changed. Copyright 1976 rules held. Copyright of music is contested.",
        "Our maps © 2020 Example show the flats. They shrank.",
        "Flats shrank. 2020 Census data agree.",
        "We used Sediment© to count the grains.",
    ],
)
def test_prose_that_looks_like_markup_or_a_notice_stays(text):
    assert plain_abstract(text) == text


@pytest.mark.parametrize(
    "notice",
    [
        "© 2021 Example Ltd. All rights reserved.",
        "©2021 IEEE.",
        "(C) 2021 Example Science B.V. All rights reserved.",
        "Copyright © 2021 Example & Sons, Ltd.",
        "Crown Copyright (C) 2021 Published by Example Inc.",
        "Copyright 2021 by the Example Society.",
        "© 2021, The Author(s), under exclusive licence to Example Press.",
        "© 2021 Example Ltd",
        "© The Author(s) 2021.",
        "© 2021 The Authors",
        "© 2021 Taylor & Francis",
        "Â© 2021 IEEE.",
        "2021 Example Ltd. All rights reserved.",
        "Copyright held by the owner/author(s).",
        "© 2021 The Authors. Annals of Silt published by Example Ltd on behalf of Silt Society.",
        "© 2021 The Authors. Published by Elsevier Ltd.",
    ],
)
def test_a_notice_before_or_after_the_abstract_is_left_out(notice):
    assert plain_abstract(f"{MUD} {notice}") == plain_abstract(f"{notice} {MUD}") == MUD


@pytest.mark.parametrize(
    "notice",
    [
        "[ABSTRACT FROM AUTHOR] Copyright of Annals is the property of Example Press.",
        "Copyright of Annals is the property of Example Press and may not be copied. Ask first.",
        "(PsycInfo Database Record (c) 2021 Example, all rights reserved)",
        "This article is protected by copyright. All rights reserved.",
    ],
)
def test_a_databases_closing_notice_is_left_out(notice):
    assert plain_abstract(f"{MUD} {notice}") == MUD


def test_a_notice_may_follow_a_sentence_with_no_stop():
    assert plain_abstract("Mud lies here © 2011 Springer-Verlag.") == "Mud lies here"


@pytest.mark.parametrize(
    "prices",
    [
        "from US$ 5 to US$ 7 a day",
        "$5/kWh, or $20-30 a day",
        "$5-$10 and US$5/US$ 6",
        "10$/kWh and 20$/kWh, or 5$ or 6$",
        "$3 (10% off) for mud_flat and $4",
        "only $",
    ],
)
def test_prices_stay_in_bibtex(prices):
    assert plain_text(rf"{prices}, with $\alpha$ and $k$", "") == f"{prices}, with α and k"


def test_formulas_stay_formulas_in_bibtex():
    written = r"CO$_2$, $ \beta $, $$k$$-means, $\pm$5, $3$D, $x + \frac{a}{b}$ so"
    assert plain_text(written, "") == "CO2, β, k-means, ±5, 3D, … so"


def test_markup_that_zotero_escaped_for_latex_is_markup(read):
    abstract = r"{\textless}jats:p{\textgreater}Mud \&amp; silt. \copyright 2021 Example Ltd"
    assert read("a.bib", f"@article{{a, abstract = {{{abstract}}}}}") == ["Mud & silt."]
