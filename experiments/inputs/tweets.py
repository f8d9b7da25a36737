"""The post data sets and gaze lexicons as the experiments use them, and one run of the tagger."""

import argparse
import dataclasses
import functools
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from experiments.runner.cache import cached, digest, work_folder
from glocal_jax.corpora import posts as readers
from glocal_jax.corpora.archives import numbered_lines
from glocal_jax.corpora.downloads import locate
from glocal_jax.corpora.frequencies import read_frequencies
from glocal_jax.corpora.gaze import read_reading_times
from glocal_jax.posts.config import Config
from glocal_jax.posts.data import Post, distinct
from glocal_jax.posts.gaze import GazeLexicon, frequency_lexicon, gaze_lexicon
from glocal_jax.posts.model import PostModel
from glocal_jax.posts.training import train
from glocal_jax.posts.vocabulary import starting_vectors
from glocal_jax.text.post_tokens import tokenise_post
from glocal_jax.text.vectors import WordVectors

_QUICK_POSTS = 48


def _rounded_up(vectors: WordVectors) -> WordVectors:
    """Add unused rows up to a round number, so that the folds share their compilations."""
    spare = -len(vectors.keys) % 2048
    return WordVectors(
        np.pad(vectors.keys, (0, spare), constant_values=np.iinfo(np.uint64).max),
        np.pad(vectors.codes, ((0, spare), (0, 0))),
        np.pad(vectors.scales, (0, spare)),
    )


class Tweets:
    def __init__(self, arguments: argparse.Namespace) -> None:
        self.quick, self.data = arguments.quick, arguments.data
        self.vector_source = getattr(arguments, "vectors", None)

    def find(self, folder: str, pattern: str = "") -> Path:
        root = locate(folder, (), self.data)
        return next(root.rglob(pattern), root / pattern) if pattern else root

    def _limited(self, splits: readers.PostSplits) -> readers.PostSplits:
        if not self.quick:
            return splits
        short = ([p for p in split if 9 <= len(tokenise_post(p.text)) <= 12] for split in splits)
        return readers.PostSplits(*(split[:_QUICK_POSTS] for split in short))

    @functools.cached_property
    def general(self) -> readers.PostSplits:
        posts = readers.read_general_twitter(self.find("general-twitter"))
        return self._limited(readers.split_by_bucket(list(posts)))

    @functools.cached_property
    def _election(self) -> list[Post]:
        return list(readers.read_token_lines(self.find("election-trec")))

    def splits(self, corpus: str, run: int) -> readers.PostSplits:
        """Give General-Twitter, or the fold of Election-Trec with the run's number."""
        return (
            self.general
            if corpus == "general"
            else self._limited(readers.split_fold(self._election, run))
        )

    def hashtagged(self, split: str) -> list[Post]:
        """Give TweetEval's "train" or "val" tweets that the hashtag recipe can label."""
        posts = readers.read_raw_posts(self.find("tweeteval", f"{split}_text.txt*"))
        return distinct(itertools.islice(posts, _QUICK_POSTS if self.quick else None))

    def unlabelled(self) -> list[Post]:
        lines = numbered_lines(self.find("tweeteval", "train_text.txt*"))
        return [
            Post(line.lower(), ())
            for _, line in itertools.islice(lines, _QUICK_POSTS if self.quick else None)
        ]

    def gaze(self, kind: str = "gaze", predict_unseen: bool = False, seed: int = 0) -> GazeLexicon:
        """Give N-ATRT from GECO and the BNC, or the "shuffled" or "frequency" control."""
        times = cached("geco", self.data, lambda: read_reading_times(self.find("geco")))
        # Predicting unseen words needs their counts, which only the full list has.
        per_million = read_frequencies(
            self.find("bnc", "bnc-raw*" if predict_unseen else "kilgarriff*")
        )
        if kind == "frequency":
            return frequency_lexicon(list(times), per_million)
        lexicon = gaze_lexicon(times, per_million, predict_unseen)
        return lexicon.shuffled(seed) if kind == "shuffled" else lexicon

    def trained(
        self,
        config: Config,
        posts: Sequence[Post],
        validation: Sequence[Post],
        gaze: str = "gaze",
        unlabelled: Sequence[Post] = (),
    ) -> PostModel:
        """Train a tagger, or pick up a finished or interrupted run of the same settings."""
        if self.quick:
            config = config.updated(tagger={"hidden": 8}, training={"epochs": 1})
        tagger, texts = config.tagger, digest([post.text for post in (*posts, *unlabelled)])

        def vectors() -> Any:
            sentences = [[t.form for t in tokenise_post(p.text)] for p in (*posts, *unlabelled)]
            return starting_vectors(sentences, tagger, self.vector_source)

        settings = texts, tagger.vector_width, tagger.subwords, tagger.min_count, self.vector_source
        model = PostModel(config, _rounded_up(cached("post-vectors", settings, vectors)))
        lexicon = self.gaze(gaze, tagger.predict_unseen, config.training.seed)
        folder = work_folder() / "checkpoints" / digest(config, settings, gaze)
        train(
            model,
            posts,
            validation,
            lexicon,
            checkpoints=folder,
            report=lambda h: print(h[-1], flush=True),
        )
        return model

    def describe(self, config: Config) -> dict[str, Any]:
        vectors = self.vector_source or "trained here"
        return {
            "config": dataclasses.asdict(config),
            "seed": config.training.seed,
            "vectors": vectors,
        }
