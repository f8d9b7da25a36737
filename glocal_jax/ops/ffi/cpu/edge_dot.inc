// One number for each edge and head, from the rows at its two ends, of any width.

// Calls f(edge, sender's offset, receiver's offset) for present edges, and clears absent ones.
template <typename F>
GLOCAL_INLINE void ForEdges(const Graph& graph, float* out, const ParallelFor& parallel, F f) {
  const Chunks chunks(graph.edges.n_edge);
  parallel(chunks.count, [&](int64_t chunk) {
    const Edges edges = graph.edges;
    const int64_t heads = graph.heads, row = graph.row();
    const F own = f;
    for (int64_t e = chunks.begin(chunk), end = chunks.end(chunk); e < end; ++e) {
      if (edges.Present(e))
        own(e, edges.senders[e] * row, edges.receivers[e] * row);
      else
        std::fill_n(out + e * heads, heads, 0.0f);
    }
  });
}

void EdgeDot(const Graph& graph, const float* at_sender, const float* at_receiver, float* out,
             const ParallelFor& parallel) {
  const int64_t heads = graph.heads, width = graph.width, in_vectors = width & -kLanes;
  ForEdges(graph, out, parallel, [=](int64_t e, int64_t sender, int64_t receiver) GLOCAL_LAMBDA {
    const float *a = at_sender + sender, *b = at_receiver + receiver;
    float* dots = out + e * heads;
    ForHeads(heads, [&](auto g, int64_t head) GLOCAL_LAMBDA {
      StoreHeads<g>(dots + head, RowDots<g>(a + head * width, b + head * width, width));
    });
    if (in_vectors == width) return;
    for (int64_t head = 0; head < heads; ++head) {
      float rest = 0;
      for (int64_t x = head * width + in_vectors; x < (head + 1) * width; ++x) rest += a[x] * b[x];
      dots[head] += rest;
    }
  });
}

// The dot product of a sender's values and its receiver's shares, where the message is the maximum.
void MaxWeightsGradient(const Weighted& w, const float* out, const float* shares, float* d_weights,
                        const ParallelFor& parallel) {
  const float *values = w.values, *weights = w.weights;
  const int64_t heads = w.heads, width = w.width;
  ForEdges(w, d_weights, parallel, [=](int64_t e, int64_t sender, int64_t receiver) GLOCAL_LAMBDA {
    for (int64_t head = 0; head < heads; ++head) {
      const float weight = weights[e * heads + head];
      auto add = [&](auto& sum, int64_t x) GLOCAL_LAMBDA {
        using V = std::decay_t<decltype(sum)>;
        const V value = Load<V>(values + sender + x);
        const V term = value * Load<V>(shares + receiver + x);
        sum += weight * value == Load<V>(out + receiver + x) ? term : V{};
      };
      Wide sums = {};
      float rest = 0;
      int64_t x = head * width;
      for (; x + kLanes <= (head + 1) * width; x += kLanes) add(sums, x);
      for (; x < (head + 1) * width; ++x) add(rest, x);
      d_weights[e * heads + head] = Total(Fold(sums)) + rest;
    }
  });
}
