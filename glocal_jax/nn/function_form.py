"""A layer as two pure functions: one makes its parameters, and one applies them."""

import dataclasses
import inspect
from collections.abc import Callable
from inspect import Parameter
from typing import Any, Literal

from jaxtyping import PRNGKeyArray

from glocal_jax.nn import docstrings
from glocal_jax.nn.call_types import LayerFunction
from glocal_jax.nn.common.parameters import InFeatures, Params, initialise
from glocal_jax.nn.layer import Layer

_ARGUMENTS = """
Args:
    key: the source of the initial weights.
    in_features: the width of the input. A bipartite layer also takes a pair: the senders' width
        and the receivers'.
    params: the parameters by name, from the layer's `init_` function or from its module.
"""
_IMPORTS = "from glocal_jax.nn import functional as F"


def _options(layer: type[Layer], function: Literal["init", "call"]) -> dict[str, Parameter]:
    """Give the options that one of the two functions takes."""
    fields = dataclasses.fields(layer)
    taken = {f.name for f in fields if f.metadata.get(function, function == "call")}
    return {name: p for name, p in inspect.signature(layer).parameters.items() if name in taken}


def _with_options(layer: type[Layer], options: dict[str, Any]) -> Layer:
    """Make a definition with only some options set. The rest have their defaults, if any."""
    made = object.__new__(layer)
    vars(made).update(options)
    return made


def _publish(
    function: Any, name: str, layer: type[Layer], signature: inspect.Signature, docstring: str
) -> None:
    function.__name__ = function.__qualname__ = name
    function.__module__ = layer.__module__
    function.__signature__ = signature
    function.__doc__ = docstring


def init_function(
    layer: type[Layer], name: str, example: str, width: str = "in_features"
) -> Callable[..., Params]:
    """Make the function `name(key, in_features, ...)`. `width` renames its second argument."""
    key = Parameter("key", Parameter.POSITIONAL_OR_KEYWORD, annotation=PRNGKeyArray)
    in_features = Parameter(width, Parameter.POSITIONAL_OR_KEYWORD, annotation=InFeatures)
    parameters = [key, in_features, *_options(layer, "init").values()]
    signature = inspect.Signature(parameters, return_annotation=Params)

    def init(*args: Any, **kwargs: Any) -> Params:
        options = signature.bind(*args, **kwargs).arguments
        key, in_features = options.pop("key"), options.pop(width)
        return initialise(_with_options(layer, options)._layout(in_features), key)

    summary, _, _ = docstrings.sections(layer.__doc__)["Text"].partition("\n")
    docstring = docstrings.compose(
        f"Make a layer's parameters. {summary}",
        signature.parameters,
        [*docstrings.inherited(layer), _ARGUMENTS],
        Returns="    A dict of float32 arrays, under the names that the layer's modules use.",
        Example=docstrings.full_example(_IMPORTS, example),
    )
    _publish(init, name, layer, signature, docstring)
    return init


def layer_function(layer: Any, name: str, example: str) -> LayerFunction:
    """Make the function `name(params, x, edges, ...)`, whose keywords include the options."""
    call = inspect.signature(layer.__call__)
    options = {n: p for n, p in _options(layer, "call").items() if n not in call.parameters}
    required = [option for option, p in options.items() if p.kind != Parameter.KEYWORD_ONLY]

    def apply(params: Params, *args: Any, **kwargs: Any) -> Any:
        for option in required:
            if option not in kwargs:
                raise TypeError(f"{name}() needs {option}=, which its parameters do not show")
        chosen = {option: kwargs.pop(option) for option in options if option in kwargs}
        chosen["_params"] = lambda in_features: params
        if "edge_kernel" in params:  # a module is told this width, and a function finds it
            chosen["edge_features"] = params["edge_kernel"].shape[0]
        made: Any = _with_options(layer, chosen)
        return made(*args, **kwargs)

    _, *inputs = call.parameters.values()
    params = Parameter("params", Parameter.POSITIONAL_OR_KEYWORD, annotation=Params)
    keywords = [
        Parameter(option, Parameter.KEYWORD_ONLY, annotation=p.annotation)
        if option in required
        else p
        for option, p in options.items()
    ]
    signature = call.replace(parameters=[params, *inputs, *keywords])
    docstring = docstrings.compose(
        docstrings.sections(layer.__doc__)["Text"],
        signature.parameters,
        [layer.__call__.__doc__, _ARGUMENTS, *docstrings.inherited(layer)],
        Returns=docstrings.sections(layer.__call__.__doc__).get("Returns", ""),
        Example=docstrings.full_example(_IMPORTS, example),
    )
    _publish(apply, name, layer, signature, docstring)
    return apply
