"""Compile programs that must wait on the host, to show that `described.host_waits` sees them."""

import json

import jax
import jax.numpy as jnp
import numpy as np

from tests.ops.cuda import described


def _loop(x):
    return jax.lax.fori_loop(0, 9, lambda _, x: jnp.tanh(x @ x), x)


PROGRAMS = {
    "a branch that holds a loop": lambda x: jax.lax.cond(x[0, 0] > 0, _loop, jnp.sin, x),
    "a loop until a value is reached": lambda x: jax.lax.while_loop(jnp.any, jnp.sin, x),
}

if __name__ == "__main__":
    jax.config.update("jax_platforms", "cpu")
    x = described.placed(np.ones((64, 64), np.float32), described.one_device("h100"))
    lowered = {name: jax.jit(program).lower(x) for name, program in PROGRAMS.items()}
    print(json.dumps({name: described.report(one)["host waits"] for name, one in lowered.items()}))
