// Weighted sums over neighbours, for GCN and Chebyshev layers. Each quad counts as a head.

// With `per_edge` the rows are the edges' own, and have no weights.
KERNEL propagate(Sizes z, IN(Quad) values, IN(float) weights, IN(int) starts, IN(int2) entries,
                 OUT(Quad) out) {
  const Lane t(z);
  const Total total = SumOverEdges(z, t, starts, entries, [&](const Stretch& edges) {
    Total sum = {};
    for (int k = 0; k < edges.end - edges.begin; k += kAhead)
      UNROLL for (int u = 0; u < kAhead; ++u) {
        const Edge e = edges[k + u];
        sum.Add(t.Read(values, z.per_edge ? e.slot : e.node, e.real),
                e.real && !z.per_edge ? weights[e.slot] : 1);
      }
    return sum;
  });
  if (t.Node(t.team) < z.n_node) t.Write(out, t.Node(t.team), total);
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
