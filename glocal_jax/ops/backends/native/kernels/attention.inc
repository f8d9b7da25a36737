// Attention (Glocal's Eq. 13), in both passes. No edge x head x width array exists: a task walks
// each receiver's edges with its output row in registers. So a row has one writer, and no atomics.

constexpr float kMinusInfinity = -std::numeric_limits<float>::infinity();

// The dropout factor of 8 heads of one edge. It must equal `keep_scale` in ops/randomness.py.
struct Dropout {
  Dropout(const Attention& a, int64_t head)
      : on(a.rate > 0),
        scale(1 / (1 - a.rate)),
        n_edge(a.edges.n_edge),
        heads(a.heads),
        first(on ? a.seed[0] : 0),
        second(on ? a.seed[1] : 0),
        threshold(static_cast<int32_t>(a.rate * (1 << 24))),
        lanes(U8{0, 1, 2, 3, 4, 5, 6, 7} + static_cast<uint32_t>(head)) {}

  GLOCAL_INLINE F8 Apply(F8 weights, int32_t id) const {
    if (!on) return weights;
    const int32_t as_loop = ~(id - n_edge);  // an added loop counts as ~node, which is negative
    const uint32_t counter = id ^ ((id ^ as_loop) & as_loop >> 31);
    U8 x = (lanes + counter * heads) ^ first;
    x = (x ^ (x >> 16)) * 0x7feb352du + second;
    x = (x ^ (x >> 15)) * 0x846ca68bu;
    x = (x ^ (x >> 16)) * 0x9e3779b1u;
    return (I8)(x >> 8) >= threshold ? weights * scale : F8{};
  }

  bool on;
  float scale;
  int32_t n_edge;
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
  return ends + LoadHeads<G>(a.edge_logits + id * a.heads + head);
}

// Gives `instead` in the heads where a message's own term is -inf, and so masks it, and else x.
template <int G>
GLOCAL_INLINE F8 UnlessMasked(const Attention& a, F8 x, float instead, int32_t id, int64_t head) {
  return LoadHeads<G>(a.edge_logits + id * a.heads + head) == kMinusInfinity ? Splat(instead) : x;
}

