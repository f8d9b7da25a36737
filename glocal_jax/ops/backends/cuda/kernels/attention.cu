// Glocal attention (Eq. 13), forward and backward. No edge x head x width array exists, and no
// float is added atomically.
//
// The forward pass walks each receiver's edges once, with an online softmax. With LOW it also sums
// the edges on LeakyReLU's low side apart. The gradients of a receiver's logits add up to zero
// before the slope is applied, so that part alone gives the gradient of the receiver's own term,
// and the backward pass is one walk by sender.
//
// With VECTORS the nodes' terms are dot products of their values. With NODE_LOGITS they are given.
// With EDGE_LOGITS each message adds a term of its own, and one of -inf hides the message from that
// head. BETA and DROPOUT say whether there are such. KEEP saves what the backward pass needs.

#define REGISTERS (CHUNKS > 1 ? 256 : SHARE == 1 ? 128 : SHARE == 2 || EDGE_LOGITS ? 80 : 64)

constexpr float kLowest = -3.402823466e38f;

// It is never fused with the subtraction after it, which would round unlike the saved maximum.
DEVICE float Activate(const Sizes& z, float x) { return __fmul_rn(x, x > 0 ? 1 : z.slope); }

// An edge that is not seen gets -inf, and so no weight, with no branch.
DEVICE float OnlyIf(bool seen, float x) { return seen ? x : MinusInfinity(); }

// An edge's dropout factor. It must equal `keep_scale` in ops/randomness.py.
struct Dropout {
  unsigned key0, key1;

  DEVICE explicit Dropout(In<unsigned> key) : key0(DROPOUT ? key[0] : 0), key1(DROPOUT ? key[1] : 0) {}
  DEVICE float Factor(const Sizes& z, const Lane& t, int id) const {
    if (!DROPOUT) return 1;
    unsigned x = (unsigned(id) * HEADS + t.head) ^ key0;
    x = (x ^ (x >> 16)) * 0x7feb352du + key1;
    x = (x ^ (x >> 15)) * 0x846ca68bu;
    x = (x ^ (x >> 16)) * 0x9e3779b1u;
    return x < z.threshold << 8 ? 0 : z.scale;
  }
};

// The terms of a lane's own edges, and whether its head sees each edge at all.
struct EdgeTerms {
  int messages[kMine], seen[kMine];
  float terms[kMine];

  DEVICE EdgeTerms(const Sizes& z, const Lane& t, In<float> edge_logits, const Edges& edges) {
    edges.Messages(z, messages);
    UNROLL for (int i = 0; i < kMine; ++i) {
      terms[i] = EDGE_LOGITS ? t.ReadHead(edge_logits, messages[i]) : 0;
      seen[i] = edges.Real(i) && terms[i] != MinusInfinity();
    }
  }
  DEVICE float Plus(int i, float node_terms) const {
    return EDGE_LOGITS ? terms[i] + node_terms : node_terms;
  }
  // A hidden edge's row may hold NaN, which a weight of zero would not remove.
  DEVICE void Hide(Part (&rows)[kAhead]) const {
    UNROLL for (int u = 0; u < kAhead; ++u)
      if (EDGE_LOGITS && !FromOwner(seen, u)) rows[u] = {};
  }
};

// A receiver's sums so far, all relative to exp(top). `sum` and `low_sum` count a lane's own edges.
struct Received {
  Part all, low;
  float top = kLowest, sum = 0, low_sum = 0;

  DEVICE void Raise(float to) {
    const float by = __expf(top - to);
    top = to, all.Scale(by), sum *= by;
    if (LOW) low.Scale(by), low_sum *= by;
  }
  DEVICE void Join(Received other) {
    const float highest = fmaxf(top, other.top);
    Raise(highest), other.Raise(highest);
    all.Add(other.all), sum += other.sum;
    if (LOW) low.Add(other.low), low_sum += other.low_sum;
  }
};

