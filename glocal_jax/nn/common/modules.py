"""A layer as an NNX module, which derives from its definition first and then from a class here."""

import inspect
import itertools
from dataclasses import KW_ONLY, InitVar, field
from typing import Any, TypeVar, dataclass_transform

import jax
from flax import nnx
from jaxtyping import PRNGKeyArray

from glocal_jax import ops
from glocal_jax.nn.common.parameters import InFeatures, Params, initialise
from glocal_jax.nn.docstrings import complete_module
from glocal_jax.nn.layer import MessagePassing, Module, definition
from glocal_jax.ops.randomness import check_rate

T = TypeVar("T")

_UNSEEDED = 0x676C6F63  # a seed far from those that people choose
_unseeded_count = itertools.count()


def fresh_rngs() -> nnx.Rngs:
    """Give random streams that differ from all given before, and repeat from run to run."""
    return nnx.Rngs(jax.random.fold_in(jax.random.key(_UNSEEDED), next(_unseeded_count)))


@dataclass_transform(eq_default=False, field_specifiers=(field,))
def nnx_form(cls: type[T]) -> type[T]:
    """Give an NNX module its constructor and its full docstring."""
    complete_module(definition(cls), "from flax import nnx\nfrom glocal_jax import nn")
    return cls


class ConstructorSignature:
    """Shows `help` the arguments of `__init__`, which NNX's metaclass hides."""

    def __get__(self, instance: object, owner: Any) -> inspect.Signature | None:
        if instance is not None:
            return None
        _, *parameters = inspect.signature(owner.__init__).parameters.values()
        return inspect.Signature(
            [
                p.replace(annotation=p.annotation.type) if isinstance(p.annotation, InitVar) else p
                for p in parameters
            ]
        )


@definition
class NnxLayer(Module, nnx.Module):
    """Makes the parameters when it is built, and holds each as an attribute.

    Args:
        rngs: the source of the initial weights, and of dropout's keys if the layer has dropout.
    """

    __signature__ = ConstructorSignature()

    def _make_params(self, in_features: InFeatures, rngs: nnx.Rngs) -> None:
        if isinstance(self, MessagePassing):
            ops.check_backend(self.backend)
        layout = self._layout(in_features)
        self._names = tuple(layout)
        for name, value in initialise(layout, rngs.params(), self.param_dtype).items():
            setattr(self, name, nnx.Param(value))

    def _params(self, in_features: InFeatures) -> Params:
        return {name: getattr(self, name)[...] for name in self._names}


@definition
class NnxConvolution(NnxLayer):
    """Is told its input's width.

    Args:
        in_features: the width of the input. A bipartite layer also takes a pair: the senders'
            width and the receivers'.
    """

    in_features: InFeatures
    _: KW_ONLY
    rngs: InitVar[nnx.Rngs]

    def __post_init__(self, rngs: nnx.Rngs) -> None:
        if isinstance(self.in_features, list):
            self.in_features = tuple(self.in_features)
        self._make_params(self.in_features, rngs)


class NnxAttention(NnxConvolution):
    """Also has a stream of dropout keys, from when its rate is first above 0."""

    dropout: float
    rngs: Any  # the constructor's argument, and then the stream or None

    def __post_init__(self, rngs: nnx.Rngs) -> None:
        super().__post_init__(rngs)
        self.deterministic = False
        self.rngs = rngs["dropout"].fork() if self.dropout else None

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "dropout":
            check_rate(value)
            built_without_stream = "rngs" in vars(self) and self.rngs is None
            if value and built_without_stream:
                self.rngs = nnx.data(fresh_rngs()["dropout"].fork())
        super().__setattr__(name, value)

    def _dropout_key(
        self, key: PRNGKeyArray | None, deterministic: bool | None
    ) -> PRNGKeyArray | None:
        if self.deterministic if deterministic is None else deterministic:
            return None
        return self.rngs() if key is None else key

    def set_view(self, deterministic: bool | None = None) -> None:
        """Take the setting of `nnx.view`.

        Args:
            deterministic: whether dropout is off; None leaves it as it is.
        """
        if deterministic is not None:
            self.deterministic = deterministic
