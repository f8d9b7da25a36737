// One call of a graph kernel from XLA: its settings, and its buffers, each checked as it is taken.
#pragma once

#include "handlers.h"

namespace glocal {
namespace {

class GraphCall {
 public:
  GraphCall(ffi::RemainingArgs operands, ffi::RemainingRets results)
      : operands_(operands), results_(results) {}

  // The next operand, which has `count` elements.
  template <typename T = float>
  const T* Operand(int64_t count) {
    const auto buffer = operands_.get<ffi::AnyBuffer>(next_operand_++);
    return Take<T>(buffer.has_value() ? &*buffer : nullptr, count);
  }

  // The same, or null if the next operand is empty.
  template <typename T = float>
  const T* Optional(int64_t count) {
    const auto buffer = operands_.get<ffi::AnyBuffer>(next_operand_);
    const bool is_empty = buffer.has_value() && !buffer->element_count();
    return Operand<T>(is_empty ? 0 : count);
  }

  template <typename T = float>
  T* Result(int64_t count) {
    auto buffer = results_.get<ffi::AnyBuffer>(next_result_++);
    return Take<T>(buffer.has_value() ? &**buffer : nullptr, count);
  }

  float* OptionalResult(int64_t count) {
    auto buffer = results_.get<ffi::AnyBuffer>(next_result_);
    const bool is_empty = buffer.has_value() && !(*buffer)->element_count();
    return Result(is_empty ? 0 : count);
  }

  void Require(bool condition) { fits_ &= condition; }

  // Runs a kernel if all that was required holds.
  template <typename Kernel, typename... Arguments>
  ffi::Error Run(Kernel kernel, const Arguments&... arguments) const {
    return Checked(fits_, {}, [&] { kernel(arguments..., parallel); });
  }

  int64_t sender_rows() const { return graph.edges.n_sender * graph.row(); }
  int64_t receiver_rows() const { return graph.edges.n_receiver * graph.row(); }
  int64_t message_heads() const { return graph.edges.n_message() * graph.heads; }
  const Kernels& any_width() const { return ChooseForAnyWidth(instruction_set, graph.width); }
  const Kernels& whole_groups() {
    Require(graph.width % kGroup == 0);
    return Choose(instruction_set, graph.width);
  }

  Graph graph;
  int64_t features;
  float slope, rate;
  int instruction_set;
  ParallelFor parallel;

 private:
  template <typename T>
  T* Take(const ffi::AnyBuffer* buffer, int64_t count) {
    Require(buffer && buffer->size_bytes() == count * sizeof(T));
    return buffer && count ? static_cast<T*>(buffer->untyped_data()) : nullptr;
  }

  ffi::RemainingArgs operands_;
  ffi::RemainingRets results_;
  size_t next_operand_ = 0, next_result_ = 0;
  bool fits_ = true;
};

// `sizes` counts the senders, the receivers, the heads, their width and an edge's features.
template <ffi::Error (*kHandle)(GraphCall&)>
ffi::Error HandleGraph(ffi::ThreadPool pool, int32_t instruction_set, ffi::Span<const int64_t> sizes,
                       bool self_loops, float slope, float rate, Indices senders, Indices receivers,
                       ffi::RemainingArgs operands, ffi::RemainingRets results) {
  const int64_t n_edge = senders.element_count();
  if (sizes.size() != 5 || receivers.element_count() != senders.element_count())
    return Checked(false, {}, [] {});
  const Edges edges{senders.typed_data(), receivers.typed_data(), n_edge, sizes[0], sizes[1],
                    self_loops};
  GraphCall call(operands, results);
  call.graph = {edges, sizes[2], sizes[3]};
  call.features = sizes[4];
  call.slope = slope;
  call.rate = rate;
  call.instruction_set = instruction_set;
  call.parallel = OnPool(pool);
  call.Require(std::max({edges.n_sender, edges.n_receiver, edges.n_message()}) < INT32_MAX);
  call.Require(std::min({edges.n_sender, edges.n_receiver, sizes[2], sizes[3]}) > 0);
  return kHandle(call);
}

auto GraphSignature() {
  return Common()
      .Attr<ffi::Span<const int64_t>>("sizes")
      .Attr<bool>("self_loops")
      .Attr<float>("slope")
      .Attr<float>("rate")
      .Arg<Indices>()
      .Arg<Indices>()
      .RemainingArgs()
      .RemainingRets();
}

}  // namespace
}  // namespace glocal
