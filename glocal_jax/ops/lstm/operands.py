"""What every back end of the recurrence takes."""

from typing import Any, NamedTuple


class Recurrence(NamedTuple):
    """The operands of a BiLSTM's recurrence. Pairs hold the forward direction first."""

    inputs: Any  # a pair of [batch, time, 4 x hidden]: the input products, biases added
    kernels: Any  # a pair of [hidden, 4 x hidden]
    lengths: Any  # [batch], int32
