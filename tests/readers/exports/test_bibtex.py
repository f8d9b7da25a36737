def test_a_broken_bibtex_entry_is_named_and_the_rest_is_read(read):
    source = "@book{a,\n title = {Open\n@book{b, title = {R&D at 5% for $20, \\'etude}}\n"
    error, text = read("a.bib", source)
    assert (error.partition(": ")[0], text) == ("a.bib, line 1", "R&D at 5% for $20, étude")
