// The sum over each receiver's edges of relu(sender's row + receiver's row + edge's row).
//
// The forward pass keeps a mask of what the ReLU let through. Each gradient is then the receiver's
// gradient under that mask, summed by sender, summed by receiver, or left as it is.

// Where an edge's mask has the bits of vector c. A row's last vector may overlap the one before it,
// and has bits of its own.
template <typename Columns>
GLOCAL_INLINE int64_t MaskAt(const Columns& columns, int c) {
  if constexpr (std::is_same_v<typename Columns::Vector, float>) return columns.Start(c);
  return static_cast<uint64_t>(columns.Start(c) + kLanes - 1) / kLanes * sizeof(MaskBits);
}

// `mask` may be null. The masks of absent edges are never written, and never read.
void SumRelus(const ReluSum& p, float* out, uint8_t* mask, const ParallelFor& parallel) {
  const float *at_sender = p.at_sender, *at_receiver = p.at_receiver, *at_edge = p.at_edge;
  const int64_t row = p.width, mask_bytes = ReluMaskBytes(row);
  ForReceivers(p, parallel, [=](const auto& columns, int64_t i, Neighbours from) GLOCAL_LAMBDA {
    using V = typename std::decay_t<decltype(columns)>::Vector;
    constexpr int C = std::decay_t<decltype(columns)>::kCount;
    V own[C];
    GLOCAL_UNROLL for (int c = 0; c < C; ++c)
      own[c] = at_receiver ? Load<V>(columns.In(at_receiver + i * row, c)) : V{};
    if (at_edge)
      PrefetchRows(columns, from, at_edge, row, &Neighbour::id);
    else
      PrefetchRows(columns, from, at_sender, row, &Neighbour::node);
    WriteSums(columns, from, out + i * row, [&](Neighbour e, int c) GLOCAL_LAMBDA {
      V sum = Load<V>(columns.In(at_sender + e.node * row, c)) + own[c];
      if (at_edge) sum += Load<V>(columns.In(at_edge + e.id * row, c));
      if (mask) StoreMask(mask + e.id * mask_bytes + MaskAt(columns, c), sum);
      return sum < 0 ? V{} : sum;  // NaN stays
    });
  });
}

// Gives the gradient of the senders' rows, or of the receivers'.
void ReluNodesGradient(const Graph& graph, bool of_senders, const uint8_t* mask, const float* d_out,
                       float* d_nodes, const ParallelFor& parallel) {
  const int64_t row = graph.width, mask_bytes = ReluMaskBytes(row);
  const Graph walked = of_senders ? graph.Reversed() : graph;
  ForReceivers(walked, parallel, [=](const auto& columns, int64_t i, Neighbours to) GLOCAL_LAMBDA {
    using V = typename std::decay_t<decltype(columns)>::Vector;
    WriteSums(columns, to, d_nodes + i * row, [&](Neighbour e, int c) GLOCAL_LAMBDA {
      const V d_message = Load<V>(columns.In(d_out + (of_senders ? e.node : i) * row, c));
      return Select(mask + e.id * mask_bytes + MaskAt(columns, c), d_message, V{});
    });
  });
}

void ReluEdgesGradient(const Graph& graph, const uint8_t* mask, const float* d_out, float* d_edges,
                       const ParallelFor& parallel) {
  const Edges edges = graph.edges;
  const int64_t row = graph.width, mask_bytes = ReluMaskBytes(row);
  ForRows(graph, edges.n_edge, parallel, [=](const auto& columns, int64_t e) GLOCAL_LAMBDA {
    using V = typename std::decay_t<decltype(columns)>::Vector;
    const float* d_message = edges.Present(e) ? d_out + edges.receivers[e] * row : nullptr;
    GLOCAL_UNROLL for (int c = 0; c < columns.kCount; ++c) {
      const uint8_t* bits = mask + e * mask_bytes + MaskAt(columns, c);
      const V gradient = d_message ? Select(bits, Load<V>(columns.In(d_message, c)), V{}) : V{};
      Store(columns.In(d_edges + e * row, c), gradient);
    }
  });
}
