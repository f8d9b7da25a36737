"""The human attention paper's tables, with its recipe as written.

table2    the CRF and the six taggers: five folds of Election-Trec, three seeds on General-Twitter
controls  HA-BiLSTM with the gaze values shuffled among words, and with frequency alone
table5    TextRank and HATR
plot      A-BiLSTM's attention beside HA-BiLSTM's on one post
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np

from experiments.inputs.tweets import Tweets
from experiments.runner.results import Results, make_parser
from experiments.systems.crf import crf_counts
from glocal_jax.posts.config import preset
from glocal_jax.posts.hatr import best_spans, word_scores
from glocal_jax.posts.model import PostModel
from glocal_jax.posts.training import count_spans, evaluate
from glocal_jax.text.post_tokens import tokenise_post

RUNS = {"election": 5, "general": 3}  # folds, and seeds
_BATCH_SIZES = {"election": 16, "general": 64}  # five epochs of a fold need more, smaller steps
TAGGERS = {
    f"{name} ({'joint' if joint else 'single'})": ({"attention": attention, "joint": joint}, "gaze")
    for joint in (False, True)
    for name, attention in (("BiLSTM", "none"), ("A-BiLSTM", "learned"), ("HA-BiLSTM", "human"))
}
CONTROLS: dict[str, tuple[dict[str, Any], str]] = {
    f"HA-BiLSTM (single), {kind}": ({}, kind) for kind in ("shuffled", "frequency")
}


def _trained(tweets: Tweets, corpus: str, name: str, run: int) -> PostModel:
    tagger, gaze = (TAGGERS | CONTROLS)[name]
    training = {"seed": run, "batch_size": _BATCH_SIZES[corpus]}
    config = preset("paper").updated(tagger=tagger, training=training)
    train, validation, _ = tweets.splits(corpus, run)
    return tweets.trained(config, train, validation, gaze)


def tagger_run(tweets: Tweets, corpus: str, name: str, run: int) -> dict[str, Any]:
    train, _, test = tweets.splits(corpus, run)
    if name == "CRF":
        return crf_counts(train, test).micro()._asdict()
    model = _trained(tweets, corpus, name, run)
    return tweets.describe(model.config) | evaluate(model, test).micro()._asdict()


def walk_run(tweets: Tweets, corpus: str, name: str) -> dict[str, Any]:
    """Nothing is trained, so Election-Trec is scored whole."""
    posts = [
        p
        for run in range(RUNS[corpus] if corpus == "election" else 1)
        for p in tweets.splits(corpus, run).test
    ]
    tokens = [tokenise_post(post.text) for post in posts]
    scores = word_scores(tokens, tweets.gaze() if name == "HATR" else None)
    return {
        str(n): count_spans(
            posts, tokens, (best_spans(t, s, n) for t, s in zip(tokens, scores, strict=True))
        )
        .micro()
        ._asdict()
        for n in (2, 5, 10)
    }


def plot(tweets: Tweets, post: str, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 3), layout="constrained")
    axes = figure.subplots()
    for shift, name in ((-0.2, "A-BiLSTM (single)"), (0.2, "HA-BiLSTM (single)")):
        weights = _trained(tweets, "election", name, run=0).attention(post)
        axes.bar(np.arange(len(weights)) + shift, [w.weight for w in weights], 0.4, label=name)
    axes.set_xticks(range(len(weights)), [post[w.start : w.end] for w in weights], parse_math=False)
    axes.set_ylabel("attention")
    figure.legend(loc="outside upper center", ncols=2)
    figure.savefig(path, dpi=90)


def main() -> None:
    parser = make_parser(__doc__)
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.add_argument("table", choices=("table2", "controls", "table5", "plot"))
    parser.add_argument("--corpora", nargs="+", choices=RUNS, default=list(RUNS))
    parser.add_argument(
        "--models", nargs="+", choices=["CRF", *TAGGERS, *CONTROLS], help="default: the table's"
    )
    parser.add_argument(
        "--vectors", help="GloVe Twitter or other vectors: a file or gensim-data name"
    )
    parser.add_argument("--post", default="what would the new climate bill mean for farmers ?")
    arguments = parser.parse_args()
    if arguments.vectors and not arguments.out:
        parser.error("--vectors needs --out, so that its runs stay apart from the recorded ones")
    tweets, results = Tweets(arguments), Results("attention_paper", arguments)
    if arguments.table == "plot":
        results.path.parent.mkdir(parents=True, exist_ok=True)
        return plot(tweets, arguments.post, results.path.with_name("attention.png"))
    for corpus in arguments.corpora:
        if arguments.table == "table5":
            for name in ("TextRank", "HATR"):
                run = results.once(f"{corpus}/{name}", walk_run, tweets, corpus, name)
                print(corpus, name, *(f"{run[n]['f1']:.1f}" for n in ("2", "5", "10")))
            continue
        rows = list(CONTROLS) if arguments.table == "controls" else ["CRF", *TAGGERS]
        for name in arguments.models or rows:
            once = arguments.quick or (name, corpus) == ("CRF", "general")  # a CRF has no seed
            scores = [
                results.once(f"{corpus}/{name}/{n}", tagger_run, tweets, corpus, name, n)["f1"]
                for n in range(1 if once else RUNS[corpus])
            ]
            print(corpus, name, f"{np.mean(scores):.1f}", flush=True)
    return None


if __name__ == "__main__":
    main()
