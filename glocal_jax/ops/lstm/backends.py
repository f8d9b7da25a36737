"""The table of the recurrence's back ends. Each is a module with `recur` and `recur_backward`."""

from glocal_jax.ops import extension
from glocal_jax.ops.lstm import native, scan
from glocal_jax.ops.table import OTHER, BackendSpec, BackendTable

LSTM_BACKENDS = BackendTable(
    native=BackendSpec(
        "a C++ kernel for float32, which spends no work on padding",
        native,
        platform="cpu",
        default_on=("cpu",),
        not_installed=extension.unavailable,
    ),
    scan=BackendSpec(
        "one `lax.scan` over both directions", scan, default_on=(OTHER,), any_derivative=True
    ),
)
