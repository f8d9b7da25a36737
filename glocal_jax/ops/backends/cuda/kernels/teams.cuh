// How rows, and the work on each edge, are shared among a warp's lanes.
//
// A row is ROW quads of four numbers, in HEADS heads of QUADS quads. LANES lanes hold one head,
// CHUNKS quads each. A team of TEAM lanes holds some heads of one row, and blockIdx.y counts further
// heads. So a warp takes one row of 8 x 16, two of 8 x 8 and four of 4 x 8.
//
// A team takes kAhead edges in a round. Every lane reads its part of all their rows, but the work
// that gives one number for an edge and head is done once: SHARE lanes of a head divide the edges
// among them. An array of kMine numbers has one for each of a lane's own edges.
//
// With BFLOAT16 rows are stored in that type. Arithmetic is always float32.

constexpr int kHeld = 4 * CHUNKS;  // numbers of a row that one lane holds
constexpr int kAhead = CHUNKS == 1 ? 4 : CHUNKS == 2 ? 2 : 1;
constexpr int kShare = SHARE < kAhead ? SHARE : kAhead;
constexpr int kMine = kAhead / kShare;

#if BFLOAT16
using Quad = uint2;
#else
using Quad = float4;
#endif

// One bit for each number of a quad: whether it was above zero.
using Mask = unsigned char;

DEVICE float MinusInfinity() { return __uint_as_float(0xff800000u); }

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
DEVICE void Put(Mask* to, float4 q) {
  *to = (q.x > 0) | (q.y > 0) << 1 | (q.z > 0) << 2 | (q.w > 0) << 3;
}

// One lane's part of a row.
struct Part {
  float x[kHeld] = {};

  DEVICE void Scale(float by) { UNROLL for (int i = 0; i < kHeld; ++i) x[i] *= by; }
  DEVICE void Add(const Part& other, float by = 1) {
    UNROLL for (int i = 0; i < kHeld; ++i) x[i] = fmaf(other.x[i], by, x[i]);
  }
  DEVICE void Join(const Part& other) { Add(other); }
  DEVICE float Dot(const Part& other) const {
    float sum = x[0] * other.x[0];
    UNROLL for (int i = 1; i < kHeld; ++i) sum = fmaf(x[i], other.x[i], sum);
    return sum;
  }
};

// Sums over the lanes whose numbers differ in the bits from `least` up to `bound`. All get the sum.
DEVICE float SumLanes(float x, int least, int bound) {
  UNROLL for (int bit = least; bit < bound; bit *= 2) x += __shfl_xor_sync(kWholeWarp, x, bit);
  return x;
}

// A head's dot product, the same bit for bit in each of its lanes, and as `SumToOwners` gives it.
DEVICE float HeadDot(const Part& a, const Part& b) { return SumLanes(a.Dot(b), 1, LANES); }

// Which edge of a round is this lane's i-th.
DEVICE int Own(int i) { return i * kShare + LaneIndex() % kShare; }

// Gives every lane the number that the owner of edge `u` has for it.
template <typename T>
DEVICE T FromOwner(const T (&mine)[kMine], int u) {
  return kShare == 1 ? mine[u] : __shfl_sync(kWholeWarp, mine[u / kShare], u % kShare, kShare);
}

// Sums each edge's terms over `lanes` lanes, and gives each sum to that edge's owner alone. Each
// exchange halves the edges that a lane keeps, so four sums over four lanes take three shuffles.
DEVICE void SumToOwners(float (&terms)[kAhead], int lanes, float (&mine)[kMine]) {
  UNROLL for (int bit = 1; bit < kShare; bit *= 2) {
    const bool keeps_second = LaneIndex() & bit;
    UNROLL for (int i = 0; i < kAhead / bit / 2; ++i) {
      const float first = terms[2 * i], second = terms[2 * i + 1];
      const float received = __shfl_xor_sync(kWholeWarp, keeps_second ? first : second, bit);
      terms[i] = (keeps_second ? second : first) + received;
    }
  }
  UNROLL for (int i = 0; i < kMine; ++i) mine[i] = SumLanes(terms[i], kShare, lanes);
}

// Hides how a pointer was made. The compiler then keeps it whole outside a loop, and finds each row
// with one instruction instead of three.
template <typename T>
DEVICE const T* Whole(const T* pointer) {
  asm("" : "+l"(pointer));
  return pointer;
}

// A thread's place in a row. What lies beyond a head or the row reads as zero and is not written.
// So does the row kNone.
constexpr int kNone = -1;

struct Lane {
  int team, head, part;
  bool exists;  // its head does

