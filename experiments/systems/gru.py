"""A GRU's step, for recurrences that take their input products before the scan."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float


def gru_step(
    state: Float[Array, "*batch unit"],
    from_input: Float[Array, "*batch gate"],
    from_state: Float[Array, "*batch gate"],
) -> Float[Array, "*batch unit"]:
    """The gates are in PyTorch's order: reset, keep, new."""
    gates = 2 * state.shape[-1]
    reset, keep = jnp.split(jax.nn.sigmoid((from_input + from_state)[..., :gates]), 2, axis=-1)
    new = jnp.tanh(from_input[..., gates:] + reset * from_state[..., gates:])
    return keep * state + (1 - keep) * new
