// Glocal attention (Eq. 13), forward and backward. No edge x head x width array exists, and each
// row has one writer, so there are no atomics.
//
// The forward pass walks each receiver's edges once, with an online softmax. For training it also
// sums the edges on LeakyReLU's low side apart. The gradients of a receiver's logits add up to zero
// before the slope is applied, so that part alone gives the gradient of the receiver's own term,
// and the backward pass is one walk by sender.
//
// With VECTORS the nodes' terms are dot products of their values; else they are given, or left out.
// With EDGE_LOGITS each message adds a term of its own.

#define COMMON_SHAPE (VECTORS && !EDGE_LOGITS && (LANES == 2 || LANES == 4) && TEAM >= 8)
#define RESIDENT (CHUNKS > 1 ? 1 : COMMON_SHAPE ? 3 : 2)

#ifndef VECTORS
#define VECTORS 0
#endif
#ifndef EDGE_LOGITS
#define EDGE_LOGITS 0
#endif

constexpr float kLowest = -3.402823466e38f;

// It is never fused with the subtraction after it, which would round unlike the saved maximum.
DEVICE float Activate(const Sizes& z, float x) { return __fmul_rn(x, x > 0 ? 1 : z.slope); }

// An edge that is not real gets -inf, and so no weight, with no branch.
DEVICE float OnlyIf(bool real, float x) { return real ? x : __uint_as_float(0xff800000u); }

// The dropout factor of each edge. It must equal `keep_scale` in ops/randomness.py.
DEVICE void Dropout(const Sizes& z, IN(unsigned) key, const Edge (&edges)[kAhead], int head,
                    float (&kept)[kAhead]) {
  UNROLL for (int u = 0; u < kAhead; ++u) kept[u] = z.scale;
  if (!z.threshold) return;
  UNROLL for (int u = 0; u < kAhead; ++u) {
    unsigned x = (unsigned(edges[u].id) * z.heads + head) ^ key[0];
    x = (x ^ (x >> 16)) * 0x7feb352du + key[1];
    x = (x ^ (x >> 15)) * 0x846ca68bu;
    x = (x ^ (x >> 16)) * 0x9e3779b1u;
    if ((x >> 8) < z.threshold) kept[u] = 0;
  }
}

// A receiver's sums so far, all relative to exp(top).
template <bool LOW>
struct Received {
  Part all, low;
  float top, sum, low_sum;

  DEVICE void Raise(float to) {
    const float by = __expf(top - to);
    top = to, all.Scale(by), sum *= by;
    if (LOW) low.Scale(by), low_sum *= by;
  }
  DEVICE void Share() {
    float highest = top;
    JoinTeams<1>(&highest, [](float a, float b) { return fmaxf(a, b); });
    Raise(highest), SumTeams(all), SumTeams(sum);
    if (LOW) SumTeams(low), SumTeams(low_sum);
  }
  DEVICE void Join(Received other) {
    const float highest = fmaxf(top, other.top);
    Raise(highest), other.Raise(highest);
    all.Add(other.all), sum += other.sum;
    if (LOW) low.Add(other.low), low_sum += other.low_sum;
  }
};

#define ATTENTION                                                                               \
  Sizes z, IN(Quad) values, IN(float4) sender_attention, IN(float4) receiver_attention,         \
      IN(float) sender_logits, IN(float) receiver_logits, IN(float) edge_logits, IN(float) beta, \
      IN(unsigned) key, IN(int) starts, IN(int2) entries
#define RESULTS OUT(Quad) out, OUT(Quad) low, OUT(float4) saved, OUT(float) saved_sender_logits

