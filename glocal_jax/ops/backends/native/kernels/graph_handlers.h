// The graph kernels as XLA FFI handlers. Each takes its buffers in the order of ../primitives.py.
#pragma once

#include "handlers.h"

namespace glocal {
namespace {

// One member's call of a graph kernel: its buffers and its settings.
struct GraphCall : Buffers {
  // Takes the next two operands as the grouping by receiver, or by sender.
  void TakeByReceiver() { graph.by_receiver = TakeGrouping(graph.edges); }
  void TakeBySender() { graph.by_sender = TakeGrouping(graph.edges.Reversed()); }

  Grouping TakeGrouping(const Edges& edges) {
    const int32_t* starts = Operand<int32_t>(edges.n_receiver + 1);
    const Grouping grouping{starts, Operand<Neighbour>(edges.n_message() + Grouping::kSpare)};
    Require(fits() && IsInRange(edges, grouping));
    return grouping;
  }

  // Runs a kernel if all that was required holds.
  template <typename Kernel, typename... Arguments>
  ffi::Error Run(Kernel kernel, const Arguments&... arguments) const {
    if (!fits()) return Misfit();
    kernel(arguments..., OnPool(pool, tasks_per_thread));
    return ffi::Error::Success();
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
  ffi::ThreadPool& pool;
  int64_t tasks_per_thread = 4;
};

// `sizes` counts the senders, the receivers, the heads, their width and an edge's features.
// The first two operands are the edges' senders and receivers.
template <ffi::Error (*kHandle)(GraphCall&)>
ffi::Error HandleGraph(ffi::ThreadPool pool, int32_t instruction_set, ffi::Span<const int64_t> sizes,
                       bool self_loops, float slope, float rate, ffi::RemainingArgs operands,
                       ffi::RemainingRets results) {
  if (sizes.size() != 5) return Misfit();
  return ForMembers(pool, operands, results, /*rank=*/1, [&](Buffers buffers) {
    const int64_t n_edge = buffers.Length(0);
    const Edges edges{buffers.Operand<int32_t>(n_edge), buffers.Operand<int32_t>(n_edge), n_edge,
                      sizes[0], sizes[1], self_loops};
    const Graph graph{edges, sizes[2], sizes[3]};
    GraphCall call{buffers, graph, sizes[4], slope, rate, instruction_set, pool};
    call.Require(std::max({edges.n_sender, edges.n_receiver, edges.n_message()}) < INT32_MAX);
    call.Require(std::min({edges.n_sender, edges.n_receiver, graph.heads, graph.width}) > 0);
    return kHandle(call);
  });
}

ffi::Error GroupByReceiver(GraphCall& call) {
  const Edges& edges = call.graph.edges;
  int32_t* starts = call.Result<int32_t>(edges.n_receiver + 1);
  Neighbour* entries = call.Result<Neighbour>(edges.n_message() + Grouping::kSpare);
  return call.Run([&](const ParallelFor&) { Group(edges, starts, entries); });
}

Weighted TakeWeighted(GraphCall& call) {
  const Weighted w{call.graph, call.Operand(call.sender_rows()), call.Optional(call.message_heads())};
  call.Require(!w.edges.self_loops && (w.weights || w.heads == 1));
  return w;
}

template <bool kMean>
ffi::Error WeightedSum(GraphCall& call) {
  call.TakeByReceiver();
  const Weighted w = TakeWeighted(call);
  return call.Run(call.any_width().weighted_sum, w, kMean, call.Result(call.receiver_rows()));
}

ffi::Error WeightedMax(GraphCall& call) {
  call.TakeByReceiver();
  const Weighted w = TakeWeighted(call);
  float* out = call.Result(call.receiver_rows());
  float* ties = call.OptionalResult(call.receiver_rows());
  return call.Run(call.any_width().weighted_max, w, out, ties);
}

ffi::Error MaxValuesGradient(GraphCall& call) {
  call.TakeBySender();
  const Weighted w = TakeWeighted(call);
  const float* out = call.Operand(call.receiver_rows());
  const float* shares = call.Operand(call.receiver_rows());
  float* d_values = call.Result(call.sender_rows());
  return call.Run(call.any_width().max_values_gradient, w, out, shares, d_values);
}

ffi::Error MaxWeightsGradient(GraphCall& call) {
  const Weighted w = TakeWeighted(call);
  const float* out = call.Operand(call.receiver_rows());
  const float* shares = call.Operand(call.receiver_rows());
  float* d_weights = call.Result(call.message_heads());
  call.Require(w.weights);
  return call.Run(call.any_width().max_weights_gradient, w, out, shares, d_weights);
}

ffi::Error EdgeDot(GraphCall& call) {
  const float* at_sender = call.Operand(call.sender_rows());
  const float* at_receiver = call.Operand(call.receiver_rows());
  float* out = call.Result(call.message_heads());
  return call.Run(call.any_width().edge_dot, call.graph, at_sender, at_receiver, out);
}

template <Reduction kReduction>
ffi::Error Collect(GraphCall& call) {
  const Graph& graph = call.graph;
  call.Require(graph.heads == 1 && !graph.edges.self_loops);
  const float* rows = call.Operand(graph.edges.n_edge * graph.width);
  float* out = call.Result(call.receiver_rows());
  int32_t* degrees = call.Result<int32_t>(graph.edges.n_receiver);
  float* ties = call.OptionalResult(call.receiver_rows());
  call.tasks_per_thread = 1;
  return call.Run(call.any_width().collect, graph, kReduction, call.pool.num_threads(), rows, out,
                  degrees, ties);
}

int64_t ReluMaskSize(GraphCall& call) {
  call.Require(call.graph.heads == 1 && !call.graph.edges.self_loops);
  return call.graph.edges.n_edge * ReluMaskBytes(call.graph.width);
}

ffi::Error SumRelus(GraphCall& call) {
  call.TakeByReceiver();
  const ReluSum p{call.graph, call.Operand(call.sender_rows()), call.Optional(call.receiver_rows()),
                  call.Optional(call.graph.edges.n_edge * call.graph.width)};
  float* out = call.Result(call.receiver_rows());
  uint8_t* mask = call.OptionalResult<uint8_t>(ReluMaskSize(call));
  return call.Run(call.any_width().relu_sum, p, out, mask);
}

template <bool kOfSenders>
ffi::Error ReluNodesGradient(GraphCall& call) {
  kOfSenders ? call.TakeBySender() : call.TakeByReceiver();
  const uint8_t* mask = call.Operand<uint8_t>(ReluMaskSize(call));
  const float* d_out = call.Operand(call.receiver_rows());
  float* d_nodes = call.Result(kOfSenders ? call.sender_rows() : call.receiver_rows());
  return call.Run(call.any_width().relu_nodes_gradient, call.graph, kOfSenders, mask, d_out, d_nodes);
}

ffi::Error ReluEdgesGradient(GraphCall& call) {
  const uint8_t* mask = call.Operand<uint8_t>(ReluMaskSize(call));
  const float* d_out = call.Operand(call.receiver_rows());
  float* d_edges = call.Result(call.graph.edges.n_edge * call.graph.width);
  return call.Run(call.any_width().relu_edges_gradient, call.graph, mask, d_out, d_edges);
}

Attention TakeAttention(GraphCall& call) {
  const Graph& graph = call.graph;
  const Edges& edges = graph.edges;
  Attention a{graph};
  a.values = call.Operand(call.sender_rows());
  a.sender_attention = call.Optional(graph.row());
  a.receiver_attention = call.Operand(a.sender_attention ? graph.row() : 0);
  a.sender_logits = call.Optional(edges.n_sender * graph.heads);
  a.receiver_logits = call.Operand(a.sender_logits ? edges.n_receiver * graph.heads : 0);
  a.edge_logits = call.Optional(call.message_heads());
  a.beta = call.Optional(edges.n_sender);
  a.seed = call.Optional<uint32_t>(2);
  a.slope = call.slope;
  a.rate = a.seed ? call.rate : 0;
  call.Require(!a.sender_attention || edges.n_sender == edges.n_receiver);
  return a;
}

int64_t SavedSize(const Attention& a) { return a.edges.n_receiver * kSavedCount * RoundUp(a.heads); }

int64_t ComputedLogitsSize(const Attention& a) {
  return a.sender_attention ? a.edges.n_sender * a.heads : 0;
}

ffi::Error Attend(GraphCall& call) {
  call.TakeByReceiver();
  const Attention a = TakeAttention(call);
  AttentionResults results;
  results.out = call.Result(call.receiver_rows());
  results.saved = call.Result(SavedSize(a));
  results.sender_logits = call.Result(ComputedLogitsSize(a));
  return call.Run(call.whole_groups().attend, a, results);
}

ffi::Error AttendBackward(GraphCall& call) {
  call.TakeBySender();
  const bool sums_by_receiver = call.Length(0) > 0;  // only the nodes' terms need that grouping
  if (sums_by_receiver)
    call.TakeByReceiver();
  else
    call.Operand(0), call.Operand(0);
  const Attention a = TakeAttention(call);
  const float* out = call.Operand(call.receiver_rows());
  const float* saved = call.Operand(SavedSize(a));
  const float* sender_logits = call.Operand(ComputedLogitsSize(a));
  const float* d_out = call.Operand(call.receiver_rows());
  AttentionGradients d;
  d.values = call.OptionalResult(call.sender_rows());
  d.sender_attention = call.OptionalResult(a.sender_attention && sums_by_receiver ? a.row() : 0);
  d.receiver_attention = call.Result(d.sender_attention ? a.row() : 0);
  d.sender_logits = call.Result(sums_by_receiver ? a.edges.n_sender * a.heads : 0);
  d.receiver_logits = call.Result(sums_by_receiver ? a.edges.n_receiver * a.heads : 0);
  d.edge_logits = call.OptionalResult(call.message_heads());
  call.Require(d.edge_logits || !sums_by_receiver);
  d.beta = call.OptionalResult(a.edges.n_sender);
  d.out_dots = call.Result(a.edges.n_receiver * a.heads);
  return call.Run(call.whole_groups().attend_backward, a, out, saved, sender_logits, d_out, d);
}

// GATv2's settings, and the sizes of its buffers.
struct Gatv2Sizes : Gatv2 {
  explicit Gatv2Sizes(const GraphCall& call) : Gatv2{call.graph, call.features, call.slope} {}
  int64_t of_mask() const { return edges.n_message() * mask_bytes(); }
  int64_t of_features() const { return edges.n_message() * features; }
  int64_t of_kernel() const { return features * row(); }
};

ffi::Error Gatv2Logits(GraphCall& call) {
  const Gatv2Sizes p(call);
  const float* at_sender = call.Operand(call.sender_rows());
  const float* at_receiver = call.Operand(call.receiver_rows());
  const float* attention = call.Operand(p.row());
  const float* features = call.Operand(p.of_features());
  const float* kernel = call.Operand(p.of_kernel());
  float* logits = call.Result(call.message_heads());
  uint8_t* mask = call.Result<uint8_t>(p.of_mask());
  return call.Run(call.whole_groups().gatv2_logits, p, at_sender, at_receiver, attention, features,
                  kernel, logits, mask);
}

ffi::Error MaskedSums(GraphCall& call) {
  call.TakeByReceiver();
  const Gatv2Sizes p(call);
  const uint8_t* mask = call.Operand<uint8_t>(p.of_mask());
  const float* d_logits = call.Operand(call.message_heads());
  float* out = call.Result(call.receiver_rows());
  return call.Run(call.whole_groups().masked_sums, p, mask, d_logits, out);
}

ffi::Error MaskedFeatures(GraphCall& call) {
  const Gatv2Sizes p(call);
  const uint8_t* mask = call.Operand<uint8_t>(p.of_mask());
  const float* d_logits = call.Operand(call.message_heads());
  const float* features = call.Operand(p.of_features());
  float* out = call.Result(p.of_kernel());
  return call.Run(call.whole_groups().masked_features, p, mask, d_logits, features, out);
}

ffi::Error MaskedProducts(GraphCall& call) {
  const Gatv2Sizes p(call);
  const uint8_t* mask = call.Operand<uint8_t>(p.of_mask());
  const float* d_logits = call.Operand(call.message_heads());
  const float* kernel = call.Operand(p.of_kernel());
  float* out = call.Result(p.of_features());
  return call.Run(call.whole_groups().masked_products, p, mask, d_logits, kernel, out);
}

auto GraphSignature() {
  return Common()
      .Attr<ffi::Span<const int64_t>>("sizes")
      .Attr<bool>("self_loops")
      .Attr<float>("slope")
      .Attr<float>("rate")
      .RemainingArgs()
      .RemainingRets();
}

template <ffi::Error (*kHandle)(GraphCall&)>
XLA_FFI_Handler* GraphHandler() {
  XLA_FFI_DEFINE_HANDLER(kHandler, HandleGraph<kHandle>, GraphSignature());
  return kHandler;
}

}  // namespace
}  // namespace glocal
