"""Convert the network inside a PyG GIN to NNX, with its weights and its running statistics."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array

from glocal_jax.nn.pyg.weights import NAMES, mlp_steps, read_pyg

# For each activation of PyTorch's, ours with the same settings.
_ACTIVATIONS: dict[str, Callable[[Any], Callable]] = {
    "ReLU": lambda _: nnx.relu,
    "LeakyReLU": lambda step: functools.partial(nnx.leaky_relu, negative_slope=step.negative_slope),
    "ELU": lambda step: functools.partial(nnx.elu, alpha=step.alpha),
    "GELU": lambda step: functools.partial(nnx.gelu, approximate=step.approximate == "tanh"),
    "SiLU": lambda _: nnx.silu,
    "Sigmoid": lambda _: nnx.sigmoid,
    "Tanh": lambda _: nnx.tanh,
}


class TorchBatchNorm(nnx.BatchNorm):
    """Flax's BatchNorm, but its running variance is the unbiased one, as PyTorch's is."""

    def __call__(
        self, x: Array, use_running_average: bool | None = None, *, mask: Array | None = None
    ) -> Array:
        kept = self.momentum * self.var[...]
        out = super().__call__(x, use_running_average, mask=mask)
        if not (self.use_running_average if use_running_average is None else use_running_average):
            count = x.shape[0] if mask is None else jnp.sum(mask)
            self.var[...] = kept + (self.var[...] - kept) * count / jnp.maximum(count - 1, 1)
        return out


def fill(module: nnx.Module, arrays: dict[str, np.ndarray]) -> None:
    """Set some of a module's variables, each in its own type."""
    for name, array in arrays.items():
        variable = getattr(module, name)
        variable[...] = jnp.asarray(array, variable.dtype)


def convert_mlp(network: Any, rngs: nnx.Rngs, options: dict[str, Any]) -> nnx.Sequential:
    """Convert each step, in its own training mode. The types and precision in `options` apply."""
    converted: dict[int, Callable] = {}  # by identity, so that a step used twice stays one
    steps = list(mlp_steps(network))
    for step in steps:
        if id(step) not in converted:
            converted[id(step)] = ours = _counterpart(step, rngs, options)
            if isinstance(ours, nnx.Module) and type(step).__name__ in NAMES:
                fill(ours, read_pyg(step))
    return nnx.Sequential(*(converted[id(step)] for step in steps))


def _counterpart(step: Any, rngs: nnx.Rngs, options: dict[str, Any]) -> Callable:
    kind, is_torch_s = type(step).__name__, type(step).__module__.startswith("torch.nn.")
    shared = {name: value for name, value in options.items() if name.endswith("dtype")}
    shared["rngs"] = nnx.Rngs(0)  # the weights that it draws are replaced
    if kind == "Linear":
        outputs, inputs = step.weight.shape
        precision = options.get("precision")
        return nnx.Linear(
            inputs, outputs, use_bias=step.bias is not None, precision=precision, **shared
        )
    if kind == "Dropout":
        return nnx.Dropout(step.p, deterministic=not step.training, rngs=rngs)
    if is_torch_s and kind in _ACTIVATIONS:
        return _ACTIVATIONS[kind](step)
    if is_torch_s and kind in ("LayerNorm", "BatchNorm1d"):
        shared |= {"use_scale": step.weight is not None, "use_bias": step.bias is not None}
        shared |= {"epsilon": step.eps, "use_fast_variance": False}
        if kind == "BatchNorm1d":
            return _batch_norm(step, shared)
        if len(step.normalized_shape) == 1:
            return nnx.LayerNorm(step.normalized_shape[0], **shared)
    raise ValueError(
        f"{type(step).__module__}.{kind} inside a GIN has no counterpart; pass the network as an "
        "NNX module with the same weighted layers, as mlp=, and their weights are copied into it"
    )


def _batch_norm(step: Any, settings: dict[str, Any]) -> TorchBatchNorm:
    if step.momentum is None or not step.track_running_stats:
        raise ValueError(
            "a BatchNorm inside a GIN has a counterpart only with a momentum and with "
            "track_running_stats=True"
        )
    frozen, momentum = not step.training, 1 - step.momentum
    return TorchBatchNorm(
        step.num_features, use_running_average=frozen, momentum=momentum, **settings
    )


def copy_into_mlp(network: Any, mlp: Any) -> None:
    """Copy the weights of PyG's network into the one that the user wrote for it.

    Two sequences of layers are matched in order, and other modules by their attributes' names. A
    function, or a module with no weights, is left as it is.
    """
    if not isinstance(mlp, nnx.Module) or not _has_weights(mlp):
        return
    theirs: dict[Any, Any]
    ours: dict[Any, Any]
    their_steps = [step for step in mlp_steps(network) if _has_tensors(step)]
    our_steps = [
        step for step in _steps(mlp) if isinstance(step, nnx.Module) and _has_weights(step)
    ]
    if all(map(_is_leaf, our_steps)) and all(type(s).__name__ in NAMES for s in their_steps):
        theirs, ours = dict(enumerate(their_steps)), dict(enumerate(our_steps))
    else:
        named = network.named_modules()
        theirs = {name: module for name, module in named if _has_tensors(module, recurse=False)}
        ours = {".".join(map(str, path)): m for path, m in nnx.iter_modules(mlp) if _is_leaf(m)}

    arrays = {at: read_pyg(m) if type(m).__name__ in NAMES else None for at, m in theirs.items()}
    for at, found in arrays.items():
        shapes = found and {name: array.shape for name, array in found.items()}
        if at not in ours or shapes != _shapes(ours[at]):
            raise ValueError(
                f"mlp= has no layer to take the weights of {theirs[at]} inside the GIN; give it "
                "the same weighted layers, in the same order or under the same names"
            )
    for at, found in arrays.items():
        fill(ours[at], found or {})


def _steps(mlp: Any) -> Iterator[Any]:
    if isinstance(mlp, nnx.Sequential):
        for step in mlp.layers:
            yield from _steps(step)
    else:
        yield mlp


def _has_tensors(step: Any, recurse: bool = True) -> bool:
    return hasattr(step, "parameters") and bool([*step.parameters(recurse), *step.buffers(recurse)])


def _shapes(module: nnx.Module) -> dict[str, tuple[int, ...]]:
    """Give the shapes of the weights and statistics that a module itself holds."""
    own = vars(module).items()
    return {name: v.shape for name, v in own if isinstance(v, nnx.Param | nnx.BatchStat)}


def _is_leaf(module: nnx.Module) -> bool:
    return bool(_shapes(module))


def _has_weights(module: nnx.Module) -> bool:
    return any(_is_leaf(inner) for _, inner in nnx.iter_modules(module))
