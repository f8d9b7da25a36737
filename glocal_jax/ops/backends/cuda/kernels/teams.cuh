// How rows of [head, width] numbers are shared among threads, and how a node's edges are walked.
//
// LANES lanes hold one head, CHUNKS quads of four numbers each. A team of TEAM lanes holds some
// heads of one row, and blockIdx.y counts further heads. So a warp takes one row of 8 x 16, two of
// 8 x 8 and four of 4 x 8. With BFLOAT16 rows are stored in that type; arithmetic is float32.

constexpr int kTeams = kThreads / TEAM;  // in a block
constexpr int kHeld = 4 * CHUNKS;        // numbers of a row that one lane holds
constexpr int kHub = 64;                 // a node with more edges is shared by the block's teams
constexpr int kAhead = CHUNKS == 1 ? 4 : CHUNKS == 2 ? 2 : 1;  // rows requested at a time

DEVICE float4 Widen(float4 q) { return q; }
DEVICE float4 Widen(uint2 q) {
  return {__uint_as_float(q.x << 16), __uint_as_float(q.x & 0xffff0000u),
          __uint_as_float(q.y << 16), __uint_as_float(q.y & 0xffff0000u)};
}
DEVICE unsigned ToBfloat16(float x) {  // to the nearest, and to even on a tie
  const unsigned bits = __float_as_uint(x);
  return x != x ? 0x7fc0u : (bits + 0x7fffu + (bits >> 16 & 1)) >> 16;
}
DEVICE void Put(float4* to, float4 q) { *to = q; }
DEVICE void Put(uint2* to, float4 q) {
  *to = {ToBfloat16(q.x) | ToBfloat16(q.y) << 16, ToBfloat16(q.z) | ToBfloat16(q.w) << 16};
}

#if BFLOAT16
using Quad = uint2;
#else
using Quad = float4;
#endif

// One lane's part of a row.
struct Part {
  float x[kHeld];

  DEVICE void Scale(float by) { UNROLL for (int i = 0; i < kHeld; ++i) x[i] *= by; }
  DEVICE void Add(const Part& other, float by = 1) {
    UNROLL for (int i = 0; i < kHeld; ++i) x[i] = fmaf(other.x[i], by, x[i]);
  }
};

// A dot product over WIDE neighbouring lanes, the same bit for bit in each and in every kernel.
template <int WIDE = LANES>
DEVICE float Dot(const Part& a, const Part& b) {
  float sum = 0;
  UNROLL for (int i = 0; i < kHeld; ++i) sum = fmaf(a.x[i], b.x[i], sum);
  UNROLL for (int m = 1; m < WIDE; m *= 2) sum += __shfl_xor_sync(kWholeWarp, sum, m);
  return sum;
}

// A thread's place. What lies beyond the heads or the width reads as zero and is not written.
struct Lane {
  int team, head, heads, column, stride, quads_left;
  bool leads;  // the first lane of a head that exists

  DEVICE explicit Lane(const Sizes& z) {
    const int place = blockIdx.y * TEAM + threadIdx.x % TEAM, part = place % LANES;
    const bool real = place / LANES < z.heads;
    team = threadIdx.x / TEAM, head = real ? place / LANES : 0, heads = z.heads;
    column = head * z.quads + part, stride = z.heads * z.quads;
    quads_left = real ? z.quads - part : 0, leads = real && part == 0;
  }

  DEVICE bool Holds(int chunk) const { return chunk * LANES < quads_left; }
  DEVICE long long AtQuad(long long row, int chunk) const {
    return row * stride + column + chunk * LANES;
  }
  DEVICE long long AtHead(long long row) const { return row * heads + head; }

  template <typename Q>
  DEVICE Part Read(IN(Q) rows, long long row, bool wanted = true) const {
    Part p;
    UNROLL for (int c = 0; c < CHUNKS; ++c) {
      const float4 q = Widen(wanted && Holds(c) ? rows[AtQuad(row, c)] : Q{});
      p.x[4 * c] = q.x, p.x[4 * c + 1] = q.y, p.x[4 * c + 2] = q.z, p.x[4 * c + 3] = q.w;
    }
    return p;
  }

  template <typename Q>
  DEVICE void Write(Q* rows, long long row, const Part& p) const {
    UNROLL for (int c = 0; c < CHUNKS; ++c)
      if (Holds(c))
        Put(rows + AtQuad(row, c), {p.x[4 * c], p.x[4 * c + 1], p.x[4 * c + 2], p.x[4 * c + 3]});
  }

  // The row that this team has to itself, when a kernel has a team for each in order.
  DEVICE int InOrder() const { return blockIdx.x * kTeams + team; }
  // The node of team `of`. A block's nodes lie far apart, since hubs often lie together.
  DEVICE static int Node(int of) { return of * gridDim.x + blockIdx.x; }
};

