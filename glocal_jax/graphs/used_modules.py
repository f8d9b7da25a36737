"""Find the NNX modules that a user's function may call."""

import gc
import types
from typing import Any

import jax

_LIBRARIES = {"jax", "flax", "numpy", "glocal_jax"}  # whose globals hold no user's model
# Each of these leads to the whole program, or to all that is being traced.
_NOT_SEARCHED = (type, types.ModuleType, types.FrameType, jax.core.Tracer)


def modules_used_by(layer: object) -> list[Any]:
    """Find the NNX modules that a layer is, holds or names, as a lambda names the one it calls."""
    from flax import nnx  # slow to import, and nothing else in `graphs` needs it

    seen: dict[int, object] = {}
    waiting: list[object] = [layer]
    while waiting:
        found = waiting.pop()
        if id(found) in seen or not gc.is_tracked(found) or isinstance(found, _NOT_SEARCHED):
            continue
        seen[id(found)] = found
        if isinstance(found, types.FunctionType):
            waiting += [found.__closure__, found.__defaults__, found.__kwdefaults__, vars(found)]
            waiting += _globals_of(found, nnx.Module)
        else:
            waiting += gc.get_referents(found)
            if callable(found) and not isinstance(found, nnx.Module):
                waiting.append(type(found).__call__)
    return [found for found in seen.values() if isinstance(found, nnx.Module)]


def _globals_of(function: types.FunctionType, kind: type) -> list[object]:
    """Give the globals that a function names, and anything of `kind` that it names as `x.model`."""
    scope = function.__globals__
    if scope.get("__name__", "").partition(".")[0] in _LIBRARIES:
        return []
    names = _names_in(function.__code__)
    named = [scope[name] for name in names & scope.keys()]
    owners = [vars(owner) for owner in named if isinstance(owner, types.ModuleType | type)]
    members = [owner.get(name) for owner in owners for name in names]
    return named + [member for member in members if isinstance(member, kind)]


def _names_in(code: types.CodeType) -> set[str]:
    inner = [constant for constant in code.co_consts if isinstance(constant, types.CodeType)]
    return set(code.co_names).union(*map(_names_in, inner))
