"""A layer as a Linen module, which derives from its definition first and then from `LinenLayer`."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

from flax import linen
from jaxtyping import PRNGKeyArray

from glocal_jax.nn.common.parameters import InFeatures, Params
from glocal_jax.nn.docstrings import complete_module
from glocal_jax.nn.layer import Module

T = TypeVar("T")


def linen_form(cls: type[T]) -> type[T]:
    """Give a Linen module its full docstring."""
    complete_module(cls, "from glocal_jax.nn import linen")
    return cls


def _compact(method: Callable) -> Callable:
    """Mark a copy of a method as compact. The other forms share the original."""

    @functools.wraps(method)
    def call(self: linen.Module, *args: Any, **kwargs: Any) -> Any:
        return method(self, *args, **kwargs)

    return linen.compact(call)


class LinenLayer(Module, linen.Module):
    """Makes the parameters at the first call, when it sees its input's width."""

    def __init_subclass__(cls, **options: Any) -> None:
        # Linen stores a submodule's parameters under its class's name, as in "GATConv_0".
        cls.__name__ = cls.__name__.removeprefix("Linen")
        if LinenLayer in cls.__bases__:  # Linen wraps only the methods that a class itself holds
            cls.__call__ = _compact(cls.__call__)  # type: ignore[method-assign]
        super().__init_subclass__(**options)

    @linen.nowrap
    def _params(self, in_features: InFeatures) -> Params:
        layout = self._layout(in_features)
        return {name: self.param(name, *entry, self.param_dtype) for name, entry in layout.items()}

    @linen.nowrap
    def _dropout_key(
        self, key: PRNGKeyArray | None, deterministic: bool | None
    ) -> PRNGKeyArray | None:
        if deterministic:
            return None
        return self.make_rng("dropout") if key is None else key
