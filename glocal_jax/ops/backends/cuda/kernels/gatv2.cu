// GATv2's logits: attention . LeakyReLU(sender's row + receiver's row + features x kernel).
// A message has FEATURES features, which may be none.
//
// With KEEP the forward pass writes a mask of each sum's side of the LeakyReLU. The gradients are
// all sums of "masked" rows: a logit's gradient times the slope on that side.

#define REGISTERS (CHUNKS > 1 ? 256 : SHARE < 4 || FEATURES ? 96 : 64)

DEVICE void ReadFeature(In<float> features, const int (&messages)[kMine], int f,
                        float (&mine)[kMine]) {
  UNROLL for (int i = 0; i < kMine; ++i)
    mine[i] = messages[i] >= 0 && f < FEATURES ? features[1LL * messages[i] * FEATURES + f] : 0;
}

KERNEL gatv2_logits(Sizes z, In<float4> at_sender, In<float4> at_receiver, In<float4> attention,
                    In<float> features, In<float4> kernel, In<int> senders, In<int> receivers,
                    Out<float> logits, Out<Mask> masks) {
  const Lane t;
  const Messages messages(z, senders, receivers, t.InOrder());
  Part sums[kAhead], to[kAhead];
  int real[kMine];
  messages.RealOnes(real);
  t.Gather(at_sender, messages.senders, sums);
  t.Gather(at_receiver, messages.receivers, to);
  UNROLL for (int u = 0; u < kAhead; ++u) sums[u].Add(to[u]);
  _Pragma("unroll 2") for (int f = 0; f < FEATURES; ++f) {
    float feature[kMine];
    ReadFeature(features, real, f, feature);
    const Part row = t.Read(kernel, f);
    UNROLL for (int u = 0; u < kAhead; ++u) sums[u].Add(row, FromOwner(feature, u));
  }

  const Part vector = t.Read(attention, 0);
  float terms[kAhead], mine[kMine];
  UNROLL for (int u = 0; u < kAhead; ++u) {
    if (KEEP) t.Write(masks, FromOwner(messages.index, u), sums[u]);
    UNROLL for (int i = 0; i < kHeld; ++i)
      if (!(sums[u].x[i] > 0)) sums[u].x[i] *= z.slope;
    terms[u] = sums[u].Dot(vector);
  }
  SumToOwners(terms, LANES, mine);
  UNROLL for (int i = 0; i < kMine; ++i)
    if (messages.index[i] >= 0 && t.Owns())
      *t.AtHead(logits, messages.index[i]) = real[i] >= 0 ? mine[i] : 0;
}

// The masked rows of one round's messages. That of kNone is zeros.
DEVICE void ReadMasked(const Sizes& z, const Lane& t, In<Mask> masks, In<float> d_logits,
                       const int (&messages)[kMine], Part (&rows)[kAhead]) {
  float mine[kMine];
  Signs signs[kAhead];
  UNROLL for (int i = 0; i < kMine; ++i) mine[i] = t.exists ? t.ReadHead(d_logits, messages[i]) : 0;
  UNROLL for (int u = 0; u < kAhead; ++u) signs[u].Read(t, masks, FromOwner(messages, u));
  UNROLL for (int u = 0; u < kAhead; ++u) {
    const float high = FromOwner(mine, u), low = high * z.slope;
    UNROLL for (int i = 0; i < kHeld; ++i) rows[u].x[i] = signs[u].Positive(i) ? high : low;
  }
}

// Sums the masked rows of each node's edges.
KERNEL masked_sums(Sizes z, In<Mask> masks, In<float> d_logits, GRAPH_PARAMETERS, Out<float4> out) {
  const Lane t;
  ForEachStretch(GRAPH, t, [&](const Stretch& stretch) {
    Part sum;
    stretch.ForEachRound([&](const Edges& edges) {
      Part rows[kAhead];
      int messages[kMine];
      edges.Messages(z, messages);
      ReadMasked(z, t, masks, d_logits, messages, rows);
      UNROLL for (int u = 0; u < kAhead; ++u) sum.Add(rows[u]);
    });
    const int node = stretch.Complete(sum);
    t.Write(out, node, sum);
  });
}

// Masked rows x kernel', in one part for each blockIdx.y: [part, message, feature].
KERNEL masked_products(Sizes z, In<Mask> masks, In<float> d_logits, In<float4> kernel,
                       In<int> senders, In<int> receivers, Out<float> out) {
  const Lane t;
  const Messages messages(z, senders, receivers, t.InOrder());
  Part rows[kAhead];
  int real[kMine];
  messages.RealOnes(real);
  ReadMasked(z, t, masks, d_logits, real, rows);
  const long long part = 1LL * blockIdx.y * (z.n_edge + z.n_loop);
  _Pragma("unroll 2") for (int f = 0; f < FEATURES; ++f) {
    const Part row = t.Read(kernel, f);
    float terms[kAhead], mine[kMine];
    UNROLL for (int u = 0; u < kAhead; ++u) terms[u] = rows[u].Dot(row);
    SumToOwners(terms, TEAM, mine);
    UNROLL for (int i = 0; i < kMine; ++i)
      if (messages.index[i] >= 0 && threadIdx.x % TEAM < kShare)
        out[(part + messages.index[i]) * FEATURES + f] = mine[i];
  }
}

#undef REGISTERS
#define REGISTERS (CHUNKS > 1 ? 256 : 128)

// Sums over a block's teams, in a fixed order. Its first team gets the sum.
DEVICE void SumTeams(Part& sum) {
  __shared__ float of_thread[4][256];
  UNROLL for (int c = 0; c < CHUNKS; ++c) {
    float* quad = sum.x + 4 * c;
    UNROLL for (int i = 0; i < 4; ++i) of_thread[i][threadIdx.x] = quad[i] = SumLanes(quad[i], TEAM, 32);
    __syncthreads();
    for (int warp = 1; warp < WARPS && threadIdx.x < 32; ++warp)
      UNROLL for (int i = 0; i < 4; ++i) quad[i] += of_thread[i][32 * warp + threadIdx.x];
    __syncthreads();
  }
}

// Each block's share of features' x masked rows, as [block, feature, row]. All teams have z.turns
// rounds, so none waits long at the barriers.
KERNEL masked_features(Sizes z, In<Mask> masks, In<float> d_logits, In<float> features,
                       In<int> senders, In<int> receivers, Out<float4> out) {
  constexpr int kAtOnce = 2 * kAhead;
  const Lane t;
  _Pragma("unroll 1") for (int first = 0; first < FEATURES; first += kAtOnce) {
    Part sums[kAtOnce];
    _Pragma("unroll 1") for (int turn = 0; turn < z.turns; ++turn) {
      Part rows[kAhead];
      int real[kMine];
      Messages(z, senders, receivers, t.InOrder() * z.turns + turn).RealOnes(real);
      ReadMasked(z, t, masks, d_logits, real, rows);
      UNROLL for (int f = 0; f < kAtOnce; ++f) {
        if (f >= FEATURES) break;
        float feature[kMine];
        ReadFeature(features, real, first + f, feature);
        UNROLL for (int u = 0; u < kAhead; ++u) sums[f].Add(rows[u], FromOwner(feature, u));
      }
    }
    UNROLL for (int f = 0; f < kAtOnce; ++f) {
      if (first + f >= FEATURES) break;
      SumTeams(sums[f]);
      if (int(threadIdx.x) < TEAM) t.Write(out, blockIdx.x * FEATURES + first + f, sums[f]);
    }
  }
}