// `saved` is {the receiver's term, the largest logit, 1 / the sum, the low side's share}.
template <bool LOW>
DEVICE void Receive(ATTENTION, RESULTS) {
  const Lane t(z);
  const Part as_sender = t.Read(sender_attention, 0, VECTORS);
  auto receiver_logit = [&](int node, bool real) {
    if (VECTORS) return Dot(t.Read(values, node, real), t.Read(receiver_attention, 0));
    return real && z.has_node_logits ? receiver_logits[t.AtHead(node)] : 0.0f;
  };

  Received<LOW> h = SumOverEdges(z, t, starts, entries, [&](const Stretch& edges) {
    const float own = receiver_logit(edges.node, true);
    Received<LOW> h = {{}, {}, kLowest, 0, 0};
    for (int k = 0, steps = edges.Steps(); k < steps; k += kAhead) {
      Edge e[kAhead];
      Part rows[kAhead];
      float logits[kAhead], sending[kAhead], betas[kAhead], kept[kAhead], top = h.top;
      bool high[kAhead];
      edges.Read(k, e);
      UNROLL for (int u = 0; u < kAhead; ++u) {
        const bool real = edges.Has(k + u);
        rows[u] = t.Read(values, e[u].node, real);
        betas[u] = real && z.has_beta ? beta[e[u].node] : 1;
        sending[u] = !VECTORS && real && z.has_node_logits ? sender_logits[t.AtHead(e[u].node)] : 0;
        logits[u] = EDGE_LOGITS && real ? edge_logits[t.AtHead(e[u].Message(z))] : 0;
      }
      Dropout(z, key, e, t.head, kept);
      UNROLL for (int u = 0; u < kAhead; ++u) {
        if (VECTORS) sending[u] = Dot(rows[u], as_sender);
        const float logit = logits[u] + (sending[u] + own);
        high[u] = logit > 0, logits[u] = OnlyIf(edges.Has(k + u), Activate(z, logit));
        top = fmaxf(top, logits[u]);
      }
      h.Raise(top);
      UNROLL for (int u = 0; u < kAhead; ++u) {
        const float share = __expf(logits[u] - top), low_share = high[u] ? 0 : share;
        const float weight = betas[u] * kept[u];
        h.all.Add(rows[u], share * weight), h.sum += share;
        if (LOW) h.low.Add(rows[u], low_share * weight), h.low_sum += low_share;
      }
    }
    return h;
  });

  const int node = t.Node(t.team);
  const bool real = node < z.n_receiver;
  const float inverse = 1 / fmaxf(h.sum, 1);  // the largest share is 1
  h.all.Scale(inverse), h.low.Scale(inverse);
  if (real) t.Write(out, node, h.all);
  if (real && LOW) t.Write(low, node, h.low);
  if (!z.keep) return;
  const float sending = VECTORS ? Dot(t.Read(values, node, real), as_sender) : 0;
  const float receiving = receiver_logit(node, real);
  if (!real || !t.leads) return;
  saved[t.AtHead(node)] = {receiving, h.top, inverse, h.low_sum * inverse};
  if (VECTORS) saved_sender_logits[t.AtHead(node)] = sending;
}

#define ARGUMENTS                                                                               \
  z, values, sender_attention, receiver_attention, sender_logits, receiver_logits, edge_logits, \
      beta, key, starts, entries, out, low, saved, saved_sender_logits
KERNEL attend(ATTENTION, RESULTS) { Receive<false>(ARGUMENTS); }
KERNEL attend_keeping_low(ATTENTION, RESULTS) { Receive<true>(ARGUMENTS); }

// Gives the gradient of each receiver's term, and `saved` with out . d_out as its last number.
KERNEL prepare_backward(Sizes z, IN(Quad) out, IN(Quad) low, IN(float4) saved, IN(Quad) d_out,
                        OUT(float4) receivers, OUT(float) d_receiver) {
  const Lane t(z);
  const int node = t.InOrder();
  const bool real = node < z.n_receiver;
  const Part gradient = t.Read(d_out, node, real);
  const float dot = Dot(t.Read(out, node, real), gradient);
  const float low_dot = Dot(t.Read(low, node, real && z.keep_low), gradient);
  if (!real || !t.leads) return;
  const float4 s = saved[t.AtHead(node)];
  receivers[t.AtHead(node)] = {s.x, s.y, s.z, dot};
  d_receiver[t.AtHead(node)] = (z.slope - 1) * (low_dot - dot * s.w);
}

