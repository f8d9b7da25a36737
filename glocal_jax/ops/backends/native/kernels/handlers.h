// What the CPU kernels' XLA FFI handlers share.
#pragma once

#include <atomic>
#include <initializer_list>
#include <new>
#include <thread>

#include "dispatch.h"
#include "xla/ffi/api/ffi.h"

namespace ffi = xla::ffi;

namespace glocal {
namespace {

using Floats = ffi::Buffer<ffi::F32>;
using Indices = ffi::BufferR1<ffi::S32>;
using Out = ffi::ResultBuffer<ffi::F32>;
using Rows2 = ffi::BufferR2<ffi::F32>;
using Rows3 = ffi::BufferR3<ffi::F32>;
using Sizes = std::initializer_list<std::pair<size_t, int64_t>>;  // actual, and expected

// The caller takes tasks too and waits only for tasks that have begun. So it cannot deadlock when
// it is itself one of the pool's threads and the others are busy.
ParallelFor OnPool(ffi::ThreadPool& pool, int64_t tasks_per_thread = 4) {
  return [&pool, tasks_per_thread](int64_t count, const std::function<void(int64_t)>& task) {
    struct Progress {
      std::atomic<int64_t> next{0}, done{0};
    };
    auto progress = std::make_shared<Progress>();
    auto work = [progress, count, &task] {
      for (int64_t i; (i = progress->next.fetch_add(1)) < count; progress->done.fetch_add(1)) task(i);
    };
    const int64_t threads = std::min<int64_t>(pool.num_threads(), count / tasks_per_thread);
    for (int64_t t = 1; t < threads; ++t) pool.Schedule(decltype(work)(work));
    work();
    while (progress->done.load() < count) std::this_thread::yield();
  };
}

// Runs a kernel if each buffer has the number of elements that the kernel will touch.
template <typename F>
ffi::Error Checked(bool fits, Sizes sizes, F run) {
  for (auto [actual, expected] : sizes) fits &= static_cast<int64_t>(actual) == expected;
  if (!fits) return ffi::Error::InvalidArgument("glocal kernel: the buffers' shapes do not agree");
  try {
    run();
  } catch (const std::bad_alloc&) {
    return ffi::Error(ffi::ErrorCode::kResourceExhausted, "glocal kernel: out of memory");
  }
  return ffi::Error::Success();
}

auto Common() { return ffi::Ffi::Bind().Ctx<ffi::ThreadPool>().Attr<int32_t>("instruction_set"); }

}  // namespace
}  // namespace glocal
