// Sums, means and maxima of a row for each edge.
//
// Each row is read once, so grouping the edges would not pay. Instead a task owns a range of the
// receivers, goes through all edges in order, and takes those that reach its own. So the results do
// not depend on the number of tasks.

typedef float F4 __attribute__((vector_size(16)));

// Calls f(a vector or a float, column) for pieces that cover a row once. W is 1, or 0 for any width.
template <int W, typename F>
GLOCAL_INLINE void ForPieces(int64_t width, F f) {
  if constexpr (W == 1) return f(0.0f, 0);
  int64_t x = 0;
  _Pragma("GCC unroll 1") for (; x + kLanes <= width; x += kLanes) f(Wide{}, x);
  _Pragma("GCC unroll 1") for (; x + 4 <= width; x += 4) f(F4{}, x);
  GLOCAL_UNROLL for (int rest = 0; rest < 3; ++rest)
    if (x + rest < width) f(0.0f, x + rest);
}

// The larger of the two, or NaN if either is. Floats go through a vector, which has no branch.
template <typename V>
GLOCAL_INLINE V Larger(V before, V value) {
  const V larger = value > before ? value : before;
  return value == value ? larger : value;
}
GLOCAL_INLINE float Larger(float before, float value) { return Larger(F4{before}, F4{value})[0]; }

// A row of doubles for each receiver that turns out to have many edges, from memory that is
// allocated beforehand so that no task can fail.
class HubTotals {
 public:
  HubTotals(int64_t n_receiver, int64_t most, int64_t width)
      : width_(width), places_(new int32_t[n_receiver]), totals_(new double[most * width]) {}

  double* Total(int64_t i) const { return totals_.get() + places_[i] * width_; }
  double* NewTotal(int64_t i) {
    places_[i] = __atomic_fetch_add(&count_, 1, __ATOMIC_RELAXED);
    std::fill_n(Total(i), width_, 0.0);
    return Total(i);
  }

 private:
  int64_t width_;
  int32_t count_ = 0;
  std::unique_ptr<int32_t[]> places_;
  std::unique_ptr<double[]> totals_;
};

// Moves the sum of a block of edges into the receiver's total, so that a hub stays accurate.
void SetAside(HubTotals& hubs, int64_t i, bool is_first, float* sum, int64_t width) {
  double* total = is_first ? hubs.NewTotal(i) : hubs.Total(i);
  for (int64_t x = 0; x < width; ++x) total[x] += std::exchange(sum[x], 0.0f);
}

// One task's receivers, and all the edges' rows.
template <int W>
struct Collector {
  // Calls f(edge, receiver) for the present edges that reach these receivers, in order.
  template <typename F>
  GLOCAL_INLINE void ForEdges(F f) const {
    if (end - begin == edges.n_receiver) {
      for (int64_t e = 0; e < edges.n_edge; ++e)
        if (edges.Present(e)) f(e, edges.receivers[e]);
      return;
    }
    constexpr int64_t kBatch = 1024, kAhead = 6;
    int32_t own[kBatch];  // listed first, so that no branch guesses and rows can be prefetched
    for (int64_t first = 0; first < edges.n_edge; first += kBatch) {
      int64_t count = 0;
      for (int64_t e = first; e < std::min(first + kBatch, edges.n_edge); ++e) {
        own[count] = e;
        count += edges.Present(e) & (edges.receivers[e] >= begin) & (edges.receivers[e] < end);
      }
      for (int64_t k = 0; k < count; ++k) {
        const int64_t later = own[std::min(k + kAhead, count - 1)];
        for (int64_t x = 0; x < std::min<int64_t>(width, 128); x += 16) {
          __builtin_prefetch(rows + later * width + x);
          __builtin_prefetch(out + edges.receivers[later] * width + x);
        }
        f(own[k], edges.receivers[own[k]]);
      }
    }
  }

