// The FFI handler that launches any CUDA kernel which Python has loaded. It needs no CUDA header
// or library: driver.py opens the driver and passes on the functions that are called here.
#pragma once

#include <algorithm>
#include <map>
#include <mutex>
#include <shared_mutex>
#include <string>
#include <vector>

#include "xla/ffi/api/ffi.h"

namespace glocal::cuda {

namespace ffi = xla::ffi;

struct Stream;

// In the order of `_LAUNCHER_CALLS` in driver.py. Each gives 0, or the driver's error.
struct Driver {
  int (*is_capturing)(Stream*, int* status);
  int (*current_context)(void** context);
  int (*context_of)(Stream*, void** context);
  int (*push)(void* context);
  int (*pop)(void** context);
  int (*fill)(void* words, unsigned value, size_t count, Stream*);
  int (*launch)(void* function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                unsigned block_y, unsigned block_z, unsigned shared_bytes, Stream*,
                void** parameters, void** extra);

  // Some drivers' cuStreamGetCtx spoils a stream that is being recorded in a CUDA graph. XLA has
  // made the stream's context current while it records.
  int Context(Stream* stream, void** context) const {
    int status = 0;
    if (const int error = is_capturing(stream, &status)) return error;
    return status ? current_context(context) : context_of(stream, context);
  }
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

// A kernel's parameter, as in kernels/common.cuh.
struct Array {
  char* first;
  int64_t stride;
};

// An operand or result. Each vmap has put an axis before its own ones, of length 1 if it is shared.
struct Mapped {
  Mapped(const ffi::AnyBuffer& buffer, int rank) : data(static_cast<char*>(buffer.untyped_data())) {
    const auto dimensions = buffer.dimensions();
    lengths.assign(dimensions.begin(), dimensions.end() - rank);
    int64_t bytes = buffer.size_bytes();
    for (const int64_t length : lengths) {
      bytes /= std::max<int64_t>(length, 1);
      strides.push_back(length == 1 ? 0 : bytes);
    }
  }

  int64_t Stride(size_t axis) const { return axis < strides.size() ? strides[axis] : 0; }

  char* data;
  std::vector<int64_t> lengths, strides;  // of the mapped axes; strides are in bytes
};

// Calls launch(arrays, count) for all members of the mapped axes, with the longest axis at once.
template <typename LaunchSome>
int ForAllMembers(const std::vector<Mapped>& buffers, LaunchSome launch) {
  constexpr int64_t kMostAtOnce = 65535;  // CUDA's limit on gridDim.z
  std::vector<int64_t> lengths = buffers.back().lengths;  // a result has every member
  if (lengths.empty()) lengths = {1};
  const size_t longest = std::max_element(lengths.begin(), lengths.end()) - lengths.begin();
  const int64_t count = lengths[longest];
  lengths[longest] = 1;
  int64_t others = 1;
  for (const int64_t length : lengths) others *= length;

  for (int64_t other = 0; other < others; ++other) {
    for (int64_t first = 0; first < count; first += kMostAtOnce) {
      std::vector<Array> arrays;
      for (const Mapped& buffer : buffers) {
        int64_t offset = first * buffer.Stride(longest), rest = other;
        for (size_t axis = 0; axis < lengths.size(); rest /= lengths[axis++])
          offset += rest % lengths[axis] * buffer.Stride(axis);
        arrays.push_back({buffer.data + offset, buffer.Stride(longest)});
      }
      if (const int error = launch(arrays, std::min(count - first, kMostAtOnce))) return error;
    }
  }
  return 0;
}

// The kernel's parameters are `sizes`, the operands and the results, whose own `ranks` are given.
// `grid` is blocks in x, blocks in y, and a block's threads. The result numbered `zeroed`, if any,
// is cleared first. Nothing here allocates on the device or waits for it, so XLA may record the
// launch in a CUDA graph.
inline ffi::Error Launch(Stream* stream, std::string_view name, ffi::Span<const int32_t> grid,
                         ffi::Span<const uint32_t> sizes, ffi::Span<const int32_t> ranks,
                         int32_t zeroed, ffi::RemainingArgs operands, ffi::RemainingRets results) {
  auto failure = [&](const std::string& cause) {
    return ffi::Error::Internal("glocal_jax: the CUDA kernel " + std::string(name) + " " + cause +
                                "; run `glocal check`, or use backend=\"flat\"");
  };
  auto result = [&](size_t i) { return *results.get<ffi::AnyBuffer>(i).value(); };
  std::vector<Mapped> buffers;
  for (size_t i = 0; i < operands.size(); ++i)
    buffers.emplace_back(*operands.get<ffi::AnyBuffer>(i), ranks[i]);
  for (size_t i = 0; i < results.size(); ++i)
    buffers.emplace_back(result(i), ranks[operands.size() + i]);

  const std::shared_lock lock(kernels_mutex);
  const auto kernel = kernels.find(name);
  if (kernel == kernels.end())
    return failure("is not loaded, since this process has not lowered a function that uses it");
  const Driver& driver = kernel->second.driver;
  void* context = nullptr;
  int error = driver.Context(stream, &context);
  const auto function = kernel->second.functions.find(context);
  if (!error && function == kernel->second.functions.end())
    return failure("is not loaded on this GPU");

  auto launch = [&](std::vector<Array>& arrays, int64_t members) {
    std::vector<void*> parameters{const_cast<uint32_t*>(sizes.begin())};
    for (Array& array : arrays) parameters.push_back(&array);
    return driver.launch(function->second, grid[0], grid[1], members, grid[2], 1, 1, 0, stream,
                         parameters.data(), nullptr);
  };
  if (!error && !(error = driver.push(context))) {
    if (zeroed >= 0 && result(zeroed).size_bytes())
      error = driver.fill(result(zeroed).untyped_data(), 0, result(zeroed).size_bytes() / 4, stream);
    if (!error) error = ForAllMembers(buffers, launch);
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
      .template Attr<ffi::Span<const int32_t>>("ranks")
      .template Attr<int32_t>("zeroed")
      .RemainingArgs()
      .RemainingRets();
}

XLA_FFI_DEFINE_HANDLER(kLaunch, Launch, Signature(ffi::Ffi::Bind().Ctx<ffi::PlatformStream<Stream*>>()),
                       {ffi::Traits::kCmdBufferCompatible});

// The same on the CPU platform, which has no streams, for a driver that emulates a GPU.
inline constexpr auto LaunchWithNoStream = [](auto... given) { return Launch(nullptr, given...); };
XLA_FFI_DEFINE_HANDLER(kLaunchWithNoStream, LaunchWithNoStream, Signature(ffi::Ffi::Bind()));

}  // namespace glocal::cuda
