"""CopyRNN's settings. The defaults suit one CPU core; docs/reproduction.md has the paper's."""

import dataclasses
from typing import Literal

from glocal_jax.training.config import Sections, TrainConfig


@dataclasses.dataclass(frozen=True)
class SourceConfig:
    part: Literal["text", "abstract"] = "text"  # "abstract" is the title and the abstract
    tokens: int = 1024  # the encoder reads the first so many
    corpora: tuple[str, ...] = ("semeval", "schutz", "krapivin")  # whose training splits it learns


@dataclasses.dataclass(frozen=True)
class GeneratorConfig:
    vocabulary: int = 6000  # stems that have an embedding, and can be written without copying
    embedding: int = 64
    hidden: int = 128  # of the decoder, and of the encoder's two directions together
    dropout: float = 0.25
    pretrained: bool = True  # start the embeddings from the word vectors
    phrases: int = 8  # of a document that a step trains on, drawn anew in each epoch
    depth: int = 6  # a phrase's most words, and its end
    beam: int = 50


_TRAINING = TrainConfig(
    learning_rate=0.004, decay=0.7, clip=1.0, average=0.99, epochs=5, patience=3, batch_size=16
)


@dataclasses.dataclass(frozen=True)
class Settings(Sections):
    source: SourceConfig = SourceConfig()
    copyrnn: GeneratorConfig = GeneratorConfig()
    training: TrainConfig = _TRAINING
