"""Our layers from PyG's, with their settings and weights. PyG itself is not imported."""

from collections.abc import Callable, Iterator
from typing import Any

import jax.numpy as jnp
import numpy as np
from flax import nnx

from glocal_jax.nn.common.modules import fresh_rngs
from glocal_jax.nn.pyg.counterparts import COUNTERPARTS, ConvertedLayer


def from_pyg(layer: Any, **options: Any) -> ConvertedLayer:
    """Convert a PyG layer, with its settings, its weights and its training mode.

    Args:
        layer: a `GATConv`, `GATv2Conv`, `TransformerConv`, `GCNConv`, `ChebConv`, `SAGEConv`,
            `GINConv`, `GINEConv` or `GraphNorm`. A GIN's network may hold `Linear` and `ReLU`.
        **options: further arguments of our module, such as `backend`, or a GIN's `mlp`. Without
            `rngs`, each converted layer gets a dropout stream unlike any other's.

    Returns:
        Our NNX module of the same name, which gives the same outputs and gradients.

    Raises:
        TypeError: if the layer has no counterpart.
        ValueError: if one of its settings has none, or it is lazy and has never been called.

    Example:
        >>> from glocal_jax import nn
        >>> from torch_geometric.nn import SAGEConv  # doctest: +SKIP
        >>> nn.from_pyg(SAGEConv(5, 8)).root_kernel.shape  # doctest: +SKIP
        (5, 8)
    """
    kind = type(layer).__name__
    if kind not in COUNTERPARTS:
        raise TypeError(f"{kind} has no counterpart; these have: {', '.join(COUNTERPARTS)}")
    counterpart = COUNTERPARTS[kind]
    _check_settings(layer, counterpart.supported)
    if any(type(p).__name__ == "UninitializedParameter" for p in layer.parameters()):
        raise ValueError(f"this {kind} is lazy and has no weights yet; call it once first")
    arguments = {"rngs": fresh_rngs(), **counterpart.arguments(layer), **options}
    if hasattr(layer, "nn") and "mlp" not in options:
        types = {name: value for name, value in options.items() if name.endswith("dtype")}
        arguments["mlp"] = _convert_mlp(layer.nn, types)
    module = counterpart.ours(**arguments)
    _copy_weights(layer, module, counterpart.names)
    if not layer.training:
        module.eval()
    return module


def _check_settings(layer: Any, supported: dict[str, tuple]) -> None:
    for setting, values in supported.items():
        if setting == "fill_value" and not (layer.edge_dim and layer.add_self_loops):
            continue  # it has no effect
        found = getattr(layer, setting)
        if str(found) not in map(str, values):
            allowed = " or ".join(repr(value) for value in values if value != "sum")
            raise ValueError(
                f"{type(layer).__name__} has a counterpart with {setting}={allowed} only, "
                f"not {found!r}"
            )


def _copy_weights(theirs: Any, ours: nnx.Module, names: dict[str, str]) -> None:
    """Fill a module's own parameters, but not those of modules inside it."""
    # A bipartite GATConv calls the senders' projection "lin_src".
    weights = {name.replace("lin_src", "lin"): w for name, w in theirs.state_dict().items()}
    for name, param in vars(ours).items():
        if isinstance(param, nnx.Param):
            array = _read(weights, names.get(name, name))
            param[...] = jnp.asarray(array.reshape(param.shape), param.dtype)


def _read(weights: dict[str, Any], name: str) -> np.ndarray:
    if "*" in name:
        names = (name.replace("*", str(k)) for k in range(len(weights)))
        return np.stack([_read(weights, each) for each in names if each in weights])
    array = weights[name].cpu().double().numpy()
    return array.T if name.endswith("weight") else array  # a linear map's is [out, in]


def _steps(network: Any) -> Iterator[Any]:
    """Give a network's steps in order, with PyTorch's `Sequential` and PyG's `MLP` unfolded."""
    kind = type(network).__name__
    if kind == "Sequential" and type(network).__module__.startswith("torch.nn"):
        for step in network:
            yield from _steps(step)
    elif kind == "MLP" and type(network).__module__.startswith("torch_geometric"):
        if any(network.dropout):
            raise ValueError("a GIN's MLP with dropout has no counterpart; pass your own as mlp=")
        for linear, norm in zip(network.lins, network.norms, strict=False):
            yield from (step for step in (linear, norm, network.act) if step is not None)
        if network.plain_last:
            yield network.lins[-1]
    else:
        yield network


def _convert_mlp(network: Any, types: dict[str, Any]) -> nnx.Sequential:
    linears: dict[int, nnx.Linear] = {}  # by identity, so that tied weights stay tied
    steps: list[Callable] = []
    for step in _steps(network):
        kind = type(step).__name__
        if kind == "Linear":
            steps.append(linears.setdefault(id(step), _convert_linear(step, types)))
        elif kind == "ReLU":
            steps.append(nnx.relu)
        elif kind != "Identity":
            raise ValueError(
                f"{kind} inside a GIN has no counterpart, as Linear and ReLU have; "
                "pass your own network as mlp="
            )
    return nnx.Sequential(*steps)


def _convert_linear(linear: Any, types: dict[str, Any]) -> nnx.Linear:
    outputs, inputs = linear.weight.shape
    use_bias = linear.bias is not None
    ours = nnx.Linear(inputs, outputs, use_bias=use_bias, **types, rngs=nnx.Rngs(0))
    _copy_weights(linear, ours, {"kernel": "weight"})
    return ours
