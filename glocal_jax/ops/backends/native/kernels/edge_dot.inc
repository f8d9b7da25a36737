// One number for each edge and head, from the rows at its two ends, of any width.

// Calls f(edge, sender's offset, receiver's offset) for a chunk's present edges.
template <typename F>
GLOCAL_INLINE void ForPresent(const Graph graph, const Chunks& chunks, int64_t chunk, F f) {
  const Edges& edges = graph.edges;
  for (int64_t e = chunks.begin(chunk), end = chunks.end(chunk); e < end; ++e)
    if (edges.Present(e)) f(e, edges.senders[e] * graph.row(), edges.receivers[e] * graph.row());
}

void ClearChunk(const Chunks& chunks, int64_t chunk, int64_t heads, float* per_edge) {
  std::fill(per_edge + chunks.begin(chunk) * heads, per_edge + chunks.end(chunk) * heads, 0.0f);
}

void EdgeDot(const Graph& graph, const float* at_sender, const float* at_receiver, float* out,
             const ParallelFor& parallel) {
  const Chunks chunks(graph.edges.n_edge);
  const int64_t heads = graph.heads;
  parallel(chunks.count, [&](int64_t chunk) {
    ClearChunk(chunks, chunk, heads, out);
    ForHeads(heads, graph.width, [&](auto group, int64_t head) {
      constexpr int G = decltype(group)::kCount;
      const int64_t width = group.Width(graph.width);
      const float *senders = at_sender + head * width, *receivers = at_receiver + head * width;
      ForPresent(graph, chunks, chunk, [=](int64_t e, int64_t j, int64_t i) GLOCAL_LAMBDA {
        const float *a = senders + j, *b = receivers + i;
        F8 dots = RowDots<G>(a, b, width);
        for (int64_t x = width & -kLanes; x < width; ++x) {  // what fills no vector
          F8 products = {};
          GLOCAL_UNROLL for (int g = 0; g < G; ++g) products[g] = a[g * width + x] * b[g * width + x];
          dots += products;
        }
        StoreHeads<G>(out + e * heads + head, dots);
      });
    });
  });
}

// The dot product of a sender's values and its receiver's shares, where the message is the maximum.
void MaxWeightsGradient(const Weighted& w, const float* out, const float* shares, float* d_weights,
                        const ParallelFor& parallel) {
  const Chunks chunks(w.edges.n_edge);
  const float *values = w.values, *weights = w.weights;
  const int64_t heads = w.heads, width = w.width;
  auto of_edge = [=](int64_t e, int64_t sender, int64_t receiver) GLOCAL_LAMBDA {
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
  };
  parallel(chunks.count, [&](int64_t chunk) {
    ClearChunk(chunks, chunk, heads, d_weights);
    ForPresent(w, chunks, chunk, of_edge);
  });
}