// Joins each of N numbers over the block's teams, in a fixed order. All teams get the result.
template <int N, typename Join>
DEVICE void JoinTeams(float* x, Join join) {
  constexpr int kAtOnce = N < 8 ? N : 8;
  __shared__ float of_warp[kAtOnce][kWarps][TEAM];
  const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  UNROLL for (int first = 0; first < N; first += kAtOnce) {
    UNROLL for (int i = first; i < first + kAtOnce && i < N; ++i) {
      UNROLL for (int m = TEAM; m < 32; m *= 2)
        x[i] = join(x[i], __shfl_xor_sync(kWholeWarp, x[i], m));
      if (lane < TEAM) of_warp[i - first][warp][lane] = x[i];
    }
    __syncthreads();
    UNROLL for (int i = first; i < first + kAtOnce && i < N; ++i) {
      x[i] = of_warp[i - first][0][lane % TEAM];
      UNROLL for (int w = 1; w < kWarps; ++w) x[i] = join(x[i], of_warp[i - first][w][lane % TEAM]);
    }
    __syncthreads();
  }
}

struct Plus {
  DEVICE float operator()(float a, float b) const { return a + b; }
};
DEVICE void SumTeams(float& x) { JoinTeams<1>(&x, Plus()); }
DEVICE void SumTeams(Part& p) { JoinTeams<kHeld>(p.x, Plus()); }

// One of a node's edges: its other end, and its index or, for the own loop, ~node.
struct Edge {
  int node, id;

  // Its row in operands that have one for each message.
  DEVICE int Message(const Sizes& z) const { return id < 0 ? z.n_edge + ~id : id; }
};

// Some of a node's edges. Its own loop comes just before the `first` entry.
struct Stretch {
  const int2* entries;
  int node, first, begin, end;

  // The most edges that a team of this warp has. The others walk on with unreal ones.
  DEVICE int Steps() const {
    int steps = end - begin;
    UNROLL for (int m = TEAM; m < 32; m *= 2)
      steps = max(steps, __shfl_xor_sync(kWholeWarp, steps, m));
    return steps;
  }

  DEVICE bool Has(int step) const { return begin + step < end; }

  // Reads the next edges all at once, so that the loads of their rows can overlap too.
  DEVICE void Read(int step, Edge (&edges)[kAhead]) const {
    UNROLL for (int u = 0; u < kAhead; ++u) {
      const int k = begin + step + u;
      const int2 e = k >= first && k < end ? entries[k] : int2{node, ~node};
      edges[u] = {e.x, e.y};
    }
  }
};

// Gives walk(stretch), joined over all edges of this team's node. A hub is walked in pieces by
// the whole block, which also keeps a sum of very many terms accurate.
template <typename Walk>
DEVICE auto SumOverEdges(const Sizes& z, const Lane& t, IN(int) starts, IN(int2) entries,
                         Walk walk) {
  const int node = min(t.Node(t.team), z.n_receiver - 1), first = starts[node];
  const int begin = first - (node < z.n_loop);
  const int end = t.Node(t.team) < z.n_receiver ? starts[node + 1] : begin;
  const bool is_hub = end - begin > kHub;
  const bool any_hub = __syncthreads_or(is_hub);
  auto sum = walk(Stretch{entries, node, first, begin, is_hub ? begin : end});
  if (!any_hub) return sum;

  // Waiting in shared memory, the sum leaves its registers to the walks below.
  __shared__ decltype(sum) waiting[CHUNKS == 1 ? kThreads : 1];
  auto& total = CHUNKS == 1 ? waiting[threadIdx.x] = sum : sum;
  for (int owner = 0; owner < kTeams && t.Node(owner) < z.n_receiver; ++owner) {
    const int hub = t.Node(owner), from = starts[hub], to = starts[hub + 1];
    const int with_loop = from - (hub < z.n_loop);
    if (to - with_loop <= kHub) continue;
    for (int at = with_loop; at < to; at += kTeams * kHub) {
      const int share = min((to - at + kTeams - 1) / kTeams, kHub);
      const int mine = min(at + share * t.team, to);
      auto piece = walk(Stretch{entries, hub, from, mine, min(mine + share, to)});
      piece.Share();
      if (owner == t.team) total.Join(piece);
    }
  }
  return total;
}

struct Total : Part {
  DEVICE void Share() { SumTeams(*this); }
  DEVICE void Join(const Total& other) { Add(other); }
};

// Writes each node's sum of row(node, edge, whether the edge is real).
template <typename Q, typename Row>
DEVICE void SumRows(const Sizes& z, const Lane& t, IN(int) starts, IN(int2) entries, Q* out,
                    Row row) {
  const Total total = SumOverEdges(z, t, starts, entries, [&](const Stretch& edges) {
    Total sum = {};
    for (int k = 0; edges.Has(k); k += kAhead) {
      Edge e[kAhead];
      edges.Read(k, e);
      UNROLL for (int u = 0; u < kAhead; ++u) sum.Add(row(edges.node, e[u], edges.Has(k + u)));
    }
    return sum;
  });
  if (t.Node(t.team) < z.n_receiver) t.Write(out, t.Node(t.team), total);
}