// Says whether any head of any of these messages is masked. Few are, so they take a slower path.
template <int G>
GLOCAL_INLINE bool AnyMasked(const Attention& a, const Neighbours& messages, int64_t head) {
  if (!a.edge_logits) return false;
  F8 masked = {};
  for (int64_t k = 0; k < messages.degree; ++k)
    masked = UnlessMasked<G>(a, masked, 1, messages[k].id, head);
  return Total(masked) > 0;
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
void Receive(const Attention a, int64_t head, int64_t begin, int64_t end,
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
    const Neighbours from = a.by_receiver[i];
    const F8 own = LoadHeads<G>(saved + SavedAt(a, i, kReceiverLogit));
    auto logit = [&](Neighbour e) GLOCAL_LAMBDA {
      const F8 ends = NodeLogits<G>(a, sender_logits, e.node, head) + own;
      return Activate(WithEdgeLogit<G>(a, ends, e.id, head), a.slope);
    };
    auto masked_logit = [&](Neighbour e) GLOCAL_LAMBDA {
      return UnlessMasked<G>(a, logit(e), kMinusInfinity, e.id, head);
    };
    const bool any_masked = __builtin_expect(AnyMasked<G>(a, from, head), 0);
    F8 largest = Splat(std::numeric_limits<float>::lowest());
    if (any_masked) {
      for (int64_t k = 0; k < from.degree; ++k) largest = Max(largest, masked_logit(from[k]));
    } else if (a.edge_logits || a.slope < 0) {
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
      auto weigh = [&](auto with_masks) GLOCAL_LAMBDA {
        for (int64_t k = 0; k < block.count; ++k) {
          const Neighbour e = from[block.start + k];
          const F8 share = Exp((with_masks ? masked_logit(e) : logit(e)) - largest);
          shares += share;
          const F8 weight = dropout.Apply(a.beta ? share * a.beta[e.node] : share, e.id);
          Store(weights[k], with_masks ? UnlessMasked<G>(a, weight, 0, e.id, head) : weight);
          sources[k] = values + e.node * stride;
          Prefetch<G>(values + from[block.start + k + Grouping::kLookAhead].node * stride);
        }
      };
      any_masked ? weigh(std::true_type{}) : weigh(std::false_type{});
      sum.Add(shares);
      if (block.last) Store(inverse, 1 / Max(Splat(1), sum.total));  // the largest share is 1
      ForTiles<G>(width, [&](auto tile, int64_t column) GLOCAL_LAMBDA {
        tile.Clear();
        if (__builtin_expect(any_masked, 0))
          for (int64_t k = 0; k < block.count; ++k)
            tile.AddUnlessZero(sources[k] + column, width, weights[k]);
        else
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
  const Scratch lost(chunks, a.row());
  parallel(chunks.count, [&](int64_t chunk) {
    const int64_t begin = chunks.begin(chunk), end = chunks.end(chunk);
    if (a.heads % kGroup) std::fill_n(results.saved + begin * per_node, (end - begin) * per_node, 0);
    ForHeads(a.heads, a.width, [&](auto group, int64_t head) {
      SaveLogits<decltype(group)>(a, head, begin, end, results);
    });
  });
  parallel(chunks.count, [&](int64_t chunk) {
    const int64_t begin = chunks.begin(chunk), end = chunks.end(chunk);
    ForHeads(a.heads, a.width, [&](auto group, int64_t head) {
      Receive<decltype(group)>(a, head, begin, end, results, lost[chunk]);
    });
  });
}

// In the backward pass a task walks each sender's edges, and recomputes their weights from the
// saved maximum and sum.

// Gives the gradients of some senders' values, logits and β, and of their messages' logits.
// `lost` has room for two rows.
template <typename Group>
void Send(const Attention a, int64_t head, int64_t begin, int64_t end,
          const float* saved, const float* sender_logits, const float* d_out,
          const AttentionGradients d, float* lost) {
  constexpr int G = Group::kCount;
  const int64_t width = Group::Width(a.width), stride = a.row();
  const Dropout dropout(a, head);
  auto of_receiver = [&](int64_t i, Saved which) GLOCAL_LAMBDA {
    return LoadHeads<G>(saved + SavedAt(a, i, which) + head);
  };
  // In the senders' order, all that a message reads and writes lies far from the last one's.
  auto prefetch = [&](Neighbour later) GLOCAL_LAMBDA {
    const int64_t of_message = later.id * a.heads + head;
    Prefetch<G>(d_out + later.node * stride + head * width);
    __builtin_prefetch(saved + SavedAt(a, later.node, kReceiverLogit) + head);
    __builtin_prefetch(saved + SavedAt(a, later.node, kInverseSum) + head);
    __builtin_prefetch(d.out_dots + later.node * a.heads + head);
    if (d.edge_logits) __builtin_prefetch(d.edge_logits + of_message);
    if (a.edge_logits) __builtin_prefetch(a.edge_logits + of_message);
  };
  alignas(32) float weights[kBlock][8], betas[8];
  F8 dots[kBlock], slopes[kBlock], through_sum[kBlock];
  const float* sources[kBlock];

  for (int64_t j = begin; j < end; ++j) {
    const Neighbours to = a.by_sender[j];
    const F8 own = NodeLogits<G>(a, sender_logits, j, head);
    const float beta = a.beta ? a.beta[j] : 1;
    Store(betas, Splat(beta));
    const float* value = a.values + j * stride + head * width;
    float* row = d.values ? d.values + j * stride + head * width : lost + stride;
    LongSum<F8> d_sender, d_beta;

    ForBlocks(to, [&](const Block block) GLOCAL_LAMBDA {
      const int64_t start = block.start, count = block.count;
      for (int64_t k = 0; k < count; ++k) {
        const auto [i, id] = to[start + k];
        const F8 logit = WithEdgeLogit<G>(a, own + of_receiver(i, kReceiverLogit), id, head);
        const F8 share = Exp(Activate(logit, a.slope) - of_receiver(i, kMaxLogit));
        const F8 alpha = share * of_receiver(i, kInverseSum);
        Store(weights[k], dropout.Apply(alpha, id));
        // A message with all the weight has no gradient, only rounding that features magnify.
        slopes[k] = alpha == 1 ? F8{} : Slope(logit, a.slope);
        through_sum[k] = alpha * LoadHeads<G>(d.out_dots + i * a.heads + head);
        dots[k] = F8{};
        sources[k] = d_out + i * stride + head * width;
        prefetch(to[start + k + Grouping::kLookAhead]);
      }
      const bool any_masked = AnyMasked<G>(a, {to.entries + start, count}, head);
      for (int64_t k = 0; __builtin_expect(any_masked, 0) && k < count; ++k)
        Store(weights[k], UnlessMasked<G>(a, Load<F8>(weights[k]), 0, to[start + k].id, head));
      ForTiles<G>(width, [&](auto tile, int64_t column) GLOCAL_LAMBDA {
        auto own_value = tile;
        own_value.Read(value + column, width);
        tile.Clear();
        if (__builtin_expect(any_masked, 0)) {
          for (int64_t k = 0; k < count; ++k) {
            tile.AddUnlessZero(sources[k] + column, width, weights[k]);
            dots[k] += own_value.Dot(sources[k] + column, width);
          }
        } else {
          for (int64_t k = 0; k < count; ++k) {
            tile.Add(sources[k] + column, width, weights[k]);
            dots[k] += own_value.Dot(sources[k] + column, width);
          }
        }
        block.AddEarlier(tile, row + column, lost + column, width);
        if (block.last) tile.Scale(betas);
        tile.Write(row + column, width);
      });
      F8 weighted_dots = {}, d_logits = {};
      for (int64_t k = 0; k < count; ++k) {
        const int32_t id = to[start + k].id;
        F8 weighted_dot = Load<F8>(weights[k]) * dots[k];
        F8 d_logit = (beta * weighted_dot - through_sum[k]) * slopes[k];
        if (__builtin_expect(any_masked, 0)) {
          weighted_dot = UnlessMasked<G>(a, weighted_dot, 0, id, head);
          d_logit = UnlessMasked<G>(a, d_logit, 0, id, head);
        }
        weighted_dots += weighted_dot;
        d_logits += d_logit;
        if (d.edge_logits) StoreHeads<G>(d.edge_logits + id * a.heads + head, d_logit);
      }
      d_beta.Add(weighted_dots);
      d_sender.Add(d_logits);
    });
    if (d.sender_logits) StoreHeads<G>(d.sender_logits + j * a.heads + head, d_sender.total);
    if (d.beta) d.beta[j] = (head ? d.beta[j] : 0) + Total(d_beta.total);
  }
}

// Gives the gradients of some receivers' logits: the sums of their messages'.
template <typename Group>
void SumByReceiver(const Attention a, int64_t head, int64_t begin, int64_t end,
                   const AttentionGradients d) {
  constexpr int G = Group::kCount;
  for (int64_t i = begin; i < end; ++i) {
    const Neighbours from = a.by_receiver[i];
    LongSum<F8> sum;
    ForBlocks(from, [&](const Block block) GLOCAL_LAMBDA {
      F8 part = {};
      for (int64_t k = block.start; k < block.start + block.count; ++k)
        part += LoadHeads<G>(d.edge_logits + from[k].id * a.heads + head);
      sum.Add(part);
    });
    StoreHeads<G>(d.receiver_logits + i * a.heads + head, sum.total);
  }
}

// Carries some nodes' logits' gradients on to their values and to their share of the two vectors.
template <typename Group>
void ThroughVectors(const Attention a, int64_t head, int64_t begin, int64_t end,
                    const AttentionGradients d, float* shares) {
  constexpr int G = Group::kCount;
  const int64_t width = Group::Width(a.width), stride = a.row();
  ForTiles<G>(width, [&](auto tile, int64_t column) {
    const int64_t offset = head * width + column;
    auto to_sender = tile, to_receiver = tile;
    to_sender.Clear();
    to_receiver.Clear();
    for (int64_t i = begin; i < end; ++i) {
      const float* d_sender = d.sender_logits + i * a.heads + head;
      const float* d_receiver = d.receiver_logits + i * a.heads + head;
      to_sender.Add(a.values + i * stride + offset, width, d_sender);
      to_receiver.Add(a.values + i * stride + offset, width, d_receiver);
      if (!d.values) continue;
      tile.Read(d.values + i * stride + offset, width);
      tile.Add(a.sender_attention + offset, width, d_sender);
      tile.Add(a.receiver_attention + offset, width, d_receiver);
      tile.Write(d.values + i * stride + offset, width);
    }
    to_sender.Write(shares + offset, width);
    to_receiver.Write(shares + stride + offset, width);
  });
}

void ClearAbsent(const Graph& graph, float* per_edge) {
  for (int64_t e = 0; e < graph.edges.n_edge; ++e)
    if (!graph.edges.Present(e)) std::fill_n(per_edge + e * graph.heads, graph.heads, 0.0f);
}

// `sender_logits` are those that the forward pass computed from the vectors, if it had any.
void AttendBackward(const Attention& a, const float* out, const float* saved,
                    const float* sender_logits, const float* d_out, const AttentionGradients& d,
                    const ParallelFor& parallel) {
  if (!a.sender_attention) sender_logits = a.sender_logits;
  const Chunks senders(a.edges.n_sender), receivers(a.edges.n_receiver);
  const int64_t stride = a.row();
  const Scratch lost(senders, 2 * stride), shares(receivers, 2 * stride);

  parallel(receivers.count + 1, [&](int64_t task) {
    if (task == 0) return a.edge_logits && d.edge_logits ? ClearAbsent(a, d.edge_logits) : void();
    ForHeads(a.heads, a.width, [&](auto group, int64_t head) {
      constexpr int G = decltype(group)::kCount;
      const int64_t width = group.Width(a.width);
      for (int64_t i = receivers.begin(task - 1); i < receivers.end(task - 1); ++i) {
        const int64_t at = i * stride + head * width;
        StoreHeads<G>(d.out_dots + i * a.heads + head, RowDots<G>(out + at, d_out + at, width));
      }
    });
  });
  parallel(senders.count, [&](int64_t chunk) {
    const int64_t begin = senders.begin(chunk), end = senders.end(chunk);
    ForHeads(a.heads, a.width, [&](auto group, int64_t head) {
      using Group = decltype(group);
      Send<Group>(a, head, begin, end, saved, sender_logits, d_out, d, lost[chunk]);
    });
  });
  if (!d.sender_logits) return;

  parallel(receivers.count, [&](int64_t chunk) {
    const int64_t begin = receivers.begin(chunk), end = receivers.end(chunk);
    ForHeads(a.heads, a.width, [&](auto group, int64_t head) {
      using Group = decltype(group);
      SumByReceiver<Group>(a, head, begin, end, d);
      if (a.sender_attention) ThroughVectors<Group>(a, head, begin, end, d, shares[chunk]);
    });
  });
  if (!d.sender_attention) return;

  std::fill_n(d.sender_attention, stride, 0.0f);
  std::fill_n(d.receiver_attention, stride, 0.0f);
  for (int64_t chunk = 0; chunk < receivers.count; ++chunk)
    for (int64_t x = 0; x < stride; ++x) {
      d.sender_attention[x] += shares[chunk][x];
      d.receiver_attention[x] += shares[chunk][stride + x];
    }
}
