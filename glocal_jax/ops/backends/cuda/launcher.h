// The FFI handler that launches any CUDA kernel which Python has loaded. It needs no CUDA header
// or library: driver.py opens the driver and passes on the four functions that are called here.
#pragma once

#include <map>
#include <mutex>
#include <shared_mutex>
#include <string>
#include <vector>

#include "xla/ffi/api/ffi.h"

namespace glocal::cuda {

namespace ffi = xla::ffi;

constexpr unsigned kThreads = 256;  // as in cuda/common.cuh

struct Stream;

struct Driver {
  int (*context_of)(Stream*, void** context);
  int (*push)(void* context);
  int (*pop)(void** context);
  int (*launch)(void* function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                unsigned block_y, unsigned block_z, unsigned shared_bytes, Stream*,
                void** parameters, void** extra);
};

// A kernel, as loaded into each GPU's context.
struct Kernel {
  Driver driver;
  std::map<void*, void*> functions;
};

inline std::shared_mutex kernels_mutex;
inline std::map<std::string, Kernel, std::less<>> kernels;

inline void AddKernel(const std::string& name, const Driver& driver, void* context, void* function) {
  const std::unique_lock lock(kernels_mutex);
  kernels[name].driver = driver;
  kernels[name].functions[context] = function;
}

// The kernel's parameters are `sizes`, the operands and the results. Nothing here allocates on
// the device or waits for it, so XLA may record the launch in a CUDA graph.
inline ffi::Error Launch(Stream* stream, std::string_view name, ffi::Span<const int32_t> grid,
                         ffi::Span<const uint32_t> sizes, ffi::RemainingArgs operands,
                         ffi::RemainingRets results) {
  auto failure = [&](const std::string& cause) {
    return ffi::Error::Internal("glocal_jax: the CUDA kernel " + std::string(name) + " " + cause +
                                "; run `glocal check`, or use backend=\"flat\"");
  };
  std::vector<void*> buffers, parameters{const_cast<uint32_t*>(sizes.begin())};
  for (size_t i = 0; i < operands.size(); ++i)
    buffers.push_back(operands.get<ffi::AnyBuffer>(i)->untyped_data());
  for (size_t i = 0; i < results.size(); ++i)
    buffers.push_back(results.get<ffi::AnyBuffer>(i).value()->untyped_data());
  for (void*& buffer : buffers) parameters.push_back(&buffer);

  const std::shared_lock lock(kernels_mutex);
  const auto kernel = kernels.find(name);
  if (kernel == kernels.end())
    return failure("is not loaded, since this process has not lowered a function that uses it");
  const auto& [driver, functions] = kernel->second;
  void* context = nullptr;
  int error = driver.context_of(stream, &context);
  const auto function = functions.find(context);
  if (!error && function == functions.end()) return failure("is not loaded on this GPU");
  if (!error && !(error = driver.push(context))) {
    error = driver.launch(function->second, grid[0], grid[1], 1, kThreads, 1, 1, 0, stream,
                          parameters.data(), nullptr);
    driver.pop(&context);
  }
  return error ? failure("did not start: driver error " + std::to_string(error))
               : ffi::Error::Success();
}

template <typename Binding>
auto Signature(Binding&& binding) {
  return std::move(binding)
      .template Attr<std::string_view>("kernel")
      .template Attr<ffi::Span<const int32_t>>("grid")
      .template Attr<ffi::Span<const uint32_t>>("sizes")
      .RemainingArgs()
      .RemainingRets();
}

XLA_FFI_DEFINE_HANDLER(kLaunch, Launch, Signature(ffi::Ffi::Bind().Ctx<ffi::PlatformStream<Stream*>>()),
                       {ffi::Traits::kCmdBufferCompatible});

// The same on the CPU platform, which has no streams, for a driver that emulates a GPU.
inline ffi::Error LaunchWithNoStream(std::string_view name, ffi::Span<const int32_t> grid,
                                     ffi::Span<const uint32_t> sizes, ffi::RemainingArgs operands,
                                     ffi::RemainingRets results) {
  return Launch(nullptr, name, grid, sizes, operands, results);
}
XLA_FFI_DEFINE_HANDLER(kLaunchWithNoStream, LaunchWithNoStream, Signature(ffi::Ffi::Bind()));

}  // namespace glocal::cuda
