"""The extension: loading it, its C++ and CUDA sources, NVRTC and the driver."""
