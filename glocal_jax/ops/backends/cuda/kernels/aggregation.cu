// Sums, means and maxima over each receiver's edges, and the sum of ReLUs.
//
// Here a "head" is up to four neighbouring quads that have one weight, so a lane holds four numbers
// however wide the row. An edge has WEIGHTS weights, for as many equal parts of a row, or none.

#define REGISTERS 64

DEVICE void ReadWeights(const Lane& t, In<float> weights, const Edges& edges, float (&mine)[kMine]) {
  const int part = WEIGHTS > 1 ? t.head / (HEADS / max(WEIGHTS, 1)) : 0;
  UNROLL for (int i = 0; i < kMine; ++i)
    mine[i] = WEIGHTS && edges.Real(i) ? weights[1LL * edges.ids[i] * WEIGHTS + part] : 1;
}

DEVICE float WeightOf(const float (&mine)[kMine], int u) { return WEIGHTS ? FromOwner(mine, u) : 1; }

// With MEAN it divides by the number of edges.
KERNEL weighted_sum(Sizes z, In<float4> values, In<float> weights, GRAPH_PARAMETERS,
                    Out<float4> out) {
  const Lane t;
  ForEachStretch(GRAPH, t, [&](const Stretch& stretch) {
    Part sum;
    stretch.ForEachRound([&](const Edges& edges) {
      Part rows[kAhead];
      float weight[kMine];
      t.Gather(values, edges.nodes, rows);
      ReadWeights(t, weights, edges, weight);
      UNROLL for (int u = 0; u < kAhead; ++u) sum.Add(rows[u], WeightOf(weight, u));
    });
    const int node = stretch.Complete(sum);
    if (MEAN) {
      const Row row(stretch.g, node);
      UNROLL for (int i = 0; i < kHeld; ++i) sum.x[i] /= max(row.end - row.begin, 1);
    }
    t.Write(out, node, sum);
  });
}

// The largest messages so far, and how many equal them. A NaN stays.
struct Largest {
  Part top, ties;

  DEVICE Largest() { UNROLL for (int i = 0; i < kHeld; ++i) top.x[i] = MinusInfinity(); }
  DEVICE void Meet(int i, float x, float count) {
    float& most = top.x[i];
    if (KEEP) ties.x[i] = x > most ? count : x == most ? ties.x[i] + count : ties.x[i];
    most = most > x || most != most ? most : x;
  }
  DEVICE void Join(const Largest& other) {
    UNROLL for (int i = 0; i < kHeld; ++i) Meet(i, other.top.x[i], other.ties.x[i]);
  }
};

// A receiver with no edges gets zeros. With KEEP it also counts the messages that equal each maximum.
KERNEL weighted_max(Sizes z, In<float4> values, In<float> weights, GRAPH_PARAMETERS,
                    Out<float4> out, Out<float4> ties) {
  const Lane t;
  ForEachStretch(GRAPH, t, [&](const Stretch& stretch) {
    Largest largest;
    stretch.ForEachRound([&](const Edges& edges) {
      Part rows[kAhead];
      float weight[kMine];
      int senders[kAhead];
      UNROLL for (int u = 0; u < kAhead; ++u)
        rows[u] = t.Read(values, senders[u] = FromOwner(edges.nodes, u));
      ReadWeights(t, weights, edges, weight);
      UNROLL for (int u = 0; u < kAhead; ++u) {
        if (WEIGHTS) rows[u].Scale(FromOwner(weight, u));
        UNROLL for (int i = 0; i < kHeld; ++i)
          if (senders[u] >= 0) largest.Meet(i, rows[u].x[i], 1);
      }
    });
    const int node = stretch.Complete(largest);
    t.Write(out, node, stretch.end > stretch.begin ? largest.top : Part{});
    if (KEEP) t.Write(ties, node, largest.ties);
  });
}

// The other kernels hold two rows for each edge of a round.
#undef REGISTERS
#define REGISTERS 96

// A message that equals its receiver's maximum gets that receiver's share of the gradient. The graph
// is reversed.
KERNEL max_values_gradient(Sizes z, In<float4> values, In<float> weights, In<float4> out,
                           In<float4> shares, GRAPH_PARAMETERS, Out<float4> d_values) {
  const Lane t;
  ForEachStretch(GRAPH, t, [&](const Stretch& stretch) {
    const Part own = t.Read(values, stretch.node);
    Part sum;
    stretch.ForEachRound([&](const Edges& edges) {
      Part largest[kAhead], share[kAhead];
      float weight[kMine];
      UNROLL for (int u = 0; u < kAhead; ++u) {
        const int receiver = FromOwner(edges.nodes, u);
        largest[u] = t.Read(out, receiver), share[u] = t.Read(shares, receiver);
      }
      ReadWeights(t, weights, edges, weight);
      UNROLL for (int u = 0; u < kAhead; ++u) {
        const float by = WeightOf(weight, u);
        UNROLL for (int i = 0; i < kHeld; ++i)
          if (by * own.x[i] == largest[u].x[i]) sum.x[i] = fmaf(by, share[u].x[i], sum.x[i]);
      }
    });
    const int node = stretch.Complete(sum);
    t.Write(d_values, node, sum);
  });
}