// `saved` is {the receiver's term, the largest logit, 1 / the sum, the low side's share}.
KERNEL attend(Sizes z, In<Quad> values, In<float4> sender_attention, In<float4> receiver_attention,
              In<float> sender_logits, In<float> receiver_logits, In<float> edge_logits,
              In<float> beta, In<unsigned> key, GRAPH_PARAMETERS, Out<Quad> out, Out<Quad> low,
              Out<float4> saved, Out<float> saved_sender_logits) {
  const Lane t;
  const Dropout dropout(key);
  const Part as_sender = t.Read(sender_attention, VECTORS ? 0 : kNone);
  ForEachStretch(GRAPH, t, [&](const Stretch& stretch) {
    float own = NODE_LOGITS ? t.ReadHead(receiver_logits, stretch.node) : 0, own_as_sender = 0;
    if (VECTORS) {
      const Part row = t.Read(values, stretch.node);
      own = HeadDot(row, t.Read(receiver_attention, 0));
      if (KEEP) own_as_sender = HeadDot(row, as_sender);
    }

    Received h;
    stretch.ForEachRound([&](const Edges& edges) {
      Part rows[kAhead];
      float sending[kMine], factors[kMine];
      t.Gather(values, edges.nodes, rows);
      const EdgeTerms given(z, t, edge_logits, edges);
      UNROLL for (int i = 0; i < kMine; ++i) {
        sending[i] = NODE_LOGITS ? t.ReadHead(sender_logits, edges.nodes[i]) : 0;
        factors[i] = BETA && edges.Real(i) ? beta[edges.nodes[i]] : 1;
      }
      given.Hide(rows);
      if (VECTORS) {
        float terms[kAhead];
        UNROLL for (int u = 0; u < kAhead; ++u) terms[u] = rows[u].Dot(as_sender);
        SumToOwners(terms, LANES, sending);
      }

      float logits[kMine], top = h.top;
      bool is_high[kMine];
      UNROLL for (int i = 0; i < kMine; ++i) {
        const float logit = given.Plus(i, sending[i] + own);
        is_high[i] = logit > 0, logits[i] = OnlyIf(given.seen[i], Activate(z, logit));
        top = fmaxf(top, logits[i]);
      }
      UNROLL for (int bit = 1; bit < kShare; bit *= 2)
        top = fmaxf(top, __shfl_xor_sync(kWholeWarp, top, bit));
      h.Raise(top);

      float weights[kMine], low_weights[kMine];
      UNROLL for (int i = 0; i < kMine; ++i) {
        const float share = __expf(logits[i] - top);
        weights[i] = share * (factors[i] * dropout.Factor(z, t, edges.ids[i]));
        if (EDGE_LOGITS && !given.seen[i]) weights[i] = 0;
        low_weights[i] = is_high[i] ? 0 : weights[i];
        h.sum += share;
        if (LOW && !is_high[i]) h.low_sum += share;
      }
      UNROLL for (int u = 0; u < kAhead; ++u) {
        h.all.Add(rows[u], FromOwner(weights, u));
        if (LOW) h.low.Add(rows[u], FromOwner(low_weights, u));
      }
    });

    const int node = stretch.Complete(h);
    const float inverse = 1 / fmaxf(SumLanes(h.sum, 1, kShare), 1);  // the largest share is 1
    const float low_share = LOW ? SumLanes(h.low_sum, 1, kShare) * inverse : 0;
    h.all.Scale(inverse), h.low.Scale(inverse);
    t.Write(out, node, h.all);
    if (LOW) t.Write(low, node, h.low);
    if (!KEEP || node < 0 || !t.Leads()) return;
    *t.AtHead(saved, node) = {own, h.top, inverse, low_share};
    if (VECTORS) *t.AtHead(saved_sender_logits, node) = own_as_sender;
  });
}

// Gives `saved` with out . d_out as its last number and, with LOW, the gradient of each receiver's
// term.
KERNEL prepare_backward(Sizes z, In<Quad> out, In<Quad> low, In<float4> saved, In<Quad> d_out,
                        Out<float4> softmax, Out<float> d_receiver_logits) {
  const Lane t;
  const int node = t.InOrder() < z.n_receiver ? t.InOrder() : kNone;
  const Part gradient = t.Read(d_out, node);
  const float4 s = t.ReadHead(saved, node);
  const float dot = HeadDot(t.Read(out, node), gradient);
  const float low_dot = LOW ? HeadDot(t.Read(low, node), gradient) : 0;
  if (node < 0 || !t.Leads()) return;
  *t.AtHead(softmax, node) = {s.x, s.y, s.z, dot};
  if (LOW) *t.AtHead(d_receiver_logits, node) = (z.slope - 1) * (low_dot - dot * s.w);
}

