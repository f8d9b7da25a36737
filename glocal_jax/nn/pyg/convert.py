"""`from_pyg`: one of our layers from one of PyG's, or a refusal where the two would differ."""

from typing import Any

from flax import nnx

from glocal_jax.nn.common.modules import fresh_rngs
from glocal_jax.nn.pyg.counterparts import COUNTERPARTS
from glocal_jax.nn.pyg.mlp import convert_mlp, copy_into_mlp, fill
from glocal_jax.nn.pyg.weights import read_pyg

_THEIR_MODULES = "torch.nn.modules.", "torch_geometric.nn."
_METHODS = "forward", "message", "aggregate", "update", "edge_update", "message_and_aggregate"


def from_pyg(layer: Any, **options: Any) -> Any:
    """Convert a PyG layer, with its settings, its weights and its training mode.

    Args:
        layer: a `GATConv`, `GATv2Conv`, `TransformerConv`, `GCNConv`, `ChebConv`, `SAGEConv`,
            `GINConv`, `GINEConv` or `GraphNorm`. A GIN's network may be PyG's `MLP`, or a
            `Sequential` of `Linear`, `BatchNorm1d`, `LayerNorm`, `Dropout` and usual activations.
        **options: further arguments of our module, such as `backend`. For any other network in a
            GIN, give an NNX module as `mlp`; the network's weights are copied into it. Without
            `rngs`, each converted layer gets a dropout stream unlike any other's.

    Returns:
        Our NNX module of the same name, which gives the same outputs and gradients.

    Raises:
        TypeError: if the layer, or a module in it, is not of a class that has a counterpart. A
            subclass has none.
        ValueError: if one of its settings has no counterpart, a hook may change its results, or it
            is lazy and has never been called.

    Example:
        >>> from glocal_jax import nn
        >>> from torch_geometric.nn import SAGEConv  # doctest: +SKIP
        >>> nn.from_pyg(SAGEConv(5, 8)).root_kernel.shape  # doctest: +SKIP
        (5, 8)
    """
    kind = type(layer).__name__
    if kind not in COUNTERPARTS or not type(layer).__module__.startswith("torch_geometric.nn."):
        raise TypeError(
            f"{type(layer).__module__}.{kind} has no counterpart; only these classes of PyG's own "
            f"have: {', '.join(COUNTERPARTS)}"
        )
    counterpart = COUNTERPARTS[kind]
    _check_settings(layer, counterpart.supported)
    if any(type(p).__name__ == "UninitializedParameter" for p in layer.parameters()):
        raise ValueError(f"this {kind} is lazy and has no weights yet; call it once first")
    _check_unaltered(layer, has_own_mlp="mlp" in options)

    arguments = {"rngs": fresh_rngs(), **counterpart.arguments(layer), **options}
    if "mlp" in options and hasattr(layer, "nn"):
        copy_into_mlp(layer.nn, options["mlp"])
        if isinstance(options["mlp"], nnx.Module) and not layer.training:
            options["mlp"].eval()
    elif hasattr(layer, "nn"):
        arguments["mlp"] = convert_mlp(layer.nn, arguments["rngs"], options)
    module = counterpart.ours(**arguments)
    _copy_weights(layer, module)
    if hasattr(module, "deterministic"):
        module.deterministic = not layer.training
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


def _check_unaltered(layer: Any, has_own_mlp: bool) -> None:
    """Refuse a layer that may compute something other than its class says."""
    for path, module in layer.named_modules():
        where = f"{type(layer).__name__}.{path}".removesuffix(".")
        is_rewritten = has_own_mlp and path.partition(".")[0] == "nn"
        if not is_rewritten and not type(module).__module__.startswith(_THEIR_MODULES):
            advice = "; pass the network as mlp=" if path.partition(".")[0] == "nn" else ""
            raise TypeError(
                f"{where} is a {type(module).__module__}.{type(module).__name__}, which has no "
                f"counterpart, as no subclass or parametrization has{advice}"
            )
        state = vars(module)
        hooks = (name for name in state if name.endswith("_hooks") and "state_dict" not in name)
        if any(state[name] for name in hooks):
            raise ValueError(
                f"{where} has a hook, as `spectral_norm` and pruning add, which has no "
                "counterpart; remove it first"
            )
        if any(name in state for name in _METHODS) or state.get("_explain"):
            raise ValueError(
                f"{where} has a replaced method or an explainer's mask, which has no counterpart; "
                "remove it first"
            )


def _copy_weights(layer: Any, module: nnx.Module) -> None:
    """Fill a module's own parameters, but not those of its MLP."""
    theirs = read_pyg(layer)
    ours = {name: v.shape for name, v in vars(module).items() if isinstance(v, nnx.Param)}
    for name, shape in ours.items():
        if name not in theirs or theirs[name].shape != shape:
            raise ValueError(
                f"this {type(layer).__name__} has no weights of its own for our {name}, of shape "
                f"{shape}: they are tied or replaced, or the options do not fit it"
            )
    fill(module, {name: theirs[name] for name in ours})
