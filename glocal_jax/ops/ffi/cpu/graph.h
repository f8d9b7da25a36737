// What the kernels share: their arguments, edges grouped by node, and parallel loops.
// Nothing here depends on XLA, so the kernels also build alone under a sanitizer.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "lstm.h"

namespace glocal {

// Head counts and head widths are handled in multiples of this many floats.
constexpr int64_t kGroup = 8;
constexpr int64_t RoundUp(int64_t n) { return (n + kGroup - 1) / kGroup * kGroup; }

// Runs task(0) to task(count - 1), in any order and on any threads, and waits for them.
using ParallelFor = std::function<void(int64_t count, const std::function<void(int64_t)>& task)>;

struct Edges {
  const int32_t* senders;
  const int32_t* receivers;
  int64_t n_edge;
  int64_t n_node;
  bool skip_loops;

  // An edge with an end out of range does not exist. All indexing rests on this test.
  bool Exists(int64_t e) const {
    const uint32_t s = senders[e], r = receivers[e];
    return (s < n_node) & (r < n_node) & !(skip_loops & (s == r));
  }

  // Per-edge operands have a row for each edge and then, with skip_loops, for each node's own
  // loop. That loop's id is ~node.
  int64_t slots() const { return n_edge + skip_loops * n_node; }
  int64_t Slot(int32_t id) const { return id < 0 ? n_edge + ~id : id; }
};

// The existing edges, grouped by one end and otherwise in input order.
class Rows {
 public:
  struct Entry {
    int32_t node;  // the other end
    int32_t edge;
  };

  // Allocates only, so that Fill can run as a task that cannot fail.
  explicit Rows(const Edges& edges)
      : starts_(edges.n_node + 2), entries_(new Entry[edges.n_edge + 1]) {}

  void Fill(const Edges& edges, bool by_sender) {
    const int32_t* own = by_sender ? edges.senders : edges.receivers;
    const int32_t* other = by_sender ? edges.receivers : edges.senders;
    int32_t* starts = starts_.data();
    for (int64_t e = 0; e < edges.n_edge; ++e)
      if (edges.Exists(e)) ++starts[int64_t{own[e]} + 2];
    for (int64_t i = 0; i < edges.n_node; ++i) starts[i + 2] += starts[i + 1];
    for (int64_t e = 0; e < edges.n_edge; ++e)
      if (edges.Exists(e)) entries_[starts[own[e] + 1]++] = {other[e], static_cast<int32_t>(e)};
  }

  const Entry* row(int64_t node) const { return entries_.get() + starts_[node]; }
  int64_t degree(int64_t node) const { return starts_[node + 1] - starts_[node]; }

 private:
  std::vector<int32_t> starts_;
  std::unique_ptr<Entry[]> entries_;
};

// A node's edges, after its own loop if it has one.
struct Neighbours {
  Neighbours(const Rows& rows, int64_t node, bool loop)
      : row(rows.row(node)), own{static_cast<int32_t>(node), ~static_cast<int32_t>(node)},
        first(-loop), degree(rows.degree(node)) {}
  Rows::Entry operator[](int64_t k) const { return k < 0 ? own : row[k]; }

  const Rows::Entry* row;
  Rows::Entry own;
  int64_t first, degree;
};

// Nodes are split into chunks that depend on their number alone, never on the thread count, so
// sums over chunks come out bitwise equal on every run.
struct Chunks {
  explicit Chunks(int64_t n_node, int64_t most = 1024)
      : n_node(n_node), size(std::max<int64_t>(128, (n_node + most - 1) / most)),
        count((n_node + size - 1) / size) {}
  int64_t begin(int64_t chunk) const { return chunk * size; }
  int64_t end(int64_t chunk) const { return std::min(n_node, (chunk + 1) * size); }
  int64_t n_node, size, count;
};

struct Attention {
  Edges edges;  // skip_loops also means that each node attends to itself once
  int64_t heads;
  int64_t width;                    // a multiple of kGroup
  const float* values;              // [node, head, width]
  const float* sender_attention;    // [head, width]
  const float* receiver_attention;  // [head, width]
  const float* beta;                // [node]
  const float* terms;               // [slot, head], added to the logits; or null
  float slope;
  float rate;  // of attention dropout
  uint32_t seed[2];
};

// What the forward pass leaves for the backward pass: [node, kSavedCount, RoundUp(heads)].
enum Saved { kSenderLogit, kReceiverLogit, kMaxLogit, kInverseSum, kSavedCount };

struct AttentionGradients {
  float* values;
  float* sender_attention;
  float* receiver_attention;
  float* beta;
  float* terms;         // [slot, head]; absent edges' rows are not written
  float* node_scratch;  // [node, 3, RoundUp(heads)]
};

// What GATv2's kernels share. Rows are [head, width].
struct Pairs {
  Edges edges;
  int64_t heads;
  int64_t width;     // a multiple of kGroup
  int64_t features;  // of an edge
  float slope;

  int64_t row() const { return heads * width; }
  // One bit for each number of a slot's row, in whole vectors of kGroup words.
  int64_t gate_words() const { return RoundUp((row() + 31) / 32); }
};

struct Propagation {
  Edges edges;
  int64_t width;         // a multiple of kGroup
  const float* values;   // [node, width]
  const float* weights;  // [edge]
};

// One instruction set's kernels.
struct Kernels {
  void (*attend)(const Attention&, float* out, float* saved, const ParallelFor&);
  void (*attend_backward)(const Attention&, const float* out, const float* saved,
                          const float* d_out, const AttentionGradients&, const ParallelFor&);
  void (*propagate)(const Propagation&, float* out, const ParallelFor&);
  void (*edge_products)(const Edges&, int64_t width, const float* at_sender,
                        const float* at_receiver, float* out, const ParallelFor&);
  void (*pair_logits)(const Pairs&, const float* at_sender, const float* at_receiver,
                      const float* attention, const float* features, const float* kernel,
                      float* logits, uint32_t* gates, const ParallelFor&);
  // Each takes the gates, the logits' gradient and one more operand. See gatv2.inc.
  using Gated = void (*)(const Pairs&, const uint32_t*, const float*, const float*, float* out,
                         const ParallelFor&);
  Gated gated_sums, gated_features, gated_products;
  void (*recur)(const Lstm&, const float* const inputs[2], float* states, float* saved,
                const ParallelFor&);
  void (*recur_backward)(const Lstm&, const float* saved, const float* d_states,
                         float* const d_inputs[2], const ParallelFor&);
};

}  // namespace glocal
