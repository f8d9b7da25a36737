from experiments.corpora.keyphrases import Splits
from experiments.corpora.nus import load_nus
from glocal_jax.readers.documents import Document

KNOWN = " ".join(f"word{n}" for n in range(400))
FILES = {
    "1/1.txt": "Caf\xe9 graphs\r\nKeywords: graphs, cafes\r\nWe show that a &lt; b in all cases.",
    "1/1.kwd": "Graphs\ncafes\n",
    "1/1.term": "Algorithms",
    "1/KEY/0.key": "graph\n\nlower bounds",
    "2/2.txt": "A paper that nobody labelled.",
    "3/3.txt": KNOWN,
    "3/3.kwd": "word1",
}


def test_gold_is_pooled_and_leaks_and_known_papers_are_dropped(tmp_path):
    for name, text in FILES.items():
        path = tmp_path / "nus" / "NUS" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode("latin-1"))
    [paper] = load_nus({"other": Splits([Document("known", KNOWN)], [], [])}, tmp_path)
    assert paper.text == "Café graphs\nWe show that a < b in all cases."
    assert paper.gold == (("graph",), ("cafe",), ("lower bound",))
