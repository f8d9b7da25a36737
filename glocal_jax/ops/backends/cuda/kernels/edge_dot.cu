// One number for each edge and head, from the rows at its two ends; 0 for an absent edge. A team
// takes one round of edges. It reads a head a chunk at a time, so a wide one needs no more registers.

#define REGISTERS 64

// add_terms(chunk, sums) adds this lane's terms to each edge's sum.
template <typename AddTerms>
DEVICE void SumOverChunks(const Lane& t, const Messages& edges, Out<float> out, AddTerms add_terms) {
  float sums[kAhead] = {}, mine[kMine];
  _Pragma("unroll 1") for (int chunk = 0; chunk * LANES < QUADS; ++chunk) add_terms(chunk, sums);
  SumToOwners(sums, LANES, mine);
  UNROLL for (int i = 0; i < kMine; ++i)
    if (edges.index[i] >= 0 && t.Owns()) *t.AtHead(out, edges.index[i]) = mine[i];
}

KERNEL edge_dot(Sizes z, In<float4> at_sender, In<float4> at_receiver, In<int> senders,
                In<int> receivers, Out<float> out) {
  const Lane t;
  const Messages edges(z, senders, receivers, t.InOrder());
  SumOverChunks(t, edges, out, [&](int chunk, float (&sums)[kAhead]) {
    Part from[kAhead], to[kAhead];
    t.Gather(at_sender, edges.senders, from, chunk);
    t.Gather(at_receiver, edges.receivers, to, chunk);
    UNROLL for (int u = 0; u < kAhead; ++u) sums[u] += from[u].Dot(to[u]);
  });
}

#undef REGISTERS
#define REGISTERS 96

// The dot product of a sender's values and its receiver's shares, where the message is the maximum.
KERNEL max_weights_gradient(Sizes z, In<float4> values, In<float> weights, In<float4> out,
                            In<float4> shares, In<int> senders, In<int> receivers,
                            Out<float> d_weights) {
  const Lane t;
  const Messages edges(z, senders, receivers, t.InOrder());
  float mine[kMine];
  UNROLL for (int i = 0; i < kMine; ++i) mine[i] = t.ReadHead(weights, edges.index[i]);
  SumOverChunks(t, edges, d_weights, [&](int chunk, float (&sums)[kAhead]) {
    Part value[kAhead], largest[kAhead], share[kAhead];
    t.Gather(values, edges.senders, value, chunk);
    UNROLL for (int u = 0; u < kAhead; ++u) {
      const int receiver = FromOwner(edges.receivers, u);
      largest[u] = t.Read(out, receiver, chunk), share[u] = t.Read(shares, receiver, chunk);
    }
    UNROLL for (int u = 0; u < kAhead; ++u) {
      const float weight = FromOwner(mine, u);
      UNROLL for (int i = 0; i < kHeld; ++i)
        if (weight * value[u].x[i] == largest[u].x[i])
          sums[u] = fmaf(value[u].x[i], share[u].x[i], sums[u]);
    }
  });
}
