// One number for each edge and head, from the rows at its two ends. A team takes an edge, and reads
// a head a quad at a time, so that no width needs more registers than another.

#define RESIDENT 4

// Writes each head's sum of term(edge, sender's quad, receiver's quad), or 0 for an absent edge.
template <typename Term>
DEVICE void SumOverQuads(const Sizes& z, const Lane& t, IN(int) senders, IN(int) receivers,
                         OUT(float) out, Term term) {
  const int e = t.InOrder();
  const bool in_range = e < z.n_edge;
  const int sender = in_range ? senders[e] : -1, receiver = in_range ? receivers[e] : -1;
  float sum = 0;
  if (Present(z, sender, receiver))
    for (int c = 0; t.Holds(c); ++c) sum += term(e, t.AtQuad(sender, c), t.AtQuad(receiver, c));
  UNROLL for (int m = 1; m < LANES; m *= 2) sum += __shfl_xor_sync(kWholeWarp, sum, m);
  if (in_range && t.leads) out[t.AtHead(e)] = sum;
}

KERNEL edge_dot(Sizes z, IN(float4) at_sender, IN(float4) at_receiver, IN(int) senders,
                IN(int) receivers, OUT(float) out) {
  const Lane t(z);
  SumOverQuads(z, t, senders, receivers, out, [&](int, long long sender, long long receiver) {
    const float4 a = at_sender[sender], b = at_receiver[receiver];
    return fmaf(a.x, b.x, fmaf(a.y, b.y, fmaf(a.z, b.z, a.w * b.w)));
  });
}

// The dot product of a sender's values and its receiver's shares, where the message is the maximum.
KERNEL max_weights_gradient(Sizes z, IN(float4) values, IN(float) weights, IN(float4) out,
                            IN(float4) shares, IN(int) senders, IN(int) receivers,
                            OUT(float) d_weights) {
  const Lane t(z);
  SumOverQuads(z, t, senders, receivers, d_weights, [&](int e, long long sender, long long receiver) {
    const float weight = weights[t.AtHead(e)];
    const float4 v = values[sender], top = out[receiver], s = shares[receiver];
    auto term = [&](float value, float largest, float share) {
      return weight * value == largest ? value * share : 0;
    };
    return (term(v.x, top.x, s.x) + term(v.y, top.y, s.y)) +
           (term(v.z, top.z, s.z) + term(v.w, top.w, s.w));
  });
}