  DEVICE Lane() {
    const unsigned place = (HEADS * LANES > TEAM ? blockIdx.y * TEAM : 0) + threadIdx.x % TEAM;
    team = TEAM == 32 ? 0 : unsigned(LaneIndex()) / TEAM, part = place % LANES;
    exists = HEADS * LANES % TEAM == 0 || place / LANES < unsigned(HEADS);
    head = exists ? place / LANES : 0;
  }

  // This team's number, when each of a launch's teams takes one share of the work.
  DEVICE int InOrder() const { return WarpIndex() * (32 / TEAM) + team; }

  DEVICE bool Leads() const { return exists && part == 0; }
  DEVICE bool Owns() const { return exists && part < kShare; }  // later lanes repeat these
  DEVICE int Column(int chunk) const { return head * QUADS + chunk * LANES + part; }
  DEVICE bool Holds(int chunk) const {
    const bool in_head = (chunk + 1) * LANES <= QUADS || chunk * LANES + part < QUADS;
    return exists && in_head && (HEADS * QUADS == ROW || Column(chunk) < ROW);
  }

  // Its head's number in an array of [row, head].
  template <typename T>
  DEVICE T* AtHead(Array<T> array, int row) const {
    return array.Data() + head + 1LL * row * HEADS;
  }
  template <typename T>
  DEVICE T ReadHead(In<T> array, int row) const {
    const T* first = Whole(array.Data() + head);
    return row < 0 ? T{} : __ldg(first + 1LL * row * HEADS);
  }

  template <typename Q>
  DEVICE Q ReadQuad(In<Q> rows, int row, int chunk) const {
    const Q* first = Whole(rows.Data() + Column(0));
    return row >= 0 && Holds(chunk) ? __ldg(first + 1LL * row * ROW + chunk * LANES) : Q{};
  }

  template <typename Q>
  DEVICE Part Read(In<Q> rows, int row, int first_chunk = 0) const {
    Part p;
    UNROLL for (int c = 0; c < CHUNKS; ++c) {
      const float4 q = Widen(ReadQuad(rows, row, first_chunk + c));
      p.x[4 * c] = q.x, p.x[4 * c + 1] = q.y, p.x[4 * c + 2] = q.z, p.x[4 * c + 3] = q.w;
    }
    return p;
  }

  // Requests one row for each edge of a round, all at once. The edges' owners name the rows.
  template <typename Q>
  DEVICE void Gather(In<Q> rows, const int (&mine)[kMine], Part (&into)[kAhead],
                     int first_chunk = 0) const {
    UNROLL for (int u = 0; u < kAhead; ++u) into[u] = Read(rows, FromOwner(mine, u), first_chunk);
  }

  template <typename Q>
  DEVICE void Write(Out<Q> rows, int row, const Part& p) const {
    UNROLL for (int c = 0; c < CHUNKS; ++c)
      if (row >= 0 && Holds(c))
        Put(rows.Data() + Column(c) + 1LL * row * ROW,
            {p.x[4 * c], p.x[4 * c + 1], p.x[4 * c + 2], p.x[4 * c + 3]});
  }
};

// One lane's part of a row of masks.
struct Signs {
  unsigned quads[CHUNKS];

  DEVICE void Read(const Lane& t, In<Mask> masks, int row) {
    UNROLL for (int c = 0; c < CHUNKS; ++c) quads[c] = t.ReadQuad(masks, row, c);
  }
  DEVICE bool Positive(int i) const { return quads[i / 4] & 1 << i % 4; }
};

// One round of messages in their given order: the edges, and then the added loops. A message that
// is absent, or beyond the last, has kNone for its ends. With LOOPS, a given loop is absent.
struct Messages {
  int index[kMine];  // kNone beyond the last
  int senders[kMine], receivers[kMine];

  DEVICE Messages(const Sizes& z, In<int> all_senders, In<int> all_receivers, int round) {
    COUNT_ROUND();
    UNROLL for (int i = 0; i < kMine; ++i) {
      const int m = round * kAhead + Own(i);
      const bool is_edge = m < z.n_edge, exists = m < z.n_edge + z.n_loop;
      const int sender = is_edge ? all_senders[m] : m - z.n_edge;
      const int receiver = is_edge ? all_receivers[m] : m - z.n_edge;
      const bool is_replaced = LOOPS && sender == receiver;
      const bool real = is_edge ? Present(z, sender, receiver) && !is_replaced : exists;
      index[i] = exists ? m : kNone;
      senders[i] = real ? sender : kNone, receivers[i] = real ? receiver : kNone;
    }
  }

  DEVICE void RealOnes(int (&indices)[kMine]) const {
    UNROLL for (int i = 0; i < kMine; ++i) indices[i] = senders[i] < 0 ? kNone : index[i];
  }
};
