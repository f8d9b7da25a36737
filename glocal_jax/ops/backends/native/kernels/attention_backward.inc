// Attention's backward pass. A task walks each sender's edges, and recomputes their weights from
// the saved maximum and sum.

// Gives the gradients of some senders' values, logits and β, and of their messages' logits.
template <typename Group>
void Send(const Attention a, const Csr& csr, int64_t head, int64_t begin, int64_t end,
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
    const int64_t of_message = a.edges.Message(later.id) * a.heads + head;
    Prefetch<G>(d_out + later.node * stride + head * width);
    __builtin_prefetch(saved + SavedAt(a, later.node, kReceiverLogit) + head);
    __builtin_prefetch(saved + SavedAt(a, later.node, kInverseSum) + head);
    __builtin_prefetch(d.out_dots + later.node * a.heads + head);
    __builtin_prefetch(d.edge_logits + of_message);
    if (a.edge_logits) __builtin_prefetch(a.edge_logits + of_message);
  };
  alignas(32) float weights[kBlock][8], betas[8];
  F8 dots[kBlock], slopes[kBlock], through_sum[kBlock];
  const float* sources[kBlock];

  for (int64_t j = begin; j < end; ++j) {
    const Neighbours to = csr[j];
    const F8 own = NodeLogits<G>(a, sender_logits, j, head);
    const float beta = a.beta ? a.beta[j] : 1;
    Store(betas, Splat(beta));
    const float* value = a.values + j * stride + head * width;
    float* row = d.values + j * stride + head * width;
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
        prefetch(to[start + k + Csr::kLookAhead]);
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
        if (block.last) tile.Scale(betas);
        tile.Write(row + column, width);
      });
      F8 weighted_dots = {}, d_logits = {};
      for (int64_t k = 0; k < count; ++k) {
        const F8 weighted_dot = Load<F8>(weights[k]) * dots[k];
        const F8 d_logit = (beta * weighted_dot - through_sum[k]) * slopes[k];
        weighted_dots += weighted_dot;
        d_logits += d_logit;
        StoreHeads<G>(d.edge_logits + a.edges.Message(to[start + k].id) * a.heads + head, d_logit);
      }
      d_beta.Add(weighted_dots);
      d_sender.Add(d_logits);
    });
    if (sender_logits) StoreHeads<G>(d.sender_logits + j * a.heads + head, d_sender.total);
    if (a.beta) d.beta[j] = (head ? d.beta[j] : 0) + Total(d_beta.total);
  }
}

// Gives the gradients of some receivers' logits: the sums of their messages'.
template <typename Group>
void SumByReceiver(const Attention a, const Csr& csr, int64_t head, int64_t begin, int64_t end,
                   const AttentionGradients d) {
  constexpr int G = Group::kCount;
  for (int64_t i = begin; i < end; ++i) {
    const Neighbours from = csr[i];
    LongSum<F8> sum;
    ForBlocks(from, [&](const Block block) GLOCAL_LAMBDA {
      F8 part = {};
      for (int64_t k = block.start; k < block.start + block.count; ++k)
        part += LoadHeads<G>(d.edge_logits + a.edges.Message(from[k].id) * a.heads + head);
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
  Csr by_sender(a.edges.Reversed()), by_receiver(a.edges);
  const Scratch lost(senders, stride), shares(receivers, 2 * stride);

  parallel(receivers.count + 2, [&](int64_t task) {
    if (task == 0) return by_sender.Fill();
    if (task == 1) {
      if (sender_logits) by_receiver.Fill();
      if (a.edge_logits) ClearAbsent(a, d.edge_logits);
      return;
    }
    ForHeads(a.heads, a.width, [&](auto group, int64_t head) {
      constexpr int G = decltype(group)::kCount;
      const int64_t width = group.Width(a.width);
      for (int64_t i = receivers.begin(task - 2); i < receivers.end(task - 2); ++i) {
        const int64_t at = i * stride + head * width;
        StoreHeads<G>(d.out_dots + i * a.heads + head, RowDots<G>(out + at, d_out + at, width));
      }
    });
  });
  parallel(senders.count, [&](int64_t chunk) {
    const int64_t begin = senders.begin(chunk), end = senders.end(chunk);
    ForHeads(a.heads, a.width, [&](auto group, int64_t head) {
      using Group = decltype(group);
      Send<Group>(a, by_sender, head, begin, end, saved, sender_logits, d_out, d, lost[chunk]);
    });
  });
  if (!sender_logits) return;

  parallel(receivers.count, [&](int64_t chunk) {
    const int64_t begin = receivers.begin(chunk), end = receivers.end(chunk);
    ForHeads(a.heads, a.width, [&](auto group, int64_t head) {
      using Group = decltype(group);
      SumByReceiver<Group>(a, by_receiver, head, begin, end, d);
      if (a.sender_attention) ThroughVectors<Group>(a, head, begin, end, d, shares[chunk]);
    });
  });
  if (!a.sender_attention) return;

  std::fill_n(d.sender_attention, stride, 0.0f);
  std::fill_n(d.receiver_attention, stride, 0.0f);
  for (int64_t chunk = 0; chunk < receivers.count; ++chunk)
    for (int64_t x = 0; x < stride; ++x) {
      d.sender_attention[x] += shares[chunk][x];
      d.receiver_attention[x] += shares[chunk][stride + x];
    }
}
