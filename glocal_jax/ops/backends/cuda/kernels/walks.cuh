// How each node's edges are walked, once grouping.cu has put them side by side.
//
// A team walks a short row alone, and a warp takes neighbouring nodes in turn. There is no barrier
// and no shared memory, so no warp waits for another.
//
// A long row is cut into pieces of kPiece edges, which share the remainder. Every kPiece-th entry of
// the grouping is a "slot", so a row has at least as many slots as pieces. The first warps of a
// launch look at the slots, and walk the pieces that they find there. The pieces' sums are joined
// in a tree whose shape depends on the row's length alone, so the result is the same on every run,
// and wherever the row lies in a batch.
//
// With LOOPS the grouping has no loops, and each of the first z.n_loop nodes gets one here.

constexpr int kPiece = 32;   // it must match teams.py. A row of twice as many edges is long
constexpr int kJoined = 16;  // branches at each fork of the tree

// The parameters that `Teams.walk` puts between a kernel's own operands and its own results.
#define GRAPH_PARAMETERS \
  In<int> starts, In<int2> entries, In<int> receivers, Out<float> partial_sums, Out<int> arrivals
#define GRAPH Graph{z, starts, entries, receivers, partial_sums, arrivals}

struct Graph {
  const Sizes& z;
  In<int> starts;           // of each node's entries
  In<int2> entries;         // an edge's other end, and its index
  In<int> receivers;        // of the edges, in their given order
  Out<float> partial_sums;  // [blockIdx.y, slot, number, lane of a team]
  Out<int> arrivals;        // [blockIdx.y, slot], zero at the start

  DEVICE int Slots() const { return (z.n_edge + kPiece - 1) / kPiece; }
  DEVICE bool TakesPieces() const { return WarpIndex() < z.piece_warps; }
};

// A vote also shows the compiler that the warp stays together, which makes shuffles cheaper.
DEVICE bool AnyTeam(bool vote) { return __any_sync(kWholeWarp, vote); }

// How a node's row is cut.
struct Row {
  int begin, end;

  DEVICE Row(const Graph& g, int node)
      : begin(node < 0 ? 0 : g.starts[node]), end(node < 0 ? 0 : g.starts[node + 1]) {}
  DEVICE bool IsLong() const { return end - begin >= 2 * kPiece; }
  DEVICE int Pieces() const { return unsigned(end - begin) / kPiece; }
  DEVICE int FirstSlot() const { return unsigned(begin + kPiece - 1) / kPiece; }

  // Where a piece begins, and the one before it ends. The remainder is dealt out four at a time.
  DEVICE int Cut(int piece) const {
    const int remainder = unsigned(end - begin) % kPiece;
    const int extra = Pieces() >= 8 ? 4 : Pieces() >= 4 ? 8 : Pieces() == 3 ? 12 : 16;
    return begin + piece * kPiece + min(piece * extra, remainder);
  }
};

// The edges that a lane owns in one round.
struct Edges {
  int nodes[kMine];  // the other ends; kNone where there is no edge
  int ids[kMine];    // an edge's index or, for a node's added loop, ~node

  DEVICE bool Real(int i) const { return nodes[i] >= 0; }

  // The rows of these edges in operands that have one for each message.
  DEVICE void Messages(const Sizes& z, int (&rows)[kMine]) const {
    UNROLL for (int i = 0; i < kMine; ++i)
      rows[i] = !Real(i) ? kNone : LOOPS && ids[i] < 0 ? z.n_edge + ~ids[i] : ids[i];
  }
};

// A short row, or one piece of a long one. A team that has neither has an empty one, of node kNone.
struct Stretch {
  const Graph& g;
  int node, begin, end;
  bool has_loop;  // the node's added loop comes first

  // Calls round(edges) until all teams of the warp are through. It requests each round's entries
  // during the round before.
  template <typename Round>
  DEVICE void ForEachRound(Round round) const {
    int left = end - begin + has_loop, at = begin - has_loop;
    Edges edges = Request(at, has_loop);
    if (has_loop && Own(0) == 0) edges.nodes[0] = node, edges.ids[0] = ~node;
    _Pragma("unroll 1") for (; AnyTeam(left > 0); left -= kAhead) {
      COUNT_ROUND();
      const Edges next = Request(at += kAhead, false);
      round(edges);
      edges = next;
    }
  }

  // Joins `sum` with those of the row's other pieces. Gives the node if this team then has the sum
  // of its whole row, and else kNone. A Sum is made of floats, starts as the sum of no edges, and
  // has a method Join.
  template <typename Sum>
  DEVICE int Complete(Sum& sum) const {
    if (!g.TakesPieces()) return node;
    const Row row(g, node);
    const int count = row.Pieces(), first_slot = blockIdx.y * g.Slots() + row.FirstSlot();
    int piece = unsigned(end - row.begin) / kPiece - 1;
    bool goes_on = node >= 0;
    // At each fork the teams leave their sums, and the last to arrive takes all of them on.
    for (int step = 1; AnyTeam(goes_on && step < count); step *= kJoined) {
      COUNT_ROUND();
      const bool arrives = goes_on && step < count;
      const int fork = piece & -(step * kJoined);
      const int branches = min((count - fork + step - 1) / step, kJoined);
      if (arrives) Leave(first_slot + piece, sum);
      // A fork counts at the slot of its second branch, which no other fork does.
      const int earlier = Arrive(arrives && branches > 1, first_slot + fork + step);
      if (!arrives) continue;
      goes_on = earlier == branches - 1, piece = fork;
      if (goes_on) sum = TakeAll<Sum>(first_slot + fork, step, branches);
    }
    return goes_on ? node : kNone;
  }

