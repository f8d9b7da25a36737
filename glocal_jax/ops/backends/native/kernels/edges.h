// Edges, their grouping by receiver, and parallel loops over nodes.
// Nothing here depends on XLA, so the kernels also build alone under a sanitizer.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <functional>
#include <memory>
#include <utility>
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

  // There is a message for each edge and then for each added loop. Its id is its place among them.
  int64_t n_loop() const { return self_loops ? std::min(n_sender, n_receiver) : 0; }
  int64_t n_message() const { return n_edge + n_loop(); }
};

struct Neighbour {
  int32_t node;  // the other end
  int32_t id;    // of the message
};

struct Neighbours {
  Neighbour operator[](int64_t k) const { return entries[k]; }

  const Neighbour* entries;
  int64_t degree;
};

// Each receiver's present messages, in the order of their ids: `Grouping` in graphs/edges.py.
struct Grouping {
  static constexpr int64_t kSpare = 32;      // entries of zeros, at least, after the last
  static constexpr int64_t kLookAhead = 12;  // kernels prefetch for the entry so many places on

  Neighbours operator[](int64_t node) const {
    return {entries + starts[node], starts[node + 1] - starts[node]};
  }

  const int32_t* starts;     // [n_receiver + 1]
  const Neighbour* entries;  // [n_message + kSpare]
};

// Fills the arrays of a Grouping, by a counting sort.
inline void Group(const Edges edges, int32_t* starts, Neighbour* entries) {
  int32_t* next = starts + 1;  // each node's count, then its start, and at last its end
  std::fill_n(starts, edges.n_receiver + 1, 0);
  std::fill_n(next, edges.n_loop(), 1);
  for (int64_t e = 0; e < edges.n_edge; ++e)
    if (edges.Present(e)) ++next[edges.receivers[e]];
  int32_t total = 0;
  for (int64_t i = 0; i < edges.n_receiver; ++i) total += std::exchange(next[i], total);
  for (int32_t e = 0; e < edges.n_edge; ++e)
    if (edges.Present(e)) entries[next[edges.receivers[e]]++] = {edges.senders[e], e};
  for (int32_t i = 0; i < edges.n_loop(); ++i)
    entries[next[i]++] = {i, static_cast<int32_t>(edges.n_edge + i)};
  std::fill(entries + total, entries + edges.n_message() + Grouping::kSpare, Neighbour{0, 0});
}

// A grouping is a pair of arrays that a program can overwrite, so it is checked before each use.
inline bool IsInRange(const Edges edges, const Grouping grouping) {
  const int32_t n_sender = edges.n_sender, n_message = edges.n_message();
  const int32_t* starts = grouping.starts;
  int32_t faults = (starts[0] != 0) | (starts[edges.n_receiver] > n_message);
  for (int64_t i = 0; i < edges.n_receiver; ++i) faults |= starts[i] > starts[i + 1];
  // A number is in range if neither it nor its distance to the last is negative. An entry's two
  // numbers are tested as one, which vectorises.
  auto as_one = [](const Neighbour& entry) {
    uint64_t both;
    std::memcpy(&both, &entry, sizeof both);
    return both;
  };
  const uint64_t last = as_one({n_sender - 1, std::max(n_message - 1, 0)});
  uint64_t signs = 0;
  for (int64_t k = 0; k < n_message + Grouping::kSpare; ++k)
    signs |= as_one(grouping.entries[k]) | (last - as_one(grouping.entries[k]));
  return !faults && !(signs & as_one({INT32_MIN, INT32_MIN}));
}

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
