import random

import pytest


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
