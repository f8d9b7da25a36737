// GATv2's logits: attention . LeakyReLU(sender's row + receiver's row + features x kernel).
//
// The forward pass keeps one bit of each sum, its side of the LeakyReLU, in a byte for each quad.
// The gradients are all sums of "gated" rows: a logit's gradient times the slope on that side.

using Gates = unsigned char;

#define RESIDENT (CHUNKS > 1 ? 1 : 3)

constexpr int kSlotsPerTeam = 64;  // of gated_features; it must match graph/cuda.py

// The edge or the own loop that has a slot.
struct Slot {
  int sender, receiver;
  bool in_range, real;

  DEVICE Slot(const Sizes& z, IN(int) senders, IN(int) receivers, int slot) {
    const bool is_edge = slot < z.n_edge;
    sender = is_edge ? senders[slot] : slot - z.n_edge;
    receiver = is_edge ? receivers[slot] : slot - z.n_edge;
    in_range = slot < z.n_edge + z.own_loops * z.n_node;
    real = is_edge ? Exists(z, sender, receiver) : in_range;
  }
};

KERNEL pair_logits(Sizes z, IN(float4) at_sender, IN(float4) at_receiver, IN(float4) attention,
                   IN(float) features, IN(float4) kernel, IN(int) senders, IN(int) receivers,
                   OUT(float) logits, OUT(Gates) gates) {
  const Lane t(z);
  const int slot = t.InOrder();
  const Slot s(z, senders, receivers, slot);
  Part sum = t.Read(at_sender, s.sender, s.real);
  sum.Add(t.Read(at_receiver, s.receiver, s.real));
  for (int f = 0; s.real && f < z.features; ++f)
    sum.Add(t.Read(kernel, f), features[1LL * slot * z.features + f]);
  UNROLL for (int c = 0; c < CHUNKS; ++c) {
    unsigned bits = 0;
    UNROLL for (int i = 0; i < 4; ++i) {
      float& x = sum.x[4 * c + i];
      bits |= unsigned(x > 0) << i;
      x = x > 0 ? x : x * z.slope;
    }
    if (s.in_range && t.Holds(c)) gates[t.AtQuad(slot, c)] = bits;
  }
  const float logit = Dot(sum, t.Read(attention, 0));
  if (s.in_range && t.leads) logits[t.AtHead(slot)] = logit;
}

DEVICE Part Gated(const Sizes& z, const Lane& t, IN(Gates) gates, IN(float) d_logits, int slot,
                  bool real) {
  const float high = real ? d_logits[t.AtHead(slot)] : 0, low = high * z.slope;
  Part p;
  UNROLL for (int c = 0; c < CHUNKS; ++c) {
    const unsigned bits = real && t.Holds(c) ? gates[t.AtQuad(slot, c)] : 0;
    UNROLL for (int i = 0; i < 4; ++i) p.x[4 * c + i] = bits >> i & 1 ? high : low;
  }
  return p;
}

// Sums the gated rows of each node's edges.
KERNEL gated_sums(Sizes z, IN(Gates) gates, IN(float) d_logits, IN(int) starts, IN(int2) entries,
                  OUT(float4) out) {
  const Lane t(z);
  SumRows(z, t, starts, entries, out,
          [&](Edge e, bool real) { return Gated(z, t, gates, d_logits, e.Slot(z), real); });
}

// Each block's share of features' x gated rows, as [block, feature, row].
KERNEL gated_features(Sizes z, IN(Gates) gates, IN(float) d_logits, IN(float) features,
                      IN(int) senders, IN(int) receivers, OUT(float4) out) {
  constexpr int kAtOnce = 2 * kAhead;
  const Lane t(z);
  for (int first = 0; first < z.features; first += kAtOnce) {
    Part sums[kAtOnce] = {};
    _Pragma("unroll 2") for (int k = 0; k < kSlotsPerTeam; ++k) {
      const int slot = (blockIdx.x * kSlotsPerTeam + k) * kTeams + t.team;
      if (!Slot(z, senders, receivers, slot).real) continue;
      const Part gated = Gated(z, t, gates, d_logits, slot, true);
      UNROLL for (int u = 0; u < kAtOnce; ++u)
        if (first + u < z.features) sums[u].Add(gated, features[1LL * slot * z.features + first + u]);
    }
    UNROLL for (int u = 0; u < kAtOnce; ++u) {
      if (first + u >= z.features) continue;
      SumTeams(sums[u]);
      if (t.team == 0) t.Write(out, 1LL * blockIdx.x * z.features + first + u, sums[u]);
    }
  }
}

// Gated rows x kernel', in one part for each blockIdx.y: [part, slot, feature].
KERNEL gated_products(Sizes z, IN(Gates) gates, IN(float) d_logits, IN(float4) kernel,
                      IN(int) senders, IN(int) receivers, OUT(float) out) {
  const Lane t(z);
  const int slot = t.InOrder();
  const Slot s(z, senders, receivers, slot);
  const Part gated = Gated(z, t, gates, d_logits, slot, s.real);
  const long long row = 1LL * blockIdx.y * (z.n_edge + z.own_loops * z.n_node) + slot;
  for (int f = 0; f < z.features; ++f) {
    const float dot = Dot<TEAM>(gated, t.Read(kernel, f));
    if (s.in_range && threadIdx.x % TEAM == 0) out[row * z.features + f] = dot;
  }
}
