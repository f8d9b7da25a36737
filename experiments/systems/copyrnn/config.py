"""CopyRNN's settings. The defaults suit one CPU core; docs/reproduction.md has the paper's."""

import dataclasses
from typing import Literal

from glocal_jax.settings import BelowOne, Checked, Count, Sections
from glocal_jax.training.config import TrainConfig


@dataclasses.dataclass(frozen=True)
class SourceConfig(Checked):
    part: Literal["text", "abstract"] = "text"  # "abstract" is the title and the abstract
    tokens: Count = 1024  # the encoder reads the first so many
    corpora: tuple[str, ...] = ("semeval", "schutz", "krapivin")  # whose training splits it learns


@dataclasses.dataclass(frozen=True)
class GeneratorConfig(Checked):
    vocabulary: Count = 6000  # stems that have an embedding, and can be written without copying
    embedding: Count = 64
    hidden: Count = 128  # of the decoder, and of the encoder's two directions together
    dropout: BelowOne = 0.25
    pretrained: bool = True  # start the embeddings from the word vectors
    phrases: Count = 8  # of a document that a step trains on, drawn anew in each epoch
    depth: Count = 6  # a phrase's most words, and its end
    beam: Count = 50


_TRAINING = TrainConfig(
    learning_rate=0.004, decay=0.7, clip=1.0, average=0.99, epochs=5, patience=3, batch_size=16
)


@dataclasses.dataclass(frozen=True)
class Settings(Sections):
    source: SourceConfig = SourceConfig()
    copyrnn: GeneratorConfig = GeneratorConfig()
    training: TrainConfig = _TRAINING
