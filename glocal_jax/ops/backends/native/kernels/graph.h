// The kernels' arguments. A row is [head, width], and an operand that is left out is null.
#pragma once

#include "edges.h"
#include "../../../lstm/kernels/lstm.h"

namespace glocal {

// Attention handles head counts and head widths in multiples of this many floats.
constexpr int64_t kGroup = 8;
constexpr int64_t RoundUp(int64_t n) { return (n + kGroup - 1) / kGroup * kGroup; }

// What every graph kernel takes.
struct Graph {
  Edges edges;
  int64_t heads, width;
  Grouping by_receiver, by_sender;  // given only to the kernels that walk them

  int64_t row() const { return heads * width; }
  Graph Reversed() const { return {edges.Reversed(), heads, width, by_sender, by_receiver}; }
};

// The operands of a weighted sum or maximum, of any width.
struct Weighted : Graph {
  const float* values;   // [sender, row]
  const float* weights;  // [edge, head], or null
};

enum Reduction { kSum, kMean, kMax };

// The operands of relu_sum: one head, of any width. Its mask has a bit for each number of each
// edge, which says whether the ReLU let it through.
struct ReluSum : Graph {
  const float* at_sender;    // [sender, width]
  const float* at_receiver;  // [receiver, width], or null
  const float* at_edge;      // [edge, width], or null
};

// Of one edge. A row too narrow for a vector takes a byte for each number.
constexpr int64_t ReluMaskBytes(int64_t width) { return width < 8 ? width : (width + 15) / 16 * 2; }

// The nodes' terms are given as two vectors, if the receivers are the senders; or as two arrays of
// logits; or not at all.
struct Attention : Graph {
  const float* values;              // [sender, row]
  const float* sender_attention;    // [row]
  const float* receiver_attention;  // [row]
  const float* sender_logits;       // [sender, head]
  const float* receiver_logits;     // [receiver, head]
  const float* edge_logits;         // [message, head], or null
  const float* beta;                // [sender], or null
  const uint32_t* seed;             // [2], or null with a rate of 0
  float slope;
  float rate;  // of attention dropout
};

// What the forward pass leaves for the backward pass: [receiver, kSavedCount, RoundUp(heads)].
enum Saved { kReceiverLogit, kMaxLogit, kInverseSum, kSavedCount };

struct AttentionResults {
  float* out;
  float* saved;
  float* sender_logits;  // written if there are vectors
};

// A gradient that is null is not wanted.
struct AttentionGradients {
  float* values;
  float* sender_attention;  // both or neither
  float* receiver_attention;
  float* sender_logits;  // both or neither; any gradient through the vectors needs them
  float* receiver_logits;
  float* edge_logits;  // the two above need it; absent edges' rows are cleared if there are logits
  float* beta;
  float* out_dots;  // scratch, [receiver, head]: the output's dot product with its gradient
};

// What GATv2's kernels share.
struct Gatv2 : Graph {
  int64_t features;  // of an edge
  float slope;

  int64_t mask_bytes() const { return row() / 8; }  // of a message: one bit for each sum
};

// One instruction set's kernels. Each is explained where it is defined.
struct Kernels {
  void (*weighted_sum)(const Weighted&, bool mean, float* out, const ParallelFor&);
  void (*weighted_max)(const Weighted&, float* out, float* ties, const ParallelFor&);
  void (*max_values_gradient)(const Weighted&, const float* out, const float* shares,
                              float* d_values, const ParallelFor&);
  void (*max_weights_gradient)(const Weighted&, const float* out, const float* shares,
                               float* d_weights, const ParallelFor&);
  void (*edge_dot)(const Graph&, const float* at_sender, const float* at_receiver, float* out,
                   const ParallelFor&);
  void (*collect)(const Graph&, Reduction, int64_t threads, const float* rows, float* out,
                  int32_t* degrees, float* ties, const ParallelFor&);
  void (*relu_sum)(const ReluSum&, float* out, uint8_t* mask, const ParallelFor&);
  void (*relu_nodes_gradient)(const Graph&, bool of_senders, const uint8_t* mask, const float* d_out,
                              float* d_nodes, const ParallelFor&);
  void (*relu_edges_gradient)(const Graph&, const uint8_t* mask, const float* d_out, float* d_edges,
                              const ParallelFor&);
  void (*attend)(const Attention&, const AttentionResults&, const ParallelFor&);
  void (*attend_backward)(const Attention&, const float* out, const float* saved,
                          const float* sender_logits, const float* d_out, const AttentionGradients&,
                          const ParallelFor&);
  void (*gatv2_logits)(const Gatv2&, const float* at_sender, const float* at_receiver,
                       const float* attention, const float* features, const float* kernel,
                       float* logits, uint8_t* mask, const ParallelFor&);
  void (*masked_sums)(const Gatv2&, const uint8_t* mask, const float* d_logits, float* out,
                      const ParallelFor&);
  void (*masked_features)(const Gatv2&, const uint8_t* mask, const float* d_logits,
                          const float* features, float* out, const ParallelFor&);
  void (*masked_products)(const Gatv2&, const uint8_t* mask, const float* d_logits,
                          const float* kernel, float* out, const ParallelFor&);
  void (*recur)(const Lstm&, const float* const inputs[2], float* states, float* saved,
                const ParallelFor&);
  void (*recur_backward)(const Lstm&, const float* saved, const float* d_states,
                         float* const d_inputs[2], const ParallelFor&);
};

}  // namespace glocal