  // Writes each receiver's sum of term(piece of an edge's row, its place in the result).
  template <typename Term>
  GLOCAL_INLINE void Sum(float* sums, Term term) const {
    std::fill(sums + begin * width, sums + end * width, 0.0f);
    std::fill(degrees + begin, degrees + end, 0);
    ForEdges([&](int64_t e, int64_t i) GLOCAL_LAMBDA {
      ForPieces<W>(width, [&](auto piece, int64_t x) GLOCAL_LAMBDA {
        using V = decltype(piece);
        const int64_t at = i * (W ? W : width) + x;
        Store(sums + at, Load<V>(sums + at) + term(Load<V>(rows + e * (W ? W : width) + x), at));
      });
      if (__builtin_expect((++degrees[i] & (kBlock - 1)) == 0, 0))
        SetAside(*hubs, i, degrees[i] == kBlock, sums + i * width, width);
    });
    for (int64_t i = begin; i < end; ++i)
      if (degrees[i] >= kBlock)
        for (int64_t x = 0; x < width; ++x) sums[i * width + x] += hubs->Total(i)[x];
  }

  GLOCAL_INLINE void Max() const {
    std::fill(out + begin * width, out + end * width, -std::numeric_limits<float>::infinity());
    std::fill(degrees + begin, degrees + end, 0);
    ForEdges([&](int64_t e, int64_t i) GLOCAL_LAMBDA {
      degrees[i] = 1;
      ForPieces<W>(width, [&](auto piece, int64_t x) GLOCAL_LAMBDA {
        using V = decltype(piece);
        float* at = out + i * (W ? W : width) + x;
        Store(at, Larger(Load<V>(at), Load<V>(rows + e * (W ? W : width) + x)));
      });
    });
    for (int64_t i = begin; i < end; ++i)
      if (!degrees[i]) std::fill_n(out + i * width, width, 0.0f);
  }

  void Run(Reduction reduction, float* ties) const {
    Collector own = *this;  // a copy, which the compiler knows that no store changes
    own.edges.self_loops = false;
    if (reduction == kMax) {
      own.Max();
      if (!ties) return;
      return own.Sum(ties, [&](auto value, int64_t at) GLOCAL_LAMBDA {
        using V = decltype(value);
        return value == Load<V>(own.out + at) ? V{} + 1 : V{};
      });
    }
    own.Sum(own.out, [](auto value, int64_t) GLOCAL_LAMBDA { return value; });
    for (int64_t i = own.begin; reduction == kMean && i < own.end; ++i) {
      const float degree = std::max(own.degrees[i], 1);
      ForPieces<W>(own.width, [&](auto piece, int64_t x) GLOCAL_LAMBDA {
        float* at = own.out + i * own.width + x;
        Store(at, Load<decltype(piece)>(at) / degree);
      });
    }
  }

  Edges edges;
  int64_t begin, end, width;
  const float* rows;
  float* out;
  int32_t* degrees;
  HubTotals* hubs;
};

// `degrees` gets each receiver's number of edges, unless a maximum is taken with no `ties`.
// `ties`, unless null, counts the rows that equal each maximum.
void Collect(const Graph& graph, Reduction reduction, int64_t threads, const float* rows, float* out,
             int32_t* degrees, float* ties, const ParallelFor& parallel) {
  const Edges& edges = graph.edges;
  const int64_t width = graph.width;
  // Every task reads every edge's ends, which costs about as much as adding 32 floats.
  const int64_t most = std::min({threads, width / 32, edges.n_edge * width >> 17, edges.n_receiver});
  const int64_t tasks = std::max<int64_t>(most, 1);
  HubTotals hubs(edges.n_receiver, edges.n_edge / kBlock, width);
  parallel(tasks, [&](int64_t task) {
    const int64_t begin = edges.n_receiver * task / tasks, end = edges.n_receiver * (task + 1) / tasks;
    if (width == 1)
      Collector<1>{edges, begin, end, width, rows, out, degrees, &hubs}.Run(reduction, ties);
    else
      Collector<0>{edges, begin, end, width, rows, out, degrees, &hubs}.Run(reduction, ties);
  });
}
