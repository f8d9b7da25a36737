// Weighted sums and maxima over each receiver's edges. Each quad counts as a head, so a lane holds
// four numbers, however wide the row.

#define RESIDENT 4

// The weight that an edge gives this lane's part of a row.
struct Weights {
  const float* first;
  int stride;

  DEVICE Weights(const Sizes& z, const Lane& t, IN(float) weights)
      : first(z.weights ? weights + t.head / (z.heads / z.weights) : weights), stride(z.weights) {}
  DEVICE float Of(Edge e, bool real) const { return real && stride ? first[1LL * e.id * stride] : 1; }
};

KERNEL weighted_sum(Sizes z, IN(Quad) values, IN(float) given_weights, IN(int) starts,
                    IN(int2) entries, OUT(Quad) out) {
  const Lane t(z);
  const Weights weights(z, t, given_weights);
  SumRows(z, t, starts, entries, out, [&](int, Edge e, bool real) {
    Part row = t.Read(values, e.node, real);
    row.Scale(weights.Of(e, real));
    return row;
  });
}

struct Larger {
  DEVICE float operator()(float a, float b) const { return a > b || a != a ? a : b; }  // NaN stays
};

struct Largest : Part {
  DEVICE void Share() { JoinTeams<kHeld>(x, Larger()); }
  DEVICE void Join(const Part& other) {
    UNROLL for (int i = 0; i < kHeld; ++i) x[i] = Larger()(x[i], other.x[i]);
  }
};

// A receiver with no edges gets zeros.
KERNEL weighted_max(Sizes z, IN(Quad) values, IN(float) given_weights, IN(int) starts,
                    IN(int2) entries, OUT(Quad) out) {
  const Lane t(z);
  const Weights weights(z, t, given_weights);
  const Largest result = SumOverEdges(z, t, starts, entries, [&](const Stretch& edges) {
    Largest largest;
    UNROLL for (int i = 0; i < kHeld; ++i) largest.x[i] = __uint_as_float(0xff800000u);  // -inf
    for (int k = 0; edges.Has(k); k += kAhead) {
      Edge e[kAhead];
      edges.Read(k, e);
      UNROLL for (int u = 0; u < kAhead; ++u) {
        const bool real = edges.Has(k + u);
        Part message = t.Read(values, e[u].node, real);
        message.Scale(weights.Of(e[u], real));
        if (real) largest.Join(message);
      }
    }
    return largest;
  });
  const int node = t.Node(t.team);
  if (node >= z.n_receiver) return;
  t.Write(out, node, starts[node + 1] > starts[node] ? Part(result) : Part{});
}

// The kernels of the maximum's gradient hold more rows at once.
#undef RESIDENT
#define RESIDENT 3

// Counts the messages that equal each maximum.
KERNEL count_ties(Sizes z, IN(Quad) values, IN(float) given_weights, IN(Quad) out, IN(int) starts,
                  IN(int2) entries, OUT(Quad) ties) {
  const Lane t(z);
  const Weights weights(z, t, given_weights);
  SumRows(z, t, starts, entries, ties, [&](int receiver, Edge e, bool real) {
    const Part value = t.Read(values, e.node, real), largest = t.Read(out, receiver);
    const float weight = weights.Of(e, real);
    Part tied;
    UNROLL for (int i = 0; i < kHeld; ++i) tied.x[i] = real && weight * value.x[i] == largest.x[i];
    return tied;
  });
}

// A message that equals its receiver's maximum gets that receiver's share of the gradient. The graph
// is reversed.
KERNEL max_values_gradient(Sizes z, IN(Quad) values, IN(float) given_weights, IN(Quad) out,
                           IN(Quad) shares, IN(int) starts, IN(int2) entries, OUT(Quad) d_values) {
  const Lane t(z);
  const Weights weights(z, t, given_weights);
  SumRows(z, t, starts, entries, d_values, [&](int sender, Edge e, bool real) {
    const Part value = t.Read(values, sender), largest = t.Read(out, e.node, real);
    const float weight = weights.Of(e, real);
    Part share = t.Read(shares, e.node, real);
    UNROLL for (int i = 0; i < kHeld; ++i)
      share.x[i] = weight * value.x[i] == largest.x[i] ? weight * share.x[i] : 0;
    return share;
  });
}
