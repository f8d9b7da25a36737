"""The NVIDIA back end: its CUDA kernels, and how they are compiled, loaded and launched."""
