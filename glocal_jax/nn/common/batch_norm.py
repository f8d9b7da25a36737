"""Call the MLP of a GIN so that its batch normalisation leaves out the padding nodes.

Padding nodes never send to real ones, so other layers need no mask. But a BatchNorm in training
takes its statistics over all the rows that it is given.
"""

import contextlib
import functools
import inspect
import threading
from collections.abc import Callable, Iterator
from typing import Any

import jax.numpy as jnp
import numpy as np
from flax import linen, nnx
from jaxtyping import Array, ArrayLike, Bool
from jraph import GraphsTuple

from glocal_jax.graphs.edges import Edges
from glocal_jax.graphs.sharding import on_any_mesh
from glocal_jax.graphs.used_modules import modules_used_by

FindMask = Callable[[], Array | None]  # gives which nodes are real, or None if that is not known

_CHANGING_NORMS = threading.RLock()  # since threads may share a model


def mask_finder(x: object, edges: Edges, mask: ArrayLike | None) -> FindMask:
    """Check a layer's `mask`. Most MLPs need none, so the real nodes are found only on demand."""
    n_node = edges.n_receiver
    if mask is not None and np.shape(mask) not in ((), (n_node,), (n_node, 1)):
        raise ValueError(
            f"mask needs True or False for each of {n_node} nodes, not shape {np.shape(mask)}"
        )
    return functools.partial(_real_nodes, mask, edges, isinstance(x, GraphsTuple))


@on_any_mesh
def _real_nodes(mask: ArrayLike | None, edges: Edges, from_graph: bool) -> Array | None:
    n_node = edges.n_receiver
    if mask is not None:
        return jnp.asarray(mask, bool) if np.ndim(mask) else jnp.full(n_node, mask, bool)
    is_one_graph = from_graph if edges.n_node is None else edges.n_node.shape == (1,)
    if is_one_graph:  # padding would be a second graph
        return jnp.ones(n_node, bool)
    return _before_padding(edges) if from_graph else None


def _before_padding(edges: Edges) -> Bool[Array, " node"]:
    """Find a batch's real nodes. Its padding is the last graph with nodes, and has only loops."""
    ends = jnp.cumsum(jnp.asarray(edges.n_node))
    last_start = jnp.max(ends, where=ends < edges.n_receiver, initial=0)
    joins_two_nodes = edges.present() & (edges.senders != edges.receivers)
    last_is_real = jnp.any(joins_two_nodes & (edges.receivers >= last_start))
    return (jnp.arange(edges.n_receiver) < last_start) | last_is_real


def apply_mlp(mlp: Callable[..., Array], rows: Array, find_mask: FindMask) -> Array:
    """Apply `mlp`, giving the mask to each Flax BatchNorm in it, and to an MLP that takes one."""

    def mask_linen(call: Callable, args: tuple, kwargs: dict, context: Any) -> Any:
        if isinstance(context.module, linen.BatchNorm) and context.method_name == "__call__":
            return _linen_batch_norm(context.module, call, find_mask, *args, **kwargs)
        return call(*args, **kwargs)

    with _intercepting_nnx_norms(mlp, find_mask), linen.intercept_methods(mask_linen):
        return _with_mask(mlp, find_mask)(rows)


def _takes_mask(function: Any) -> bool:
    """Say whether the user's own function or module has an argument `mask`.

    In Flax's modules, such as LayerNorm, that argument may mean something else.
    """
    if not callable(function) or type(function).__module__.startswith("flax."):
        return False
    if isinstance(function, nnx.BatchNorm):  # it is intercepted, and asks only in training
        return False
    try:
        return "mask" in inspect.signature(function).parameters
    except ValueError:  # a function that is written in C may have no signature
        return False


def _with_mask(function: Callable[..., Array], find_mask: FindMask) -> Callable[..., Array]:
    """Give the mask to a function, or to each step of a `Sequential`, that takes one."""
    if type(function) is nnx.Sequential:
        return nnx.Sequential(*(_with_mask(step, find_mask) for step in function.layers))
    mask = find_mask() if _takes_mask(function) else None
    return function if mask is None else functools.partial(function, mask=mask)


