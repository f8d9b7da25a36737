from experiments.corpora.leaks import find_duplicates
from glocal_jax.posts.labelled import Post, distinct


def test_different_texts_with_no_ascii_letter_are_both_kept():
    texts = [
        "Графовые сети, и всё",
        "Эрозия болот, и всё",
        "हिन्दी भाषा",
        "தமிழ் மொழி",
        "太陽。",
        "風。",
    ]
    assert find_duplicates(texts, texts[::2]) == [True, False] * 3
    assert len(distinct(Post(text, ()) for text in texts * 2)) == len(texts)
