// What the CPU kernels' XLA FFI handlers share: threads, checked buffers, and mapped axes.
#pragma once

#include <atomic>
#include <mutex>
#include <new>
#include <thread>

#include "dispatch.h"
#include "xla/ffi/api/ffi.h"

namespace ffi = xla::ffi;

namespace glocal {
namespace {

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

ffi::Error Misfit() {
  return ffi::Error::InvalidArgument(
      "glocal kernel: the buffers' shapes do not agree, or the arrays of grouped edges were changed");
}

// One member's part of each buffer of a call, checked as it is taken.
//
// Each `vmap` puts one more axis in front of every buffer, and a member is one index into those
// axes. An operand that the members share has length 1 there.
class Buffers {
 public:
  Buffers(ffi::RemainingArgs operands, ffi::RemainingRets results, ffi::Span<const int64_t> mapped,
          int64_t member)
      : operands_(operands), results_(results), mapped_(mapped), member_(member) {}

  // The next operand, which has `count` elements.
  template <typename T = float>
  const T* Operand(int64_t count) {
    const auto buffer = operands_.get<ffi::AnyBuffer>(next_operand_++);
    return Take<T>(buffer.has_value() ? &*buffer : nullptr, count);
  }

  template <typename T = float>
  T* Result(int64_t count) {
    auto buffer = results_.get<ffi::AnyBuffer>(next_result_++);
    return Take<T>(buffer.has_value() ? &**buffer : nullptr, count);
  }

  // The same two, or null if the next buffer is empty.
  template <typename T = float>
  const T* Optional(int64_t count) {
    const auto buffer = operands_.get<ffi::AnyBuffer>(next_operand_);
    return Operand<T>(buffer.has_value() && !buffer->element_count() ? 0 : count);
  }

  template <typename T = float>
  T* OptionalResult(int64_t count) {
    auto buffer = results_.get<ffi::AnyBuffer>(next_result_);
    return Result<T>(buffer.has_value() && !(*buffer)->element_count() ? 0 : count);
  }

  // The length of one of the next operand's own axes.
  int64_t Length(size_t axis) {
    const auto buffer = operands_.get<ffi::AnyBuffer>(next_operand_);
    Require(buffer.has_value() && mapped_.size() + axis < buffer->dimensions().size());
    return fits_ ? buffer->dimensions()[mapped_.size() + axis] : 0;
  }

  void Require(bool condition) { fits_ &= condition; }
  bool fits() const { return fits_; }

 private:
  template <typename T>
  T* Take(const ffi::AnyBuffer* buffer, int64_t count) {
    Require(buffer && buffer->dimensions().size() >= mapped_.size());
    int64_t parts = 1, part = 0, rest = member_;
    for (size_t axis = mapped_.size(); fits_ && axis--; rest /= mapped_[axis]) {
      const int64_t length = buffer->dimensions()[axis];
      Require(length == 1 || length == mapped_[axis]);
      part += parts * (length == 1 ? 0 : rest % mapped_[axis]);
      parts *= length;
    }
    Require(fits_ && buffer->size_bytes() == parts * count * sizeof(T));
    return fits_ && count ? static_cast<T*>(buffer->untyped_data()) + part * count : nullptr;
  }

  ffi::RemainingArgs operands_;
  ffi::RemainingRets results_;
  ffi::Span<const int64_t> mapped_;
  int64_t member_;
  size_t next_operand_ = 0, next_result_ = 0;
  bool fits_ = true;
};

// Calls handle(buffers) for each member, and gives the error of any. `rank` is that of the first
// operand without `vmap`. Many members are dealt among the threads; a few take them in turn.
ffi::Error ForMembers(ffi::ThreadPool& pool, ffi::RemainingArgs operands, ffi::RemainingRets results,
                      size_t rank, const std::function<ffi::Error(Buffers)>& handle) {
  const auto operand = operands.get<ffi::AnyBuffer>(0);
  auto result = results.get<ffi::AnyBuffer>(0);
  if (!operand.has_value() || !result.has_value()) return Misfit();
  const size_t n_mapped = operand->dimensions().size() - rank;
  if (n_mapped > (*result)->dimensions().size()) return Misfit();
  const ffi::Span<const int64_t> mapped((*result)->dimensions().begin(), n_mapped);
  const int64_t members = std::accumulate(mapped.begin(), mapped.end(), int64_t{1}, std::multiplies());

  std::mutex mutex;
  ffi::Error outcome = ffi::Error::Success();
  OnPool(pool)(members, [&](int64_t member) {
    ffi::Error error;
    try {
      error = handle({operands, results, mapped, member});
    } catch (const std::bad_alloc&) {
      error = ffi::Error(ffi::ErrorCode::kResourceExhausted, "glocal kernel: out of memory");
    }
    if (error.success()) return;
    const std::lock_guard lock(mutex);
    outcome = error;
  });
  return outcome;
}

auto Common() { return ffi::Ffi::Bind().Ctx<ffi::ThreadPool>().Attr<int32_t>("instruction_set"); }

}  // namespace
}  // namespace glocal
