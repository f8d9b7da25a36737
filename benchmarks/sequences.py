"""The BiLSTM and the whole post tagger beside PyTorch, with the same weights and length buckets."""

from benchmarks import running
from benchmarks.workloads import on_posts
from glocal_jax.bench.workloads.sequences.workload import LSTM_CASE, TAGGER_CASE

_SYSTEMS = ("auto", "torch-padded", "torch-packed", "torch-padded-graphed", "torch-packed-graphed")
CASES = {
    "BiLSTM": on_posts(LSTM_CASE, _SYSTEMS),
    "tagger": on_posts(TAGGER_CASE, _SYSTEMS),
}

if __name__ == "__main__":
    running.main("sequences", __doc__, CASES)