  DEVICE Edges Request(int at, bool skips_first) const {
    Edges edges;
    UNROLL for (int i = 0; i < kMine; ++i) {
      const bool real = at + Own(i) < end && !(skips_first && Own(i) == 0);
      const int2 entry = real ? g.entries[at + Own(i)] : int2{kNone, 0};
      edges.nodes[i] = entry.x, edges.ids[i] = entry.y;
    }
    return edges;
  }

  // Gives the number of teams that arrived before. What they left is then visible to this team.
  DEVICE int Arrive(bool counts, int slot) const {
    __threadfence();
    __syncwarp();
    const bool speaks = counts && threadIdx.x % TEAM == 0;
    const int earlier = speaks ? atomicAdd(&g.arrivals[slot], 1) : 0;
    __syncwarp();
    __threadfence();
    return __shfl_sync(kWholeWarp, earlier, 0, TEAM);
  }

  template <typename Sum>
  union Floats {
    static constexpr int kCount = sizeof(Sum) / sizeof(float);
    Sum sum;
    float x[kCount];
  };

  template <typename Sum>
  DEVICE float* Place(int slot) const {
    return &g.partial_sums[1LL * slot * Floats<Sum>::kCount * TEAM + threadIdx.x % TEAM];
  }

  template <typename Sum>
  DEVICE void Leave(int slot, const Sum& sum) const {
    const Floats<Sum> floats = {sum};
    float* place = Place<Sum>(slot);
    UNROLL for (int i = 0; i < floats.kCount; ++i) place[i * TEAM] = floats.x[i];
  }

  template <typename Sum>
  DEVICE Sum Take(int slot) const {
    Floats<Sum> floats = {Sum{}};
    const float* place = Place<Sum>(slot);
    // __ldcg passes by this multiprocessor's cache, which other blocks' writes do not reach.
    UNROLL for (int i = 0; i < floats.kCount; ++i) floats.x[i] = __ldcg(place + i * TEAM);
    return floats.sum;
  }

  template <typename Sum>
  DEVICE Sum TakeAll(int first_slot, int step, int count) const {
    constexpr int kAtOnce = sizeof(Sum) <= 48 ? 2 : 1;
    Sum total;
    _Pragma("unroll 1") for (int first = 0; first < count; first += kAtOnce) {
      COUNT_ROUND();
      Sum sums[kAtOnce];
      UNROLL for (int u = 0; u < kAtOnce; ++u)
        if (first + u < count) sums[u] = Take<Sum>(first_slot + (first + u) * step);
      UNROLL for (int u = 0; u < kAtOnce; ++u) total.Join(sums[u]);
    }
    return total;
  }
};

// The node that has a piece at this slot, or kNone.
DEVICE int NodeWithPiece(const Graph& g, int slot) {
  if (slot >= g.Slots()) return kNone;
  const int edge = g.entries[slot * kPiece].y;
  if (slot * kPiece >= g.starts[g.z.n_receiver]) return kNone;
  const int node = g.receivers[edge];
  const Row row(g, node);
  return row.IsLong() && slot - row.FirstSlot() < row.Pieces() ? node : kNone;
}

// Calls walk(stretch) for each stretch that falls to this team. All teams of a warp call together.
template <typename Walk>
DEVICE void ForEachStretch(const Graph& g, const Lane& t, Walk walk) {
  const Sizes& z = g.z;
  const int teams = 32 / TEAM;
  // A team's slots lie far apart, so that a long row's pieces fall to different warps.
  auto slot = [&](int turn) { return turn * z.piece_warps * teams + t.InOrder(); };
  int found = kNone;
  if (g.TakesPieces()) {
    COUNT_ROUND();
    if (int(threadIdx.x % TEAM) < z.slot_turns) found = NodeWithPiece(g, slot(threadIdx.x % TEAM));
  }

  _Pragma("unroll 1") for (int turn = 0; turn < (g.TakesPieces() ? z.slot_turns : z.turns); ++turn) {
    int node = ((WarpIndex() - z.piece_warps) * z.turns + turn) * teams + t.team;
    if (g.TakesPieces()) node = __shfl_sync(kWholeWarp, found, turn, TEAM);
    if (node >= z.n_receiver) node = kNone;
    const Row row(g, node);
    int begin = row.begin, end = row.end;
    if (g.TakesPieces() && node >= 0) {
      const int piece = slot(turn) - row.FirstSlot();
      begin = row.Cut(piece), end = row.Cut(piece + 1);
    } else if (row.IsLong()) {
      node = kNone, end = begin;
    }
    if (!AnyTeam(node >= 0)) continue;
    const bool has_loop = LOOPS && unsigned(node) < unsigned(z.n_loop) && begin == row.begin;
    walk(Stretch{g, node, begin, end, has_loop});
  }
}
