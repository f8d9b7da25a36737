// Weighted sums, means and maxima over each receiver's edges, for rows of any width.
//
// A task keeps up to eight vectors of a receiver's row in registers while its edges go by. Nothing
// here is sized by the senders, but for the gradient of their values.

// Any C vectors of a row: where each starts, and which head's weight it takes.
template <typename V, int C>
struct AnyColumns {
  using Vector = V;
  static constexpr int kCount = C;
  template <typename T>
  GLOCAL_INLINE T* In(T* row, int c) const { return row + starts[c]; }
  GLOCAL_INLINE int64_t Start(int c) const { return starts[c]; }
  GLOCAL_INLINE float Weight(const float* of_edge, int c) const { return of_edge[heads[c]]; }

  int64_t starts[C], heads[C];
};

// Eight consecutive vectors, kPerHead from each head. Their constant offsets spare registers.
template <int kPerHead>
struct ConsecutiveColumns {
  using Vector = Wide;
  static constexpr int kCount = 8;
  template <typename T>
  GLOCAL_INLINE T* In(T* row, int c) const { return row + start + c * kLanes; }
  GLOCAL_INLINE int64_t Start(int c) const { return start + c * kLanes; }
  GLOCAL_INLINE float Weight(const float* of_edge, int c) const {
    return (of_edge + first_head)[c / kPerHead];
  }

  int64_t start, first_head;
};

// Calls f(columns) for groups of vectors that cover a row. A head's last vector may overlap the one
// before it, and a group may repeat its last vector, so f must give a number one value only.
template <typename V, typename F>
GLOCAL_INLINE void ForColumnsOf(const Graph& graph, F f) {
  constexpr int64_t kFloats = sizeof(V) / sizeof(float);
  const int64_t per_head = Ceil(graph.width, kFloats), count = graph.heads * per_head;
  for (int64_t first = 0; first < count; first += 8) {
    AnyColumns<V, 8> eight;
    for (int c = 0; c < 8; ++c) {
      const int64_t vector = std::min(first + c, count - 1);
      const int64_t column = std::min(vector % per_head * kFloats, graph.width - kFloats);
      eight.heads[c] = vector / per_head;
      eight.starts[c] = eight.heads[c] * graph.width + column;
    }
    const auto& [at, head] = eight;
    if constexpr (kFloats == kLanes) {
      const bool consecutive = at[7] - at[0] == 7 * kLanes;
      if (consecutive && head[7] == head[0]) {
        f(ConsecutiveColumns<8>{at[0], head[0]});
        continue;
      }
      if (consecutive && graph.width == kUsualWidth) {
        f(ConsecutiveColumns<kUsualWidth / kLanes>{at[0], head[0]});
        continue;
      }
    }
    if (count - first > 4)
      f(eight);
    else if (count - first > 1)
      f(AnyColumns<V, 4>{{at[0], at[1], at[2], at[3]}, {head[0], head[1], head[2], head[3]}});
    else
      f(AnyColumns<V, 1>{{at[0]}, {head[0]}});
  }
}

// Calls f(columns, i) for each i below `count` and over all of a row, in parallel.
template <typename F>
GLOCAL_INLINE void ForRows(const Graph& graph, int64_t count, const ParallelFor& parallel, F f) {
  const Chunks chunks(count);
  parallel(chunks.count, [&](int64_t chunk) {
    const F own = f;  // a copy, which the compiler knows that no store changes
    auto over_chunk = [&](const auto columns) GLOCAL_LAMBDA {
      for (int64_t i = chunks.begin(chunk), end = chunks.end(chunk); i < end; ++i) own(columns, i);
    };
    if (graph.width >= kLanes)
      ForColumnsOf<Wide>(graph, over_chunk);
    else
      ForColumnsOf<float>(graph, over_chunk);
  });
}

// Calls f(columns, receiver, its neighbours) over all rows of the result, in parallel.
template <typename F>
GLOCAL_INLINE void ForReceivers(const Graph& graph, const ParallelFor& parallel, F f) {
  const Grouping grouping = graph.by_receiver;
  ForRows(graph, graph.edges.n_receiver, parallel,
          [=](const auto& columns, int64_t i) GLOCAL_LAMBDA { f(columns, i, grouping[i]); });
}

// Asks for the rows that the edges after a node's will read. `end` picks an edge's row.
template <typename Columns>
GLOCAL_INLINE void PrefetchRows(const Columns& columns, const Neighbours& from, const float* rows,
                                int64_t row, int32_t Neighbour::*end) {
  for (int64_t k = 0; k < std::min(from.degree, kBlock); ++k) {
    const float* later = rows + from[k + Grouping::kLookAhead].*end * row;
    GLOCAL_UNROLL for (int c = 0; c < Columns::kCount; ++c) __builtin_prefetch(columns.In(later, c));
  }
}

// The weights of an edge, by head. Where there are none, all rows are one head of weight 1.
struct Weights {
  explicit Weights(const Weighted& w)
      : first(w.weights ? w.weights : &kOne), stride(w.weights ? w.heads : 0) {}
  GLOCAL_INLINE const float* operator[](int64_t edge) const { return first + edge * stride; }

