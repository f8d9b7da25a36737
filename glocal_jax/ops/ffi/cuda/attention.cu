// Glocal attention (Eq. 13), forward and backward. No edge x head x width array exists, and each
// row has one writer, so there are no atomics.
//
// The forward pass walks each receiver's edges once, with an online softmax. For training it also
// sums the edges on LeakyReLU's low side apart. The gradients of a receiver's logits add up to zero
// before the slope is applied, so that part alone gives the gradient of the receiver's own term,
// and the backward pass is one walk by sender.

constexpr float kLowest = -3.402823466e38f;

// It is never fused with the subtraction after it, which would round unlike the saved maximum.
DEVICE float Activate(const Sizes& z, float x) { return x > 0 ? x : __fmul_rn(x, z.slope); }

// An edge's dropout factor. It must equal `keep_scale` in ops/randomness.py.
DEVICE float Kept(const Sizes& z, uint2 seed, int edge, int head) {
  if (!z.threshold) return z.scale;
  unsigned x = (unsigned(edge) * z.heads + head) ^ seed.x;
  x = (x ^ (x >> 16)) * 0x7feb352du + seed.y;
  x = (x ^ (x >> 15)) * 0x846ca68bu;
  x = (x ^ (x >> 16)) * 0x9e3779b1u;
  return (x >> 8) >= z.threshold ? z.scale : 0;
}

// A receiver's sums so far, all relative to exp(top).
template <bool LOW>
struct Heard {
  Part all = {}, low = {};
  float top = kLowest, sum = 0, low_sum = 0;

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
  DEVICE void Join(Heard other) {
    const float highest = fmaxf(top, other.top);
    Raise(highest), other.Raise(highest);
    all.Add(other.all), sum += other.sum;
    if (LOW) low.Add(other.low), low_sum += other.low_sum;
  }
};

#define ATTENTION                                                                               \
  Sizes z, IN(Quad) values, IN(float4) sender_attention, IN(float4) receiver_attention,         \
      IN(float) beta, IN(float) terms, IN(unsigned) key, IN(int) starts, IN(int2) entries
#define RESULTS OUT(Quad) out, OUT(Quad) low, OUT(float4) saved, OUT(float) sender_logits

// `saved` is {the receiver's term, the largest logit, 1 / the sum, the low side's share}.
template <bool LOW>
DEVICE void Receive(ATTENTION, RESULTS) {
  const Lane t(z);
  const Part as_sender = t.Read(sender_attention, 0);
  const uint2 seed = {key[0], key[1]};

  Heard<LOW> h = SumOverEdges(z, t, starts, entries, [&](const Stretch& edges) {
    const float own = Dot(t.Read(values, edges.node), t.Read(receiver_attention, 0));
    Heard<LOW> h;
    for (int k = 0, steps = edges.Steps(); k < steps; k += kAhead) {
      Part rows[kAhead];
      float logits[kAhead], weights[kAhead], top = h.top;
      UNROLL for (int u = 0; u < kAhead; ++u) {
        const Edge e = edges[k + u];
        rows[u] = t.Read(values, e.node, e.real);
        logits[u] = z.per_edge && e.real ? terms[t.AtHead(e.slot)] : 0;
        weights[u] = e.real ? beta[e.node] * Kept(z, seed, e.id, t.head) : 0;
      }
      UNROLL for (int u = 0; u < kAhead; ++u) {
        logits[u] += Dot(rows[u], as_sender) + own;
        if (edges.begin + k + u < edges.end) top = fmaxf(top, Activate(z, logits[u]));
      }
      h.Raise(top);
      UNROLL for (int u = 0; u < kAhead; ++u) {
        const bool real = edges.begin + k + u < edges.end;
        const float share = real ? __expf(Activate(z, logits[u]) - top) : 0;
        const float low_share = logits[u] > 0 ? 0 : share;
        h.all.Add(rows[u], share * weights[u]), h.sum += share;
        if (LOW) h.low.Add(rows[u], low_share * weights[u]), h.low_sum += low_share;
      }
    }
    return h;
  });

  const int node = t.Node(t.team);
  const bool real = node < z.n_node;
  const float inverse = 1 / fmaxf(h.sum, 1);  // the largest share is 1
  h.all.Scale(inverse), h.low.Scale(inverse);
  if (real) t.Write(out, node, h.all);
  if (real && LOW) t.Write(low, node, h.low);
  if (!z.keep) return;
  const Part row = t.Read(values, node, real);
  const float sending = Dot(row, as_sender), receiving = Dot(row, t.Read(receiver_attention, 0));
  if (!real || !t.leads) return;
  saved[t.AtHead(node)] = {receiving, h.top, inverse, h.low_sum * inverse};
  sender_logits[t.AtHead(node)] = sending;
}