// A sender's sums so far: its row's gradient before β, and its term's.
struct Sent {
  Part row;
  float logit;

  DEVICE void Share() { SumTeams(row), SumTeams(logit); }
  DEVICE void Join(const Sent& other) { row.Add(other.row), logit += other.logit; }
};

#if __CUDA_ARCH__ != 900 && __CUDA_ARCH__ != 1000  // the others need more registers here
#undef COMMON_SHAPE
#define COMMON_SHAPE 0
#endif

// The graph is reversed, and with VECTORS `sender_logits` are the saved ones. `d_attention` gets each
// block's share of the two vectors' gradients. `d_edge_logits` is written for present edges only.
KERNEL attend_backward(ATTENTION, IN(float4) receivers, IN(float) d_receiver, IN(Quad) d_out,
                       OUT(Quad) d_values, OUT(float4) d_attention, OUT(float) d_sender_logits,
                       OUT(float) d_edge_logits, OUT(float) d_beta) {
  const Lane t(z);
  const Sent sent = SumOverEdges(z, t, starts, entries, [&](const Stretch& edges) {
    const Part row = t.Read(values, edges.node);
    const float own = VECTORS || z.has_node_logits ? sender_logits[t.AtHead(edges.node)] : 0;
    const float own_beta = z.has_beta ? beta[edges.node] : 1;
    Sent s = {};
    for (int k = 0, steps = edges.Steps(); k < steps; k += kAhead) {
      Edge e[kAhead];
      Part gradients[kAhead];
      float4 to[kAhead];
      float logits[kAhead], kept[kAhead];
      edges.Read(k, e);
      UNROLL for (int u = 0; u < kAhead; ++u) {
        const bool real = edges.Has(k + u);
        gradients[u] = t.Read(d_out, e[u].node, real);
        to[u] = real ? receivers[t.AtHead(e[u].node)] : float4{};
        logits[u] = EDGE_LOGITS && real ? edge_logits[t.AtHead(e[u].Message(z))] : 0;
      }
      Dropout(z, key, e, t.head, kept);
      UNROLL for (int u = 0; u < kAhead; ++u) {
        const bool real = edges.Has(k + u);
        const float logit = logits[u] + (own + to[u].x);
        const float alpha = __expf(OnlyIf(real, Activate(z, logit) - to[u].y)) * to[u].z;
        const float d_log_alpha = alpha * kept[u] * own_beta * Dot(row, gradients[u]);
        // A message with all the weight has no gradient, only rounding that features magnify.
        const float slope = alpha == 1 ? 0 : logit > 0 ? 1 : z.slope;
        const float d_logit = (d_log_alpha - alpha * to[u].w) * slope;
        s.row.Add(gradients[u], alpha * kept[u]), s.logit += d_logit;
        if (EDGE_LOGITS && real && t.leads) d_edge_logits[t.AtHead(e[u].Message(z))] = d_logit;
      }
    }
    return s;
  });

  const int node = t.Node(t.team);
  const bool real = node < z.n_receiver;
  const Part row = t.Read(values, node, real);
  const float d_own = VECTORS && real ? d_receiver[t.AtHead(node)] : 0;
  const float d_scale = Dot(sent.row, row);
  if (real) {
    Part d_row = sent.row;
    if (z.has_beta) d_row.Scale(beta[node]);
    if (VECTORS) d_row.Add(t.Read(sender_attention, 0), sent.logit);
    if (VECTORS) d_row.Add(t.Read(receiver_attention, 0), d_own);
    t.Write(d_values, node, d_row);
    if (t.leads && z.has_beta) d_beta[t.AtHead(node)] = d_scale;
    if (!VECTORS && t.leads && z.has_node_logits) d_sender_logits[t.AtHead(node)] = sent.logit;
  }
  if (!VECTORS) return;
  UNROLL for (int side = 0; side < 2; ++side) {
    Part share = row;
    share.Scale(side ? d_own : real ? sent.logit : 0);
    SumTeams(share);
    if (t.team == 0) t.Write(d_attention, 2 * blockIdx.x + side, share);
  }
}
