// The graph kernels as XLA FFI handlers. Each takes its buffers in the order of graph/native.py.
#pragma once

#include "graph_call.h"

namespace glocal {
namespace {

Weighted TakeWeighted(GraphCall& call) {
  const Weighted w{call.graph, call.Operand(call.sender_rows()), call.Optional(call.message_heads())};
  call.Require(!w.edges.self_loops && (w.weights || w.heads == 1));
  return w;
}

ffi::Error WeightedSum(GraphCall& call) {
  const Weighted w = TakeWeighted(call);
  return call.Run(call.any_width().weighted_sum, w, call.Result(call.receiver_rows()));
}

ffi::Error WeightedMax(GraphCall& call) {
  const Weighted w = TakeWeighted(call);
  float* out = call.Result(call.receiver_rows());
  float* ties = call.OptionalResult(call.receiver_rows());
  return call.Run(call.any_width().weighted_max, w, out, ties);
}

ffi::Error MaxValuesGradient(GraphCall& call) {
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
  const Attention a = TakeAttention(call);
  AttentionResults results;
  results.out = call.Result(call.receiver_rows());
  results.saved = call.Result(SavedSize(a));
  results.sender_logits = call.Result(ComputedLogitsSize(a));
  return call.Run(call.whole_groups().attend, a, results);
}

ffi::Error AttendBackward(GraphCall& call) {
  const Attention a = TakeAttention(call);
  const float* out = call.Operand(call.receiver_rows());
  const float* saved = call.Operand(SavedSize(a));
  const float* sender_logits = call.Operand(ComputedLogitsSize(a));
  const float* d_out = call.Operand(call.receiver_rows());
  const bool has_node_terms = a.sender_attention || a.sender_logits;
  AttentionGradients d;
  d.values = call.Result(call.sender_rows());
  d.sender_attention = call.Result(a.sender_attention ? a.row() : 0);
  d.receiver_attention = call.Result(a.sender_attention ? a.row() : 0);
  d.sender_logits = call.Result(has_node_terms ? a.edges.n_sender * a.heads : 0);
  d.receiver_logits = call.Result(has_node_terms ? a.edges.n_receiver * a.heads : 0);
  d.edge_logits = call.Result(call.message_heads());
  d.beta = call.Result(a.beta ? a.edges.n_sender : 0);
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

XLA_FFI_DEFINE_HANDLER(kWeightedSum, HandleGraph<WeightedSum>, GraphSignature());
XLA_FFI_DEFINE_HANDLER(kWeightedMax, HandleGraph<WeightedMax>, GraphSignature());
XLA_FFI_DEFINE_HANDLER(kMaxValuesGradient, HandleGraph<MaxValuesGradient>, GraphSignature());
XLA_FFI_DEFINE_HANDLER(kMaxWeightsGradient, HandleGraph<MaxWeightsGradient>, GraphSignature());
XLA_FFI_DEFINE_HANDLER(kEdgeDot, HandleGraph<EdgeDot>, GraphSignature());
XLA_FFI_DEFINE_HANDLER(kAttend, HandleGraph<Attend>, GraphSignature());
XLA_FFI_DEFINE_HANDLER(kAttendBackward, HandleGraph<AttendBackward>, GraphSignature());
XLA_FFI_DEFINE_HANDLER(kGatv2Logits, HandleGraph<Gatv2Logits>, GraphSignature());
XLA_FFI_DEFINE_HANDLER(kMaskedSums, HandleGraph<MaskedSums>, GraphSignature());
XLA_FFI_DEFINE_HANDLER(kMaskedFeatures, HandleGraph<MaskedFeatures>, GraphSignature());
XLA_FFI_DEFINE_HANDLER(kMaskedProducts, HandleGraph<MaskedProducts>, GraphSignature());

}  // namespace
}  // namespace glocal
