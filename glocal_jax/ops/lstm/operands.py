"""What every back end of the recurrence takes."""

from typing import NamedTuple

from jaxtyping import Array, Bool


class Recurrence(NamedTuple):
    """The operands of a BiLSTM's recurrence. Pairs hold the forward direction first."""

    inputs: tuple[Array, ...]  # two of [batch, time, 4 x hidden]: the input products, biases added
    kernels: tuple[Array, ...]  # two of [hidden, 4 x hidden]
    real: Bool[Array, "batch time"]  # False in padding; each run of True in a row is one sequence
