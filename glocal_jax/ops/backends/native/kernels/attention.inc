// Attention's forward pass (Glocal's Eq. 13). No edge x head x width array exists: a task walks
// each receiver's edges with its output row in registers. So a row has one writer, and no atomics.

// The dropout factor of 8 heads of one edge. It must equal `keep_scale` in ops/randomness.py.
struct Dropout {
  Dropout(const Attention& a, int64_t head)
      : on(a.rate > 0),
        scale(1 / (1 - a.rate)),
        heads(a.heads),
        first(on ? a.seed[0] : 0),
        second(on ? a.seed[1] : 0),
        threshold(static_cast<int32_t>(a.rate * (1 << 24))),
        lanes(U8{0, 1, 2, 3, 4, 5, 6, 7} + static_cast<uint32_t>(head)) {}

  GLOCAL_INLINE F8 Apply(F8 weights, int32_t id) const {
    if (!on) return weights;
    U8 x = (lanes + static_cast<uint32_t>(id) * heads) ^ first;
    x = (x ^ (x >> 16)) * 0x7feb352du + second;
    x = (x ^ (x >> 15)) * 0x846ca68bu;
    x = (x ^ (x >> 16)) * 0x9e3779b1u;
    return (I8)(x >> 8) >= threshold ? weights * scale : F8{};
  }

  bool on;
  float scale;
  uint32_t heads, first, second;
  int32_t threshold;
  U8 lanes;
};

// G heads of one row of a [node, head] array, or zeros if there is no array.
template <int G>
GLOCAL_INLINE F8 NodeLogits(const Attention& a, const float* logits, int64_t node, int64_t head) {
  return logits ? LoadHeads<G>(logits + node * a.heads + head) : F8{};
}

// Adds a message's own term, if there is one, to the terms of its two ends.
template <int G>
GLOCAL_INLINE F8 WithEdgeLogit(const Attention& a, F8 ends, int32_t id, int64_t head) {
  if (!a.edge_logits) return ends;
  return ends + LoadHeads<G>(a.edge_logits + a.edges.Message(id) * a.heads + head);
}

GLOCAL_INLINE int64_t SavedAt(const Attention& a, int64_t receiver, Saved which) {
  return (receiver * kSavedCount + which) * RoundUp(a.heads);
}

// Gives each receiver's term its place in `saved`, and with vectors computes both ends' terms.
template <typename Group>
void SaveLogits(const Attention a, int64_t head, int64_t begin, int64_t end,
                const AttentionResults results) {
  constexpr int G = Group::kCount;
  const int64_t width = Group::Width(a.width), offset = head * width;
  for (int64_t i = begin; i < end; ++i) {
    F8 as_receiver = NodeLogits<G>(a, a.receiver_logits, i, head);
    if (a.sender_attention) {
      const float* row = a.values + i * a.row() + offset;
      const F8 as_sender = RowDots<G>(row, a.sender_attention + offset, width);
      as_receiver = RowDots<G>(row, a.receiver_attention + offset, width);
      StoreHeads<G>(results.sender_logits + i * a.heads + head, as_sender);
    }
    StoreHeads<G>(results.saved + SavedAt(a, i, kReceiverLogit) + head, as_receiver);
  }
}

template <typename Group>
void Receive(const Attention a, const Csr& csr, int64_t head, int64_t begin, int64_t end,
             const AttentionResults results, float* lost) {
  constexpr int G = Group::kCount;
  const int64_t width = Group::Width(a.width), stride = a.row();
  const float* values = a.values + head * width;
  const float* sender_logits = a.sender_attention ? results.sender_logits : a.sender_logits;
  float* saved = results.saved + head;
  const Dropout dropout(a, head);
  alignas(32) float weights[kBlock][8], inverse[8];
  const float* sources[kBlock];

  for (int64_t i = begin; i < end; ++i) {
    const Neighbours from = csr[i];
    const F8 own = LoadHeads<G>(saved + SavedAt(a, i, kReceiverLogit));
    auto logit = [&](Neighbour e) GLOCAL_LAMBDA {
      const F8 ends = NodeLogits<G>(a, sender_logits, e.node, head) + own;
      return Activate(WithEdgeLogit<G>(a, ends, e.id, head), a.slope);
    };
    F8 largest = Splat(std::numeric_limits<float>::lowest());
    if (a.edge_logits || a.slope < 0) {
      for (int64_t k = 0; k < from.degree; ++k) largest = Max(largest, logit(from[k]));
    } else {  // LeakyReLU never decreases, so the largest sender's term gives the largest logit
      for (int64_t k = 0; k < from.degree; ++k)
        largest = Max(largest, NodeLogits<G>(a, sender_logits, from[k].node, head));
      largest = Activate(largest + own, a.slope);
    }

    float* row = results.out + i * stride + head * width;
    LongSum<F8> sum;
    ForBlocks(from, [&](const Block block) GLOCAL_LAMBDA {
      F8 shares = {};
      for (int64_t k = 0; k < block.count; ++k) {
        const Neighbour e = from[block.start + k];
        const F8 share = Exp(logit(e) - largest);
        shares += share;
        Store(weights[k], dropout.Apply(a.beta ? share * a.beta[e.node] : share, e.id));
        sources[k] = values + e.node * stride;
        Prefetch<G>(values + from[block.start + k + Csr::kLookAhead].node * stride);
      }
      sum.Add(shares);
      if (block.last) Store(inverse, 1 / Max(Splat(1), sum.total));  // the largest share is 1
      ForTiles<G>(width, [&](auto tile, int64_t column) GLOCAL_LAMBDA {
        tile.Clear();
        for (int64_t k = 0; k < block.count; ++k) tile.Add(sources[k] + column, width, weights[k]);
        block.AddEarlier(tile, row + column, lost + column, width);
        if (block.last) tile.Scale(inverse);
        tile.Write(row + column, width);
      });
    });
    StoreHeads<G>(saved + SavedAt(a, i, kMaxLogit), largest);
    StoreHeads<G>(saved + SavedAt(a, i, kInverseSum), Load<F8>(inverse));
  }
}

void Attend(const Attention& a, const AttentionResults& results, const ParallelFor& parallel) {
  const Chunks chunks(a.edges.n_receiver);
  const int64_t per_node = kSavedCount * RoundUp(a.heads);
  Csr csr(a.edges);
  const Scratch lost(chunks, a.row());
  parallel(chunks.count + 1, [&](int64_t task) {
    if (task == 0) return csr.Fill();
    const int64_t begin = chunks.begin(task - 1), end = chunks.end(task - 1);
    if (a.heads % kGroup) std::fill_n(results.saved + begin * per_node, (end - begin) * per_node, 0);
    ForHeads(a.heads, a.width, [&](auto group, int64_t head) {
      SaveLogits<decltype(group)>(a, head, begin, end, results);
    });
  });
  parallel(chunks.count, [&](int64_t chunk) {
    const int64_t begin = chunks.begin(chunk), end = chunks.end(chunk);
    ForHeads(a.heads, a.width, [&](auto group, int64_t head) {
      Receive<decltype(group)>(a, csr, head, begin, end, results, lost[chunk]);
    });
  });
}
