"""Settings of the keyphrase model, and its two presets."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Literal

from glocal_jax.errors import InputError
from glocal_jax.graphs.walks import Scale
from glocal_jax.papers.features import PHRASE_FEATURES, WORD_FEATURES
from glocal_jax.papers.features.table import FORMAT_1_PHRASES, FORMAT_1_WORDS, PHRASES, WORDS
from glocal_jax.settings import BelowOne, Checked, Count, Sections, Share
from glocal_jax.training.config import TrainConfig

Layer = Literal["glocal", "additive", "normalised", "gat", "gatv2", "gcn", "gcn_beta", "none"]
_WITHOUT_ATTENTION = ("gcn", "gcn_beta", "none")

# The kinds of gold that a network can be told to give. The first is the usual one.
STYLES = ("author", "indexer")


@dataclasses.dataclass(frozen=True)
class PhraseConfig(Checked):
    """What counts as one phrase. Formats 1 and 2 had none of these."""

    dotted_names: bool = True  # "E. coli" and "Node.js" are one word each
    merge_variants: bool = True  # plural, spelling and hyphen variants take one place in a list
    drop_fragments: bool = True  # a phrase that occurs only within better ones is not listed


PLAIN_PHRASES = {"dotted_names": False, "merge_variants": False, "drop_fragments": False}


@dataclasses.dataclass(frozen=True)
class GraphConfig(Checked):
    """How a document becomes a word graph."""

    words: Literal["content", "nouns"] = "content"  # "nouns" means nouns and adjectives
    window: Count = 2  # words this close are joined; 2 joins neighbours
    filtered: bool = False  # measure the window over the graph's words, not over all tokens
    weighted: bool = True  # the walk and GCN weigh an edge by how often its words meet
    max_nodes: Count = 1200  # the words with the lowest β are dropped
    walk: Literal["textrank", "positionrank"] = "textrank"  # what gives β
    scale: Scale = "mean"  # which of β's mean, sum and length is 1
    log_beta: bool = True  # use log(1 + β), which tames the hubs
    edge_features: bool = False  # attention sees how often, how near and in what order words meet
    passages: bool = False  # add a node for each early sentence and each section


@dataclasses.dataclass(frozen=True)
class FeatureConfig(Checked):
    """What the phrase scorer is told, by the names in `papers.features`."""

    phrases: tuple[str, ...] = PHRASES
    words: tuple[str, ...] = WORDS  # beside the paper's three
    shortlist: Count | None = 640  # the candidates that it scores; the rest rank below them

    def __post_init__(self) -> None:
        super().__post_init__()
        for field, table in (("phrases", PHRASE_FEATURES), ("words", WORD_FEATURES)):
            if unknown := [name for name in getattr(self, field) if name not in table]:
                raise InputError(f"features.{field}: there is no feature {unknown[0]!r}")


@dataclasses.dataclass(frozen=True)
class NetworkConfig(Checked):
    """The two word layers, and the phrase scorer after them."""

    layer: Layer = "glocal"  # "none" puts dense layers in place of all graph layers
    heads: Count = 8
    width: Count = 8  # of one head
    vector_width: Count = 64  # of the word vectors that training makes
    dropout: BelowOne = 0.25  # on each layer's input
    attention_dropout: BelowOne = 0.0
    beta_feature: bool = False  # give β to the network as a node feature too
    scorer: bool = True  # score phrases with a network, not with Eq. 14
    hidden: Count = 128  # the scorer's width
    members: Count = 3  # scorers that are trained side by side and averaged
    phrase_layers: int = 1  # rounds in which candidates attend to their parts and longer forms
    phrase_loops: bool = False  # in those rounds a candidate also hears itself
    listwise: float = 0.5  # weight of the softmax loss over a document's candidates
    table_dropout: BelowOne = 0.25  # share of documents trained on without the counts of gold
    word_head: bool = True  # also learn whether a single word is within gold, for the fallback


@dataclasses.dataclass(frozen=True)
class FallbackConfig(Checked):
    """How far the "author" style moves in a wholly strange text; see `papers.fallback`."""

    tfidf: float = 0.8  # the weight of log tf.idf beside the network's log odds
    words: Share = 0.12  # what a word scores for being within gold, where gold itself scores 1


@dataclasses.dataclass(frozen=True)
class DataConfig(Checked):
    """What the phrase scorer is trained on, beside the documents as they are."""

    cuts: int = 3  # shorter copies of each long document
    foreign: Share = 0.35  # share of examples in which the model is made to forget rare words


@dataclasses.dataclass(frozen=True)
class RankingConfig(Checked):
    """Which word sequences Eq. 14 may rank."""

    max_words: Count = 3
    min_count: int = 8
    whole_only: bool = False  # count an occurrence only where it is a whole noun phrase


_TRAINING = TrainConfig(
    learning_rate=0.004,
    decay=0.86,
    weight_decay=0.15,
    average=0.99,
    clip=1.0,
    epochs=10,
    patience=4,
)


@dataclasses.dataclass(frozen=True)
class Config(Sections):
    graph: GraphConfig = GraphConfig()
    features: FeatureConfig = FeatureConfig()
    network: NetworkConfig = NetworkConfig()
    fallback: FallbackConfig = FallbackConfig()
    data: DataConfig = DataConfig()
    ranking: RankingConfig = RankingConfig()
    training: TrainConfig = _TRAINING
    phrases: PhraseConfig = PhraseConfig()

    def __post_init__(self) -> None:
        super().__post_init__()
        network = self.network
        unheeded = network.layer in _WITHOUT_ATTENTION
        unused = {
            "graph.edge_features needs a layer that attends": self.graph.edge_features and unheeded,
            "network.attention_dropout needs a layer that attends": (
                network.attention_dropout and unheeded
            ),
            "graph.passages needs network.scorer": self.graph.passages and not network.scorer,
            "fallback.words needs network.word_head": self.fallback.words and not network.word_head,
        }
        for message, found in unused.items():
            if found:
                raise InputError(message)

    @property
    def scored(self) -> FeatureConfig | None:
        """Give the features, unless the network is the word classifier, which takes none."""
        return self.features if self.network.scorer else None

    @property
    def word_features(self) -> tuple[str, ...]:
        beta = ["beta"] if self.network.beta_feature else []
        return ("glocal_paper", *beta, *(self.scored.words if self.scored else ()))


PRESETS: dict[str, dict[str, dict[str, Any]]] = {
    "default": {},
    "paper": {
        "phrases": PLAIN_PHRASES,
        "graph": {"words": "nouns", "log_beta": False},
        "network": {
            "width": 16,
            "vector_width": 300,
            "dropout": 0.5,
            "scorer": False,
        },
        "data": {"cuts": 0, "foreign": 0.0},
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


def stored_config(sections: Mapping[str, Mapping[str, Any]]) -> Config:
    """Read a saved model's settings. Those that an older format lacks get the values it implied."""
    format_1 = Config().updated(
        phrases=PLAIN_PHRASES,
        graph={"edge_features": False, "passages": False},
        features={
            "phrases": FORMAT_1_PHRASES,
            "words": FORMAT_1_WORDS,
            "shortlist": None,
        },
        network={
            "members": 1,
            "word_head": False,
            "phrase_loops": sections["network"]["layer"].startswith("gcn"),
        },
        fallback={"tfidf": 0.0, "words": 0.0},
        data={"cuts": 0, "foreign": 0.0},
    )
    network = dict(sections["network"])
    if network["layer"] in _WITHOUT_ATTENTION:
        network["attention_dropout"] = 0.0  # format 1 stored any value, and ignored it
    return format_1.updated(**{**sections, "network": network})
