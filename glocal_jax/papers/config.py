"""Settings of the keyphrase model, and its two presets."""

import dataclasses
from typing import Any, Literal

from glocal_jax.graphs.walks import Scale
from glocal_jax.training.config import Sections, TrainConfig

Layer = Literal["glocal", "additive", "normalised", "gat", "gcn", "gcn_beta", "none"]


@dataclasses.dataclass(frozen=True)
class GraphConfig:
    """How a document becomes a word graph."""

    words: Literal["content", "nouns"] = "content"  # "nouns" means nouns and adjectives
    window: int = 2  # words this close are joined; 2 joins neighbours
    filtered: bool = False  # measure the window over the graph's words, not over all tokens
    weighted: bool = True  # the walk and GCN weigh an edge by how often its words meet
    max_nodes: int = 1200  # the words with the lowest β are dropped
    walk: Literal["textrank", "positionrank"] = "textrank"  # what gives β
    scale: Scale = "mean"  # which of β's mean, sum and length is 1
    log_beta: bool = True  # use log(1 + β), which tames the hubs


@dataclasses.dataclass(frozen=True)
class NetworkConfig:
    """The two word layers, and the phrase scorer after them."""

    layer: Layer = "glocal"  # "none" puts dense layers in place of all graph layers
    heads: int = 8
    width: int = 8  # of one head
    vector_width: int = 64  # of the word vectors that training makes
    dropout: float = 0.25  # on each layer's input
    attention_dropout: float = 0.0
    beta_feature: bool = False  # give β to the network as a node feature too
    scorer: bool = True  # score phrases with a network, not with Eq. 14
    hidden: int = 128  # the scorer's width
    phrase_layers: int = 1  # rounds in which candidates attend to their parts and longer forms
    listwise: float = 0.5  # weight of the softmax loss over a document's candidates
    table_dropout: float = 0.1  # share of documents trained on without "was it gold elsewhere"


@dataclasses.dataclass(frozen=True)
class RankingConfig:
    """Which word sequences Eq. 14 may rank."""

    max_words: int = 3
    min_count: int = 8
    whole_only: bool = False  # count an occurrence only where it is a whole noun phrase


_TRAINING = TrainConfig(
    learning_rate=0.003,
    decay=0.88,
    weight_decay=0.15,
    average=0.99,
    clip=1.0,
    epochs=12,
    patience=4,
)


@dataclasses.dataclass(frozen=True)
class Config(Sections):
    graph: GraphConfig = GraphConfig()
    network: NetworkConfig = NetworkConfig()
    ranking: RankingConfig = RankingConfig()
    training: TrainConfig = _TRAINING


PRESETS: dict[str, dict[str, dict[str, Any]]] = {
    "default": {},
    "paper": {
        "graph": {"words": "nouns", "log_beta": False},
        "network": {
            "width": 16,
            "vector_width": 300,
            "dropout": 0.5,
            "scorer": False,
        },
        "training": {
            "learning_rate": 0.01,
            "decay": 1.0,
            "l2": 0.001,
            "weight_decay": 0.0,
            "average": 0.0,
            "clip": 0.0,
            "epochs": 200,
            "patience": 20,
            "batch_size": 16,
        },
    },
}


def preset(name: str) -> Config:
    return Config().with_preset(PRESETS, name)
