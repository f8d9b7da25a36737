"""What the NNX modules share: holding parameters, showing a signature, and keys for dropout."""

import inspect
import itertools
from typing import Any

import jax
from flax import nnx
from jaxtyping import PRNGKeyArray

from glocal_jax.nn.common.parameters import Params
from glocal_jax.ops.randomness import check_rate

_UNSEEDED = 0x676C6F63  # a seed far from those that people choose
_unseeded_count = itertools.count()


def fresh_rngs() -> nnx.Rngs:
    """Give random streams that differ from all given before, and repeat from run to run."""
    return nnx.Rngs(jax.random.fold_in(jax.random.key(_UNSEEDED), next(_unseeded_count)))


def set_params(module: Any, params: Params) -> None:
    """Make each parameter an attribute of the module, under its own name."""
    module._names = tuple(params)
    for name, value in params.items():
        setattr(module, name, nnx.Param(value))


def get_params(module: Any) -> Params:
    """Give the present values of the parameters that `set_params` made."""
    return {name: getattr(module, name)[...] for name in module._names}


class ConstructorSignature:
    """Shows `help` the arguments of `__init__`, which NNX's metaclass hides."""

    def __get__(self, instance: object, owner: Any) -> inspect.Signature | None:
        if instance is not None:
            return None
        _, *parameters = inspect.signature(owner.__init__).parameters.values()
        return inspect.Signature(parameters)


class DropoutModule(nnx.Module):
    """A module with a rate of dropout, and its own stream of keys once that rate is above 0."""

    def __init__(self, dropout: float, rngs: nnx.Rngs) -> None:
        self.dropout = dropout
        self.deterministic = False
        self.rngs: Any = rngs["dropout"].fork() if dropout else None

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
        """Give this call's key, or None for no dropout."""
        if deterministic is None:
            deterministic = self.deterministic
        if deterministic or not self.dropout:
            return None
        return self.rngs() if key is None else key

    def set_view(self, deterministic: bool | None = None) -> None:
        """Take the setting of `nnx.view`.

        Args:
            deterministic: whether dropout is off; None leaves it as it is.
        """
        if deterministic is not None:
            self.deterministic = deterministic
