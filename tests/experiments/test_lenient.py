from experiments.evaluation.lenient import count_partial, count_words

GOLD = [[("solar", "cell")], [("solar", "wind"), ("breeze",)], [("tide",)]]


def counts(found):
    return int(found.matches[0]), int(found.predicted[0]), int(found.gold[0])


def test_a_partial_match_uses_each_phrase_once():
    assert counts(count_partial([[("solar",), ("cell",)]], [GOLD], 5)) == (2, 5, 3)
    assert counts(count_partial([[("cell",), ("fuel", "cell")]], [GOLD], 5)) == (1, 5, 3)
    assert counts(count_partial([[("x",), ("x",), ("breeze",), ("tide",)]], [GOLD], 2)) == (1, 2, 3)
    assert counts(count_partial([[]], [GOLD], 5)) == (0, 5, 3)
    assert counts(count_partial([[("x",)]], [[]], 5)) == (0, 5, 0)


def test_words_count_once():
    ranking = [("solar", "panel"), ("solar", "wind"), ("tide",)]
    assert counts(count_words([ranking], [GOLD], 2)) == (2, 3, 4)
