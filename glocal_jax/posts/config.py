"""Settings of the post tagger, and its two presets."""

import dataclasses
from typing import Any, Literal

from glocal_jax.settings import BelowOne, Checked, Count, Sections
from glocal_jax.training.config import TrainConfig


@dataclasses.dataclass(frozen=True)
class TaggerConfig(Checked):
    attention: Literal["none", "learned", "human"] = "human"  # BiLSTM, A-BiLSTM or HA-BiLSTM
    joint: bool = False  # put a layer that tags "in a keyphrase or not" under the five-tag layer
    hidden: Count = 150  # LSTM units each way
    vector_width: Count = 100  # of the word vectors that training makes
    subwords: bool = True  # make those with fastText, not word2vec
    min_count: Count = 2  # a rarer word is known by its characters alone
    dropout: BelowOne = 0.4  # on word types' embeddings, and on each layer's states
    word_dropout: BelowOne = 0.4  # share of word types that a batch treats as unknown
    loss: Literal["squared", "cross_entropy"] = "cross_entropy"  # "squared" is Eq. 6
    prior_bias: bool = False  # start the outputs at the tags' usual shares, not at equal ones
    prior_attention: bool = False  # start Eq. 3's scores at the usual N-ATRT, not at a half
    constrained: bool = True  # also train a softmax over spans, and decode by it
    phrase_table: bool = True  # in that softmax, use how often a span was gold in training
    gaze_loss: Literal["raw", "normalised"] = "raw"  # Eq. 7 on Eq. 3's score, or on Eq. 5's
    predict_unseen: bool = True  # see `gaze_lexicon`


_TRAINING = TrainConfig(
    learning_rate=0.003, decay=0.85, clip=5.0, average=0.995, epochs=10, patience=3, batch_size=64
)


@dataclasses.dataclass(frozen=True)
class Config(Sections):
    tagger: TaggerConfig = TaggerConfig()
    training: TrainConfig = _TRAINING


PRESETS: dict[str, dict[str, dict[str, Any]]] = {
    "default": {},
    "paper": {
        "tagger": {
            "hidden": 300,
            "subwords": False,
            "dropout": 0.5,
            "word_dropout": 0.0,
            "loss": "squared",
            "prior_bias": True,
            "prior_attention": True,
            "constrained": False,
            "phrase_table": False,
            "predict_unseen": False,
        },
        "training": {
            "decay": 1.0,
            "average": 0.0,
            "epochs": 5,
            "patience": 5,
        },
    },
}


def preset(name: str) -> Config:
    return Config().with_preset(PRESETS, name)
