// Weighted sums over neighbours, for GCN and Chebyshev layers. Each quad counts as a head.

#define RESIDENT 4

// With `per_edge` the rows are the edges' own, and have no weights.
KERNEL propagate(Sizes z, IN(Quad) values, IN(float) weights, IN(int) starts, IN(int2) entries,
                 OUT(Quad) out) {
  const Lane t(z);
  SumRows(z, t, starts, entries, out, [&](Edge e, bool real) {
    Part row = t.Read(values, z.per_edge ? e.id : e.node, real);
    row.Scale(real && !z.per_edge ? weights[e.id] : 1);
    return row;
  });
}

// Each edge's dot product of its two ends' rows, in one part for each blockIdx.y.
KERNEL edge_products(Sizes z, IN(Quad) at_sender, IN(Quad) at_receiver, IN(int) senders,
                     IN(int) receivers, OUT(float) out) {
  const Lane t(z);
  const int e = t.InOrder();
  const int sender = e < z.n_edge ? senders[e] : -1, receiver = e < z.n_edge ? receivers[e] : -1;
  const bool real = Exists(z, sender, receiver);
  const float dot = Dot<TEAM>(t.Read(at_sender, sender, real), t.Read(at_receiver, receiver, real));
  if (e < z.n_edge && threadIdx.x % TEAM == 0) out[1LL * blockIdx.y * z.n_edge + e] = dot;
}
