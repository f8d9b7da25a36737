"""Compare the back ends with the reference: the grid of cases, and the self-test on a GPU."""