  static constexpr float kOne = 1;
  const float* first;
  int64_t stride;
};

// Writes the sum or the mean of term(e, c) over a node's edges e, for each vector c.
template <typename Columns, typename Term>
GLOCAL_INLINE void WriteSums(const Columns& columns, const Neighbours& from, float* row, Term term,
                             bool mean = false) {
  using V = typename Columns::Vector;
  constexpr int C = Columns::kCount;
  V sums[C];
  auto sum_block = [&](int64_t start, int64_t count) GLOCAL_LAMBDA {
    GLOCAL_UNROLL for (int c = 0; c < C; ++c) sums[c] = V{};
    for (int64_t k = start; k < start + count; ++k) {
      const Neighbour e = from[k];
      GLOCAL_UNROLL for (int c = 0; c < C; ++c) sums[c] += term(e, c);
    }
  };
  if (__builtin_expect(from.degree <= kBlock, 1)) {
    sum_block(0, from.degree);
  } else {
    LongSum<V> totals[C];
    ForBlocks(from, [&](const Block block) GLOCAL_LAMBDA {
      sum_block(block.start, block.count);
      GLOCAL_UNROLL for (int c = 0; c < C; ++c) totals[c].Add(sums[c]);
    });
    GLOCAL_UNROLL for (int c = 0; c < C; ++c) sums[c] = totals[c].total;
  }
  if (mean && from.degree > 1)
    GLOCAL_UNROLL for (int c = 0; c < C; ++c) sums[c] /= static_cast<float>(from.degree);
  GLOCAL_UNROLL for (int c = 0; c < C; ++c) Store(columns.In(row, c), sums[c]);
}

void WeightedSum(const Weighted& w, bool mean, float* out, const ParallelFor& parallel) {
  const Weights weights(w);
  const float* values = w.values;
  const int64_t row = w.row();
  const bool cold = w.edges.n_sender >= w.edges.n_edge;  // few rows are read twice
  ForReceivers(w, parallel, [=](const auto& columns, int64_t i, Neighbours from) GLOCAL_LAMBDA {
    using V = typename std::decay_t<decltype(columns)>::Vector;
    if (cold) PrefetchRows(columns, from, values, row, &Neighbour::node);
    auto term = [&](Neighbour e, int c) GLOCAL_LAMBDA {
      return columns.Weight(weights[e.id], c) * Load<V>(columns.In(values + e.node * row, c));
    };
    WriteSums(columns, from, out + i * row, term, mean);
  });
}

// Gives each maximum, or 0 with no edges. `ties`, unless null, counts the messages that equal it.
void WeightedMax(const Weighted& w, float* out, float* ties, const ParallelFor& parallel) {
  const Weights weights(w);
  const float* values = w.values;
  const int64_t row = w.row();
  ForReceivers(w, parallel, [=](const auto& columns, int64_t i, Neighbours from) GLOCAL_LAMBDA {
    using V = typename std::decay_t<decltype(columns)>::Vector;
    constexpr int C = std::decay_t<decltype(columns)>::kCount;
    auto message = [&](Neighbour e, int c) GLOCAL_LAMBDA {
      return columns.Weight(weights[e.id], c) * Load<V>(columns.In(values + e.node * row, c));
    };
    V largest[C];
    GLOCAL_UNROLL for (int c = 0; c < C; ++c) largest[c] = from.degree ? message(from[0], c) : V{};
    for (int64_t k = 1; k < from.degree; ++k)
      GLOCAL_UNROLL for (int c = 0; c < C; ++c) {
        const V x = message(from[k], c);
        const V larger = x > largest[c] ? x : largest[c];
        largest[c] = x == x ? larger : x;  // NaN stays
      }
    GLOCAL_UNROLL for (int c = 0; c < C; ++c) Store(columns.In(out + i * row, c), largest[c]);
    if (!ties) return;
    WriteSums(columns, from, ties + i * row, [&](Neighbour e, int c) GLOCAL_LAMBDA {
      return message(e, c) == largest[c] ? V{} + 1 : V{};
    });
  });
}

// A message that equals its receiver's maximum `out` gets that receiver's share of the gradient.
void MaxValuesGradient(const Weighted& w, const float* out, const float* shares, float* d_values,
                       const ParallelFor& parallel) {
  const Weights weights(w);
  const float* values = w.values;
  const int64_t row = w.row();
  const Graph reversed = w.Reversed();
  ForReceivers(reversed, parallel, [=](const auto& columns, int64_t j, Neighbours to) GLOCAL_LAMBDA {
    using V = typename std::decay_t<decltype(columns)>::Vector;
    WriteSums(columns, to, d_values + j * row, [&](Neighbour e, int c) GLOCAL_LAMBDA {
      const float weight = columns.Weight(weights[e.id], c);
      const V message = weight * Load<V>(columns.In(values + j * row, c));
      const V largest = Load<V>(columns.In(out + e.node * row, c));
      const V share = Load<V>(columns.In(shares + e.node * row, c));
      return message == largest ? weight * share : V{};
    });
  });
}