// A sender's sums so far: its row's gradient before β, and its term's from a lane's own edges.
struct Sent {
  Part row;
  float logit = 0;

  DEVICE void Join(const Sent& other) { row.Add(other.row), logit += other.logit; }
};

// The graph is reversed, and with VECTORS `sender_logits` are the saved ones. Each result is written
// only with the flag of its name, and `d_edge_logits` for present edges only.
KERNEL attend_backward(Sizes z, In<Quad> values, In<float4> sender_attention,
                       In<float4> receiver_attention, In<float> sender_logits,
                       In<float> edge_logits, In<float> beta, In<unsigned> key, In<float4> softmax,
                       In<float> d_receiver_logits, In<Quad> d_out, GRAPH_PARAMETERS,
                       Out<Quad> d_values, Out<float> d_sender_logits, Out<float> d_edge_logits,
                       Out<float> d_beta) {
  const Lane t;
  const Dropout dropout(key);
  ForEachStretch(GRAPH, t, [&](const Stretch& stretch) {
    const Part row = t.Read(values, stretch.node);
    const float own = VECTORS || NODE_LOGITS ? t.ReadHead(sender_logits, stretch.node) : 0;
    const float own_beta = BETA && stretch.node >= 0 ? beta[stretch.node] : 1;

    Sent sent;
    stretch.ForEachRound([&](const Edges& edges) {
      Part gradients[kAhead];
      float4 to[kMine];
      UNROLL for (int i = 0; i < kMine; ++i) to[i] = t.ReadHead(softmax, edges.nodes[i]);
      t.Gather(d_out, edges.nodes, gradients);
      const EdgeTerms given(z, t, edge_logits, edges);
      given.Hide(gradients);

      float terms[kAhead], dots[kMine], weights[kMine];
      UNROLL for (int u = 0; u < kAhead; ++u) terms[u] = row.Dot(gradients[u]);
      SumToOwners(terms, LANES, dots);
      UNROLL for (int i = 0; i < kMine; ++i) {
        const float logit = given.Plus(i, own + to[i].x);
        if (EDGE_LOGITS && !given.seen[i]) to[i] = {};
        const float alpha = __expf(OnlyIf(given.seen[i], Activate(z, logit) - to[i].y)) * to[i].z;
        weights[i] = alpha * dropout.Factor(z, t, edges.ids[i]);
        // A message with all the weight has no gradient, only rounding that features magnify.
        const float side = logit > 0 ? 1 : z.slope, slope = alpha == 1 ? 0 : side;
        float d_logit = (weights[i] * own_beta * dots[i] - alpha * to[i].w) * slope;
        if (!given.seen[i]) d_logit = 0;
        sent.logit += d_logit;
        if (D_EDGE_LOGITS && edges.Real(i) && t.Owns())
          *t.AtHead(d_edge_logits, given.messages[i]) = d_logit;
      }
      UNROLL for (int u = 0; u < kAhead; ++u) sent.row.Add(gradients[u], FromOwner(weights, u));
    });

    const int node = stretch.Complete(sent);
    const float d_own = SumLanes(sent.logit, 1, kShare);
    const float d_scale = D_BETA ? HeadDot(sent.row, t.Read(values, node)) : 0;
    if (node < 0) return;
    if (D_SENDER_LOGITS && t.Leads()) *t.AtHead(d_sender_logits, node) = d_own;
    if (D_BETA && t.Leads()) *t.AtHead(d_beta, node) = d_scale;
    if (!D_VALUES) return;
    sent.row.Scale(own_beta);
    if (VECTORS) sent.row.Add(t.Read(sender_attention, 0), d_own);
    if (VECTORS && LOW) sent.row.Add(t.Read(receiver_attention, 0), t.ReadHead(d_receiver_logits, node));
    t.Write(d_values, node, sent.row);
  });
}
