// GATv2's logits: attention . LeakyReLU(sender's row + receiver's row + features x kernel).
//
// The forward pass keeps a mask of each sum's side of the LeakyReLU, in a byte for each quad.
// The gradients are all sums of "masked" rows: a logit's gradient times the slope on that side.

using Mask = unsigned char;

#define RESIDENT (CHUNKS > 1 ? 1 : 3)

constexpr int kMessagesPerTeam = 64;  // of masked_features; it must match graph/cuda_gatv2.py

// The two ends of an edge or an added loop.
struct Message {
  int sender, receiver;
  bool in_range, real;

  DEVICE Message(const Sizes& z, IN(int) senders, IN(int) receivers, int m) {
    const bool is_edge = m < z.n_edge;
    sender = is_edge ? senders[m] : m - z.n_edge;
    receiver = is_edge ? receivers[m] : m - z.n_edge;
    in_range = m < z.n_edge + z.n_loop;
    real = is_edge ? Present(z, sender, receiver) : in_range;
  }
};

KERNEL gatv2_logits(Sizes z, IN(float4) at_sender, IN(float4) at_receiver, IN(float4) attention,
                    IN(float) features, IN(float4) kernel, IN(int) senders, IN(int) receivers,
                    OUT(float) logits, OUT(Mask) mask) {
  const Lane t(z);
  const int m = t.InOrder();
  const Message ends(z, senders, receivers, m);
  Part sum = t.Read(at_sender, ends.sender, ends.real);
  sum.Add(t.Read(at_receiver, ends.receiver, ends.real));
  for (int f = 0; ends.real && f < z.features; ++f)
    sum.Add(t.Read(kernel, f), features[1LL * m * z.features + f]);
  UNROLL for (int c = 0; c < CHUNKS; ++c) {
    unsigned bits = 0;
    UNROLL for (int i = 0; i < 4; ++i) {
      float& x = sum.x[4 * c + i];
      bits |= unsigned(x > 0) << i;
      x = x > 0 ? x : x * z.slope;
    }
    if (ends.in_range && t.Holds(c)) mask[t.AtQuad(m, c)] = bits;
  }
  const float logit = Dot(sum, t.Read(attention, 0));
  if (ends.in_range && t.leads) logits[t.AtHead(m)] = logit;
}

DEVICE Part Masked(const Sizes& z, const Lane& t, IN(Mask) mask, IN(float) d_logits, int m,
                   bool real) {
  const float high = real ? d_logits[t.AtHead(m)] : 0, low = high * z.slope;
  Part p;
  UNROLL for (int c = 0; c < CHUNKS; ++c) {
    const unsigned bits = real && t.Holds(c) ? mask[t.AtQuad(m, c)] : 0;
    UNROLL for (int i = 0; i < 4; ++i) p.x[4 * c + i] = bits >> i & 1 ? high : low;
  }
  return p;
}

// Sums the masked rows of each node's edges.
KERNEL masked_sums(Sizes z, IN(Mask) mask, IN(float) d_logits, IN(int) starts, IN(int2) entries,
                   OUT(float4) out) {
  const Lane t(z);
  SumRows(z, t, starts, entries, out,
          [&](int, Edge e, bool real) { return Masked(z, t, mask, d_logits, e.Message(z), real); });
}

// Each block's share of features' x masked rows, as [block, feature, row].
KERNEL masked_features(Sizes z, IN(Mask) mask, IN(float) d_logits, IN(float) features,
                       IN(int) senders, IN(int) receivers, OUT(float4) out) {
  constexpr int kAtOnce = 2 * kAhead;
  const Lane t(z);
  for (int first = 0; first < z.features; first += kAtOnce) {
    Part sums[kAtOnce] = {};
    _Pragma("unroll 2") for (int k = 0; k < kMessagesPerTeam; ++k) {
      const int m = (blockIdx.x * kMessagesPerTeam + k) * kTeams + t.team;
      if (!Message(z, senders, receivers, m).real) continue;
      const Part masked = Masked(z, t, mask, d_logits, m, true);
      UNROLL for (int u = 0; u < kAtOnce; ++u)
        if (first + u < z.features) sums[u].Add(masked, features[1LL * m * z.features + first + u]);
    }
    UNROLL for (int u = 0; u < kAtOnce; ++u) {
      if (first + u >= z.features) continue;
      SumTeams(sums[u]);
      if (t.team == 0) t.Write(out, 1LL * blockIdx.x * z.features + first + u, sums[u]);
    }
  }
}

// Masked rows x kernel', in one part for each blockIdx.y: [part, message, feature].
KERNEL masked_products(Sizes z, IN(Mask) mask, IN(float) d_logits, IN(float4) kernel,
                       IN(int) senders, IN(int) receivers, OUT(float) out) {
  const Lane t(z);
  const int m = t.InOrder();
  const Message ends(z, senders, receivers, m);
  const Part masked = Masked(z, t, mask, d_logits, m, ends.real);
  const long long row = 1LL * blockIdx.y * (z.n_edge + z.n_loop) + m;
  for (int f = 0; f < z.features; ++f) {
    const float dot = Dot<TEAM>(masked, t.Read(kernel, f));
    if (ends.in_range && threadIdx.x % TEAM == 0) out[row * z.features + f] = dot;
  }
}
