"""Settings of the training loop."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Literal, Self, get_args, get_origin

from glocal_jax.errors import InputError


@dataclasses.dataclass(frozen=True)
class TrainConfig:
    learning_rate: float = 0.001  # Adam's; an optimiser given to `fit` has its own
    decay: float = 1.0  # what the learning rate is multiplied by after each epoch
    l2: float = 0.0  # adds l2 / 2 times the squared weights to the loss; biases are exempt
    weight_decay: float = 0.0  # decoupled, as in AdamW; biases are exempt
    clip: float = 0.0  # the largest gradient norm; 0 for no limit
    average: float = 0.0  # validate and keep a moving average of the weights, with this decay
    epochs: int = 200  # the most to run
    patience: int = 20  # stop after this many epochs with no better validation score
    batch_size: int = 8  # for callers that make the batches; `fit` itself takes them as they come
    seed: int = 0


class Sections:
    """A frozen dataclass whose fields are frozen dataclasses of settings."""

    def __post_init__(self) -> None:
        for name, section in vars(self).items():
            for field in dataclasses.fields(section):
                value, choices = getattr(section, field.name), get_args(field.type)
                if get_origin(field.type) is Literal and value not in choices:
                    raise InputError(
                        f"{name}.{field.name} must be one of {', '.join(choices)}, not {value!r}"
                    )

    def updated(self, **sections: Mapping[str, Any]) -> Self:
        """Override fields by section: `config.updated(training={"seed": 1})`."""
        changed = {n: dataclasses.replace(getattr(self, n), **v) for n, v in sections.items()}
        return type(self)(**vars(self) | changed)

    def with_preset(self, presets: Mapping[str, Mapping[str, Any]], name: str) -> Self:
        if name not in presets:
            raise ValueError(f"the presets are {', '.join(presets)}, not {name!r}")
        return self.updated(**presets[name])
