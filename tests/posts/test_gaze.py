import networkx as nx
import openpyxl
import pytest

import glocal_jax
from glocal_jax.posts.gaze import GazeLexicon, gaze_lexicon, read_lexicon, read_reading_times
from glocal_jax.posts.hatr import word_scores
from glocal_jax.text.post_tokens import tokenise_post

READERS = [[("null", 100), ("the", 0), ("null", 300)], [("null", 200), ("the", 50), ("null", 0)]]
TIMES = {"null": 150, "the": 25}


def write_readers(folder):
    for n, rows in enumerate(READERS):
        lines = [f"{i},0,{i},{word},{time},\n" for i, (word, time) in enumerate(rows)]
        (folder / f"pp{n}-relfix-feats.csv").write_text(
            ",sentence_id,word_id,word,TRT,relFix\n" + "".join(lines)
        )
    return folder


def test_times_are_averaged_over_readers_and_occurrences(tmp_path):
    assert read_reading_times(write_readers(tmp_path)) == TIMES


def test_the_workbook_reads_as_the_csv_files_do(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["PP_NR", "WORD_ID", "WORD", "WORD_TOTAL_READING_TIME", "WORD_SKIP"])
    for n, rows in enumerate(READERS):
        for i, (word, time) in enumerate(rows):
            book.active.append([f"pp{n}", f"1-5-{i}", f'"{word.title()}, ', time or ".", 0])
    book.save(tmp_path / "MonolingualReadingData.xlsx")
    assert read_reading_times(tmp_path) == TIMES


def test_a_bad_time_is_named(tmp_path):
    (tmp_path / "r.csv").write_text("sentence_id,word_id,word,TRT\n0,0,a,1\n0,1,b,slow\n")
    with pytest.raises(glocal_jax.InputError, match=r"r\.csv, line 3: 'slow'"):
        read_reading_times(tmp_path / "r.csv")


def test_a_long_line_of_prose_is_no_table(tmp_path):
    (tmp_path / "r.csv").write_text("prose " * 30_000)
    with pytest.raises(glocal_jax.InputError, match=r"r\.csv: no header"):
        read_reading_times(tmp_path / "r.csv")


def test_n_atrt_by_hand_and_for_unseen_words():
    times, counts = (
        {"a": 100, "bbb": 200, "ccccc": 300},
        {"a": 100, "bbb": 10, "ccccc": 1, "dddd": 10**0.5},
    )
    assert gaze_lexicon(times, counts.get)(["a", "bbb", "ccccc", "dddd"]) == pytest.approx(
        [0, 0.25, 1, 1.25 / 3]
    )
    assert gaze_lexicon(times, counts.get, predict_unseen=True)(["dddd", "!"]) == pytest.approx(
        [0.75**2, 0]
    )


def test_shuffling_keeps_the_values():
    lexicon = GazeLexicon({str(i): float(i) for i in range(20)}, lambda _: 0)
    shuffled = lexicon.shuffled(0).values
    assert shuffled != lexicon.values
    assert sorted(shuffled.values()) == list(lexicon.values.values())


def test_hatr_is_networkx_s_personalised_pagerank():
    values = {"dog": 0.1, "cat": 0.2, "bird": 0.7, "fish": 0.4}
    posts = [
        tokenise_post(text) for text in ("the dog and the cat , a bird or fish", "it is", "cat")
    ]
    graph = nx.Graph()
    pairs = ["dog cat", "cat bird", "bird fish", "dog bird", "cat fish"]
    graph.add_weighted_edges_from((a, b, values[a] + values[b]) for a, b in map(str.split, pairs))
    expected = nx.pagerank(graph, personalization=values, tol=1e-12)
    found = word_scores(posts, GazeLexicon(values, lambda _: 0))
    assert found == [pytest.approx(expected, rel=1e-5), {}, {"cat": 1}]
    assert word_scores(posts, None)[0] == pytest.approx(
        nx.pagerank(graph, weight=None, tol=1e-12), rel=1e-5
    )


def test_hatr_through_load_joins_neighbours(tmp_path):
    (tmp_path / "bnc").write_text("the\t9\n")
    model = glocal_jax.load("hatr", gaze=write_readers(tmp_path), frequencies=tmp_path / "bnc")
    assert [p.text for p in model.extract("It is the Supreme Court!")] == ["Supreme Court"]
    with pytest.raises(glocal_jax.InputError, match="needs reading times"):
        glocal_jax.load("hatr")


@pytest.mark.slow
def test_the_real_lexicons(data):
    lexicon = read_lexicon(data / "geco", data / "bnc" / "kilgarriff-gaze-vocab.tsv")
    assert len(lexicon.values) == 5012
    assert lexicon(["court", "entertainment", "unseen word"]) == pytest.approx(
        [0.038, 0.196, 0.122], abs=0.002
    )
    assert len(read_reading_times(data / "zuco")) == 2094


def test_decimal_commas_and_decomposed_accents_are_read(tmp_path):
    (tmp_path / "r.csv").write_text("sentence_id;word_id;word;TRT\n0;0;cafe\u0301;100,5\n", "utf-8")
    assert read_reading_times(tmp_path / "r.csv") == {"café": 100.5}
