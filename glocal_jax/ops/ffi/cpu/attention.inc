// Glocal attention (Eq. 13), forward and backward. Included after sums.inc.
//
// No edge x head x width array exists. The forward pass walks each receiver's edges with its
// output row in registers. The backward pass walks each sender's edges and recomputes the weights
// from the saved maximum and sum. A row is written by one task alone, so there are no atomics.

// The dropout factor of 8 heads of one edge. It must equal `keep_scale` in ops/randomness.py.
struct Dropout {
  Dropout(const Attention& a, int64_t head)
      : on(a.rate > 0), scale(1 / (1 - a.rate)), heads(a.heads), first(a.seed[0]), second(a.seed[1]),
        threshold(static_cast<int32_t>(a.rate * (1 << 24))),
        lanes(U8{0, 1, 2, 3, 4, 5, 6, 7} + static_cast<uint32_t>(head)) {}

  GLOCAL_INLINE F8 Apply(F8 weights, int32_t edge) const {
    if (!on) return weights;
    U8 x = (lanes + static_cast<uint32_t>(edge) * heads) ^ first;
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

// Adds an edge's own term, if there is one, to the terms of its two ends.
template <int G>
GLOCAL_INLINE F8 WithTerm(const Attention& a, F8 ends, int32_t edge, int64_t head) {
  return a.terms ? ends + LoadHeads<G>(a.terms + a.edges.Slot(edge) * a.heads + head) : ends;
}

template <int G>
void Logits(const Attention& a, int64_t head, int64_t begin, int64_t end, float* saved) {
  const int64_t width = a.width, padded = RoundUp(a.heads), offset = head * width;
  for (int64_t i = begin; i < end; ++i) {
    const float* row = a.values + i * a.heads * width + offset;
    float* own = saved + i * kSavedCount * padded + head;
    StoreHeads<G>(own + kSenderLogit * padded, RowDots<G>(row, a.sender_attention + offset, width));
    StoreHeads<G>(own + kReceiverLogit * padded,
                  RowDots<G>(row, a.receiver_attention + offset, width));
  }
}

template <int G>
void Receive(const Attention a, const Rows& rows, int64_t head, int64_t begin, int64_t end,
             float* out, float* saved, float* lost) {
  const int64_t width = a.width, stride = a.heads * width, padded = RoundUp(a.heads);
  const float* values = a.values + head * width;
  const Dropout dropout(a, head);
  auto field = [=](int64_t node, Saved which) {
    return saved + (node * kSavedCount + which) * padded + head;
  };
  alignas(32) float weights[kBlock][8], inverse[8];
  const float* sources[kBlock];

  for (int64_t i = begin; i < end; ++i) {
    const Neighbours from(rows, i, a.edges.skip_loops);
    const F8 own = LoadHeads<G>(field(i, kReceiverLogit));
    auto logit = [&](Rows::Entry e) GLOCAL_LAMBDA {
      const F8 ends = LoadHeads<G>(field(e.node, kSenderLogit)) + own;
      return Activate(WithTerm<G>(a, ends, e.edge, head), a.slope);
    };
    F8 top = Splat(std::numeric_limits<float>::lowest());
    if (a.terms || a.slope < 0) {
      for (int64_t k = from.first; k < from.degree; ++k) top = Max(top, logit(from[k]));
    } else {  // LeakyReLU never decreases, so the largest sender's term gives the largest logit
      for (int64_t k = from.first; k < from.degree; ++k)
        top = Max(top, LoadHeads<G>(field(from[k].node, kSenderLogit)));
      top = Activate(top + own, a.slope);
    }

    float* row = out + i * stride + head * width;
    LongSum sum;
    ForBlocks(from, [&](const Block block) GLOCAL_LAMBDA {
      F8 shares = {};
      for (int64_t k = 0; k < block.count; ++k) {
        const Rows::Entry e = from[block.start + k];
        const F8 p = Exp(logit(e) - top);
        shares += p;
        Store(weights[k], dropout.Apply(p * a.beta[e.node], e.edge));
        sources[k] = values + e.node * stride;
        Prefetch<G>(sources[k]);
      }
      sum.Add(shares);
      if (block.last) Store(inverse, 1 / Max(Splat(1), sum.total));  // the largest term is 1
      ForTiles<G>(width, [&](auto tile, int64_t column) GLOCAL_LAMBDA {
        tile.Clear();
        for (int64_t k = 0; k < block.count; ++k) tile.Add(sources[k] + column, width, weights[k]);
        block.AddEarlier(tile, row + column, lost + column, width);
        if (block.last) tile.Scale(inverse);
        tile.Write(row + column, width);
      });
    });
    StoreHeads<G>(field(i, kMaxLogit), top);
    StoreHeads<G>(field(i, kInverseSum), Load<F8>(inverse));
  }
}

void Attend(const Attention& a, float* out, float* saved, const ParallelFor& parallel) {
  const Chunks chunks(a.edges.n_node);
  const int64_t per_node = kSavedCount * RoundUp(a.heads);
  Rows rows(a.edges);
  const Scraps lost(chunks, a.heads * a.width);
  parallel(chunks.count + 1, [&](int64_t task) {
    if (task == 0) return rows.Fill(a.edges, /*by_sender=*/false);
    const int64_t begin = chunks.begin(task - 1), end = chunks.end(task - 1);
    if (a.heads % kGroup) std::fill(saved + begin * per_node, saved + end * per_node, 0.0f);
    ForHeads(a.heads, [&](auto g, int64_t head) { Logits<g>(a, head, begin, end, saved); });
  });
  parallel(chunks.count, [&](int64_t chunk) {
    ForHeads(a.heads, [&](auto g, int64_t head) {
      Receive<g>(a, rows, head, chunks.begin(chunk), chunks.end(chunk), out, saved, lost[chunk]);
    });
  });
}

// Per node: the output's dot product with its gradient, and the two logits' gradients.
enum Scratch { kOutputDot, kSenderGradient, kReceiverGradient, kScratchCount };

template <int G>
void Send(const Attention a, const Rows& rows, int64_t head, int64_t begin, int64_t end,
          const float* saved, const float* d_out, const AttentionGradients d, float* lost) {
  const int64_t width = a.width, stride = a.heads * width, padded = RoundUp(a.heads);
  const Dropout dropout(a, head);
  auto field = [=](int64_t node, Saved which) {
    return LoadHeads<G>(saved + (node * kSavedCount + which) * padded + head);
  };
  auto scratch = [=](int64_t node, Scratch which) {
    return d.node_scratch + (node * kScratchCount + which) * padded + head;
  };
  alignas(32) float weights[kBlock][8], scale[8];
  F8 dots[kBlock], slopes[kBlock], pulls[kBlock];
  const float* sources[kBlock];

  for (int64_t j = begin; j < end; ++j) {
    const Neighbours to(rows, j, a.edges.skip_loops);
    const F8 own = field(j, kSenderLogit);
    const float beta = a.beta[j];
    Store(scale, Splat(beta));
    const float* value = a.values + j * stride + head * width;
    float* row = d.values + j * stride + head * width;
    LongSum d_sender, d_beta;

    ForBlocks(to, [&](const Block block) GLOCAL_LAMBDA {
      const int64_t start = block.start, count = block.count;
      for (int64_t k = 0; k < count; ++k) {
        const auto [i, edge] = to[start + k];
        const F8 logit = WithTerm<G>(a, own + field(i, kReceiverLogit), edge, head);
        const F8 alpha =
            Exp(Activate(logit, a.slope) - field(i, kMaxLogit)) * field(i, kInverseSum);
        Store(weights[k], dropout.Apply(alpha, edge));
        slopes[k] = Slope(logit, a.slope);
        pulls[k] = alpha * LoadHeads<G>(scratch(i, kOutputDot));
        dots[k] = F8{};
        sources[k] = d_out + i * stride + head * width;
        Prefetch<G>(sources[k]);
      }
      ForTiles<G>(width, [&](auto tile, int64_t column) GLOCAL_LAMBDA {
        auto own_value = tile;
        own_value.Read(value + column, width);
        tile.Clear();
        for (int64_t k = 0; k < count; ++k) {
          tile.Add(sources[k] + column, width, weights[k]);
          dots[k] += own_value.Dot(sources[k] + column, width);
        }
        block.AddEarlier(tile, row + column, lost + column, width);
        if (block.last) tile.Scale(scale);
        tile.Write(row + column, width);
      });
      F8 pushes = {}, d_logits = {};
      for (int64_t k = 0; k < count; ++k) {
        const F8 push = Load<F8>(weights[k]) * dots[k];
        const F8 d_logit = (beta * push - pulls[k]) * slopes[k];
        pushes += push;
        d_logits += d_logit;
        StoreHeads<G>(d.terms + a.edges.Slot(to[start + k].edge) * a.heads + head, d_logit);
      }
      d_beta.Add(pushes);
      d_sender.Add(d_logits);
    });
    StoreHeads<G>(scratch(j, kSenderGradient), d_sender.total);
    d.beta[j] = (head ? d.beta[j] : 0) + Total(d_beta.total);
  }
}

// Carries the logits' gradients on to the values and, as one chunk's share, the attention vectors.
template <int G>
void Spread(const Attention a, const Rows& rows, int64_t head, int64_t begin, int64_t end,
            const AttentionGradients d, float* shares) {
  const int64_t width = a.width, stride = a.heads * width, padded = RoundUp(a.heads);
  auto scratch = [=](int64_t node, Scratch which) {
    return d.node_scratch + (node * kScratchCount + which) * padded + head;
  };
  for (int64_t i = begin; i < end; ++i) {
    const Neighbours from(rows, i, a.edges.skip_loops);
    LongSum sum;
    ForBlocks(from, [&](const Block block) GLOCAL_LAMBDA {
      F8 part = {};
      for (int64_t k = block.start; k < block.start + block.count; ++k)
        part += LoadHeads<G>(d.terms + a.edges.Slot(from[k].edge) * a.heads + head);
      sum.Add(part);
    });
    StoreHeads<G>(scratch(i, kReceiverGradient), sum.total);
  }
  ForTiles<G>(width, [&](auto tile, int64_t column) {
    const int64_t offset = head * width + column;
    auto to_sender = tile, to_receiver = tile;
    to_sender.Clear();
    to_receiver.Clear();
    for (int64_t i = begin; i < end; ++i) {
      const float *d_sender = scratch(i, kSenderGradient), *d_receiver = scratch(i, kReceiverGradient);
      to_sender.Add(a.values + i * stride + offset, width, d_sender);
      to_receiver.Add(a.values + i * stride + offset, width, d_receiver);
      tile.Read(d.values + i * stride + offset, width);
      tile.Add(a.sender_attention + offset, width, d_sender);
      tile.Add(a.receiver_attention + offset, width, d_receiver);
      tile.Write(d.values + i * stride + offset, width);
    }
    to_sender.Write(shares + offset, width);
    to_receiver.Write(shares + stride + offset, width);
  });
}

void AttendBackward(const Attention& a, const float* out, const float* saved, const float* d_out,
                    const AttentionGradients& d, const ParallelFor& parallel) {
  const Chunks chunks(a.edges.n_node);
  const int64_t stride = a.heads * a.width, padded = RoundUp(a.heads);
  Rows by_sender(a.edges), by_receiver(a.edges);
  std::vector<float> shares(chunks.count * 2 * stride);
  const Scraps lost(chunks, stride);

  parallel(chunks.count + 2, [&](int64_t task) {
    if (task < 2) return (task ? by_sender : by_receiver).Fill(a.edges, task);
    ForHeads(a.heads, [&](auto g, int64_t head) {
      for (int64_t i = chunks.begin(task - 2); i < chunks.end(task - 2); ++i) {
        const int64_t at = i * stride + head * a.width;
        StoreHeads<g>(d.node_scratch + (i * kScratchCount + kOutputDot) * padded + head,
                      RowDots<g>(out + at, d_out + at, a.width));
      }
    });
  });
  parallel(chunks.count, [&](int64_t chunk) {
    ForHeads(a.heads, [&](auto g, int64_t head) {
      Send<g>(a, by_sender, head, chunks.begin(chunk), chunks.end(chunk), saved, d_out, d,
              lost[chunk]);
    });
  });
  parallel(chunks.count, [&](int64_t chunk) {
    ForHeads(a.heads, [&](auto g, int64_t head) {
      Spread<g>(a, by_receiver, head, chunks.begin(chunk), chunks.end(chunk), d,
                shares.data() + chunk * 2 * stride);
    });
  });
  std::fill_n(d.sender_attention, stride, 0.0f);
  std::fill_n(d.receiver_attention, stride, 0.0f);
  for (int64_t chunk = 0; chunk < chunks.count; ++chunk)
    for (int64_t x = 0; x < stride; ++x) {
      d.sender_attention[x] += shares[chunk * 2 * stride + x];
      d.receiver_attention[x] += shares[(chunk * 2 + 1) * stride + x];
    }
}