// A receiver's sum of ReLUs so far, and how many of their arguments were positive.
struct Rectified {
  Part sum, positives;

  DEVICE void Join(const Rectified& other) { sum.Add(other.sum), positives.Add(other.positives); }
};

// Sums relu(the sender's row + the receiver's + the edge's). The last two are there with AT_RECEIVER
// and AT_EDGE. With KEEP it writes each present edge's signs and, with AT_RECEIVER, their counts.
KERNEL relu_sum(Sizes z, In<float4> at_sender, In<float4> at_receiver, In<float4> at_edge,
                GRAPH_PARAMETERS, Out<float4> out, Out<Mask> masks, Out<float4> positives) {
  const Lane t;
  ForEachStretch(GRAPH, t, [&](const Stretch& stretch) {
    const Part own = t.Read(at_receiver, AT_RECEIVER ? stretch.node : kNone);
    Rectified r;
    stretch.ForEachRound([&](const Edges& edges) {
      Part rows[kAhead], edge_rows[kAhead];
      int mine[kMine], ids[kAhead];
      edges.Messages(z, mine);
      t.Gather(at_sender, edges.nodes, rows);
      UNROLL for (int u = 0; u < kAhead; ++u) {
        ids[u] = FromOwner(mine, u);
        if (AT_EDGE) edge_rows[u] = t.Read(at_edge, ids[u]);
      }
      UNROLL for (int u = 0; u < kAhead; ++u) {
        if (AT_RECEIVER && ids[u] >= 0) rows[u].Add(own);
        if (AT_EDGE) rows[u].Add(edge_rows[u]);
        if (KEEP) t.Write(masks, ids[u], rows[u]);
        UNROLL for (int i = 0; i < kHeld; ++i) {
          const float x = rows[u].x[i];
          if (!(x <= 0)) r.sum.x[i] += x;  // a NaN stays
          if (KEEP && AT_RECEIVER && x > 0) r.positives.x[i] += 1;
        }
      }
    });
    const int node = stretch.Complete(r);
    t.Write(out, node, r.sum);
    if (KEEP && AT_RECEIVER) t.Write(positives, node, r.positives);
  });
}

// Sums the receivers' gradients where an edge's argument was positive. The graph is reversed.
KERNEL relu_sender_gradient(Sizes z, In<float4> d_out, In<Mask> masks, GRAPH_PARAMETERS,
                            Out<float4> d_at_sender) {
  const Lane t;
  ForEachStretch(GRAPH, t, [&](const Stretch& stretch) {
    Part sum;
    stretch.ForEachRound([&](const Edges& edges) {
      Part gradients[kAhead];
      Signs signs[kAhead];
      int ids[kMine];
      edges.Messages(z, ids);
      t.Gather(d_out, edges.nodes, gradients);
      UNROLL for (int u = 0; u < kAhead; ++u) signs[u].Read(t, masks, FromOwner(ids, u));
      UNROLL for (int u = 0; u < kAhead; ++u)
        UNROLL for (int i = 0; i < kHeld; ++i)
          if (signs[u].Positive(i)) sum.x[i] += gradients[u].x[i];
    });
    const int node = stretch.Complete(sum);
    t.Write(d_at_sender, node, sum);
  });
}

// Gives each edge its receiver's gradient where its argument was positive, and zeros elsewhere.
KERNEL relu_edge_gradient(Sizes z, In<float4> d_out, In<Mask> masks, In<int> senders,
                          In<int> receivers, Out<float4> d_at_edge) {
  const Lane t;
  const Messages edges(z, senders, receivers, t.InOrder());
  Part gradients[kAhead];
  Signs signs[kAhead];
  int ids[kMine];
  edges.RealOnes(ids);
  t.Gather(d_out, edges.receivers, gradients);
  UNROLL for (int u = 0; u < kAhead; ++u) signs[u].Read(t, masks, FromOwner(ids, u));
  UNROLL for (int u = 0; u < kAhead; ++u) {
    UNROLL for (int i = 0; i < kHeld; ++i)
      if (!signs[u].Positive(i)) gradients[u].x[i] = 0;
    t.Write(d_at_edge, FromOwner(edges.index, u), gradients[u]);
  }
}
