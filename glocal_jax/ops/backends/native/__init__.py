"""The CPU back end, with its C++ kernels."""
