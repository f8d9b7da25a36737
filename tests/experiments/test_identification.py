from experiments.identification import measure, texts_of

PAGE = '<page xmlns="http://projectmallard.org/1.0/"><title>{}</title><p>{}</p></page>'
ENGLISH = "The cat is on the <em>roof</em>."


def test_only_translated_texts_are_counted(tmp_path):
    pages = {"C": ("Cats", ENGLISH), "de": ("Cats", f"Die Katze ist auf dem Dach. {ENGLISH}")}
    for folder, parts in pages.items():
        (tmp_path / folder / "help").mkdir(parents=True)
        (tmp_path / folder / "help" / "a.page").write_text(PAGE.format(*parts))
    assert texts_of(tmp_path, "de", "sentences") == ["Die Katze ist auf dem Dach."]
    counts = measure(tmp_path)
    assert counts["sentences"]["de"] == counts["sentences"]["en"] == {"texts": 1, "right": 1}
    assert counts["titles of 1 or 2 words"]["de"] == {"texts": 0, "right": 0}