def _mask_for(x: Array, given: Array | None, find_mask: FindMask) -> Array:
    """Give a mask that broadcasts to `x`: the one that the MLP passed, or else the layer's."""
    mask = find_mask() if given is None else given
    if mask is None:
        raise ValueError(
            "the MLP has a BatchNorm in training, which must leave out padding nodes: pass "
            "mask=jraph.get_node_padding_mask(batch), or mask=True if there is no padding"
        )
    if jnp.ndim(mask) == 1 and mask.shape[0] == x.shape[0]:
        return jnp.expand_dims(mask, range(1, x.ndim))
    return mask


@contextlib.contextmanager
def _intercepting_nnx_norms(mlp: object, find_mask: FindMask) -> Iterator[None]:
    """Make each NNX BatchNorm that the MLP uses a `_MaskedBatchNorm`, for a while.

    NNX has nothing like Linen's `intercept_methods`. A copy of the MLP with other norms in it would
    not do, since a plain function goes on calling the norms that it names.
    """
    norms = [module for module in modules_used_by(mlp) if isinstance(module, nnx.BatchNorm)]
    with contextlib.ExitStack() as undo:
        for norm in norms:
            undo.enter_context(_CHANGING_NORMS)
            if not isinstance(norm, _MaskedBatchNorm):  # else a GIN around this one has done it
                undo.callback(object.__setattr__, norm, "__class__", type(norm))
                undo.callback(vars(norm).pop, "_find_mask")
                vars(norm)["_find_mask"] = find_mask
                object.__setattr__(norm, "__class__", _masked_class(type(norm)))
        yield


@functools.cache
def _masked_class(kind: type) -> type:
    """Add masking to a class: before its own call if that has Flax's arguments, or else after."""
    arguments = list(inspect.signature(kind.__call__).parameters)
    is_like_flax = arguments[2:] == ["use_running_average", "mask"]
    bases = (_MaskedBatchNorm, kind) if is_like_flax else (kind, _MaskedBatchNorm)
    return type(kind.__name__, bases, {})


class _MaskedBatchNorm(nnx.BatchNorm):
    """A BatchNorm that, in training, leaves out the padding nodes of the layer that calls it."""

    _find_mask: FindMask

    def __call__(
        self, x: Array, use_running_average: bool | None = None, *, mask: Array | None = None
    ) -> Array:
        if self.use_running_average if use_running_average is None else use_running_average:
            return super().__call__(x, use_running_average)
        mask = _mask_for(x, mask, self._find_mask)
        # On one device of several, a batch may be all padding. It must not change the statistics.
        is_empty = ~jnp.any(mask)
        mean, variance = self.mean[...], self.var[...]
        out = super().__call__(x, use_running_average, mask=mask | is_empty)
        self.mean[...] = jnp.where(is_empty, mean, self.mean[...])
        self.var[...] = jnp.where(is_empty, variance, self.var[...])
        return out


def _linen_batch_norm(
    norm: linen.BatchNorm,
    call: Callable[..., Array],
    find_mask: FindMask,
    x: Array,
    use_running_average: bool | None = None,
    *,
    mask: Array | None = None,
) -> Array:
    is_frozen = norm.use_running_average if use_running_average is None else use_running_average
    if is_frozen or norm.is_initializing():
        return call(x, use_running_average)
    mask = _mask_for(x, mask, find_mask)
    is_empty = ~jnp.any(mask)
    before: dict[str, Array] = {
        name: norm.get_variable("batch_stats", name) for name in ("mean", "var")
    }
    out = call(x, use_running_average, mask=mask | is_empty)
    for name, old in before.items():
        new: Array = norm.get_variable("batch_stats", name)
        norm.put_variable("batch_stats", name, jnp.where(is_empty, old, new))
    return out
