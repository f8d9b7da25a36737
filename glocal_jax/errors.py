"""The error for faults in what a user supplies."""


class InputError(ValueError):
    """A file, corpus or saved model cannot be used. The message names it and the cause."""
