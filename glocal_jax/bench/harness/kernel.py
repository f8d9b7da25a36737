"""Notice when a measurement would be of the fallback, and not of the kernel."""

import sys
from pathlib import Path


def fallback_warning() -> str | None:
    """Say so if JAX is on CPU and the package that Python imported has no kernel."""
    import jax

    from glocal_jax import ops

    if jax.default_backend() != "cpu" or not (why := ops.BACKENDS["native"].unavailable("cpu")):
        return None
    return (
        f"these figures are the slower fallback's, since {why}. The package in use is "
        f"{Path(__file__).parents[2]}; in a clone, `pip install -e .` builds its kernel"
    )


def warn_of_fallback() -> str | None:
    """Print that warning, and give it for the results to record."""
    if warning := fallback_warning():
        print(f"warning: {warning}", file=sys.stderr)
    return warning
