// Edges, their grouping by receiver, and parallel loops over nodes.
// Nothing here depends on XLA, so the kernels also build alone under a sanitizer.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

namespace glocal {

// Runs task(0) to task(count - 1), in any order and on any threads, and waits for them.
using ParallelFor = std::function<void(int64_t count, const std::function<void(int64_t)>& task)>;

struct Edges {
  const int32_t* senders;
  const int32_t* receivers;
  int64_t n_edge, n_sender, n_receiver;
  bool self_loops;  // the given loops are absent, and each of n_loop() nodes gets one

  // An edge with an end out of range is absent. All indexing rests on this test.
  bool Present(int64_t e) const {
    const uint32_t sender = senders[e], receiver = receivers[e];
    return (sender < n_sender) & (receiver < n_receiver) & !(self_loops & (sender == receiver));
  }

  Edges Reversed() const { return {receivers, senders, n_edge, n_receiver, n_sender, self_loops}; }

  // There is a message for each edge and then for each added loop, whose id is ~node.
  int64_t n_loop() const { return self_loops ? std::min(n_sender, n_receiver) : 0; }
  int64_t n_message() const { return n_edge + n_loop(); }
  int64_t Message(int32_t id) const { return id < 0 ? n_edge + ~id : id; }
};

struct Neighbour {
  int32_t node;  // the other end
  int32_t id;    // the edge's index, or ~node for an added loop
};

struct Neighbours {
  Neighbour operator[](int64_t k) const { return entries[k]; }

  const Neighbour* entries;
  int64_t degree;
};

// Compressed sparse rows: each receiver's added loop, and then its present edges in input order.
class Csr {
 public:
  // Kernels prefetch what the entry so many places on will need, so that many past the last exist.
  static constexpr int64_t kLookAhead = 12;

  // Allocates only, so that Fill can run as a task that cannot fail.
  explicit Csr(const Edges& edges)
      : edges_(edges),
        starts_(edges.n_receiver + 2),
        entries_(new Neighbour[edges.n_message() + kLookAhead]) {}

  // A counting sort. Counts lie two places on, so that placing the entries leaves the starts.
  void Fill() {
    const Edges edges = edges_;
    int32_t *counts = starts_.data() + 2, *next = starts_.data() + 1;
    Neighbour* entries = entries_.get();
    std::fill_n(counts, edges.n_loop(), 1);
    for (int64_t e = 0; e < edges.n_edge; ++e)
      if (edges.Present(e)) ++counts[edges.receivers[e]];
    for (int64_t i = 1; i < edges.n_receiver; ++i) counts[i] += counts[i - 1];
    for (int32_t i = 0; i < edges.n_loop(); ++i) entries[next[i]++] = {i, ~i};
    for (int32_t e = 0; e < edges.n_edge; ++e)
      if (edges.Present(e)) entries[next[edges.receivers[e]]++] = {edges.senders[e], e};
    std::fill_n(entries + starts_[edges.n_receiver], kLookAhead, Neighbour{0, 0});
  }

  Neighbours operator[](int64_t node) const {
    return {entries_.get() + starts_[node], starts_[node + 1] - starts_[node]};
  }

 private:
  Edges edges_;
  std::vector<int32_t> starts_;
  std::unique_ptr<Neighbour[]> entries_;
};

// Nodes or edges are split into chunks that depend on their number alone, never on the thread
// count, so sums over chunks come out bitwise equal on every run.
struct Chunks {
  explicit Chunks(int64_t total, int64_t most = 1024)
      : total(total),
        size(std::max<int64_t>(128, (total + most - 1) / most)),
        count((total + size - 1) / size) {}
  int64_t begin(int64_t chunk) const { return chunk * size; }
  int64_t end(int64_t chunk) const { return std::min(total, (chunk + 1) * size); }
  int64_t total, size, count;
};

}  // namespace glocal
