import pytest

from glocal_jax.errors import Note


def test_a_broken_bibtex_entry_is_named_and_the_rest_is_read(read):
    source = "@book{a,\n title = {Open\n@book{b, title = {R&D at 5% for $20, \\'etude}}\n"
    error, text = read("a.bib", source)
    assert (error.partition(": ")[0], text) == ("a.bib, line 1", "R&D at 5% for $20, étude")


@pytest.mark.parametrize("opening", ["@article\n{a,", "@article \r\n\r\n  {\n a,", "@ article{a,"])
def test_white_space_may_stand_around_an_entrys_type(documents, opening):
    source = f"{opening} title = {{Mud}}}}\n@book{{b, title = {{Open\n"
    entry, error = documents("a.bib", source)
    assert (entry.id, entry.text) == ("a", "Mud")
    assert str(error).startswith(f"a.bib, line {opening.count(chr(10)) + 2}: ")


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ('t # " turbines"', "Tidal turbines"),
        ('"Big " # T # { turbines of } # 2021', "Big Tidal turbines of 2021"),
        ("both", "Tidal power"),
        ('{C# and "F#"} # " or C#"', 'C# and "F#" or C#'),
        (r'"M\"uller # 1"', "Müller # 1"),
    ],
)
def test_parts_of_a_value_are_joined(read, value, text):
    strings = '@string{t = "Tidal"}\n@string{both = t # " power"}\n'
    assert read("a.bib", f"{strings}@article{{a, title = {value}}}") == [text]


def test_an_abstract_that_a_slip_cuts_off_is_reported(documents):
    [error] = documents("a.bib", "@book{a, title = {Mud}, year = {2021}\n abstract = {Silt.}}")
    assert str(error) == "a.bib, line 1: the entry lacks a comma before abstract"
    entry, note = documents("a.bib", "@book{a, title = {Mud}},\n abstract = {Silt.}}")
    assert (entry.text, type(note)) == ("Mud", Note)


def test_a_broken_entry_is_one_error_and_no_log(read, caplog):
    assert len(read("a.bib", "@book{a,\n title = {Open")) == 1
    assert not caplog.records