#define ARGUMENTS                                                                             \
  z, values, sender_attention, receiver_attention, beta, terms, key, starts, entries, out, low, \
      saved, sender_logits
KERNEL attend(ATTENTION, RESULTS) { Receive<false>(ARGUMENTS); }
KERNEL attend_keeping_low(ATTENTION, RESULTS) { Receive<true>(ARGUMENTS); }

// Gives the gradient of each receiver's term, and `saved` with out . d_out as its last number.
KERNEL prepare_backward(Sizes z, IN(Quad) out, IN(Quad) low, IN(float4) saved, IN(Quad) d_out,
                        OUT(float4) receivers, OUT(float) d_receiver) {
  const Lane t(z);
  const int node = t.InOrder();
  const bool real = node < z.n_node;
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
  Part row = {};
  float logit = 0;

  DEVICE void Share() { SumTeams(row), SumTeams(logit); }
  DEVICE void Join(const Sent& other) { row.Add(other.row), logit += other.logit; }
};

// The entries are grouped by sender. `d_attention` gets each block's share of the two vectors'
// gradients, and `d_terms` is written for existing edges only.
KERNEL attend_backward(ATTENTION, IN(float) sender_logits, IN(float4) receivers,
                       IN(float) d_receiver, IN(Quad) d_out, OUT(Quad) d_values,
                       OUT(float4) d_attention, OUT(float) d_beta, OUT(float) d_terms) {
  const Lane t(z);
  const uint2 seed = {key[0], key[1]};

  const Sent sent = SumOverEdges(z, t, starts, entries, [&](const Stretch& edges) {
    const Part row = t.Read(values, edges.node);
    const float own = sender_logits[t.AtHead(edges.node)], own_beta = beta[edges.node];
    Sent s;
    for (int k = 0, steps = edges.Steps(); k < steps; k += kAhead) {
      Edge e[kAhead];
      Part gradients[kAhead];
      float4 to[kAhead];
      float logits[kAhead];
      UNROLL for (int u = 0; u < kAhead; ++u) {
        e[u] = edges[k + u];
        gradients[u] = t.Read(d_out, e[u].node, e[u].real);
        to[u] = e[u].real ? receivers[t.AtHead(e[u].node)] : float4{};
        logits[u] = z.per_edge && e[u].real ? terms[t.AtHead(e[u].slot)] : 0;
      }
      UNROLL for (int u = 0; u < kAhead; ++u) {
        const float logit = logits[u] + (own + to[u].x);
        const float alpha = e[u].real ? __expf(Activate(z, logit) - to[u].y) * to[u].z : 0;
        const float weight = alpha * Kept(z, seed, e[u].id, t.head);
        const float push = weight * own_beta * Dot(row, gradients[u]);
        const float d_logit = (push - alpha * to[u].w) * (logit > 0 ? 1 : z.slope);
        s.row.Add(gradients[u], weight), s.logit += d_logit;
        if (z.per_edge && e[u].real && t.leads) d_terms[t.AtHead(e[u].slot)] = d_logit;
      }
    }
    return s;
  });

  const int node = t.Node(t.team);
  const bool real = node < z.n_node;
  const Part row = t.Read(values, node, real);
  const float d_own = real ? d_receiver[t.AtHead(node)] : 0, d_scale = Dot(sent.row, row);
  if (real) {
    Part d_row = sent.row;
    d_row.Scale(beta[node]);
    d_row.Add(t.Read(sender_attention, 0), sent.logit);
    d_row.Add(t.Read(receiver_attention, 0), d_own);
    t.Write(d_values, node, d_row);
    if (t.leads) d_beta[t.AtHead(node)] = d_scale;
  }
  UNROLL for (int side = 0; side < 2; ++side) {
    Part share = row;
    share.Scale(side ? d_own : real ? sent.logit : 0);
    SumTeams(share);
    if (t.team == 0) t.Write(d_attention, 2 * blockIdx.x + side, share);
  }
}
