// Rows of [head, width] floats, taken a few heads and vectors at a time.

// A Tile<G> is 8 / G vectors from each of G heads: eight vectors, which stay in registers while a
// node's edges go by. With C = 1 it covers what is left of widths that 8 / G does not divide.
template <int G, int C>
struct Tile {
  Wide v[G][C];

  // Calls f(vector, head, offset in the row) for each vector.
  template <typename F>
  GLOCAL_INLINE void ForEach(int64_t width, F f) {
    GLOCAL_UNROLL for (int g = 0; g < G; ++g)
      GLOCAL_UNROLL for (int c = 0; c < C; ++c) f(v[g][c], g, g * width + c * kLanes);
  }
  GLOCAL_INLINE void Clear() {
    GLOCAL_UNROLL for (int g = 0; g < G; ++g)
      GLOCAL_UNROLL for (int c = 0; c < C; ++c) v[g][c] = Wide{};
  }
  GLOCAL_INLINE void Read(const float* from, int64_t width) {
    GLOCAL_UNROLL for (int g = 0; g < G; ++g)
      GLOCAL_UNROLL for (int c = 0; c < C; ++c) v[g][c] = Load<Wide>(from + g * width + c * kLanes);
  }
  GLOCAL_INLINE void Write(float* to, int64_t width) const {
    GLOCAL_UNROLL for (int g = 0; g < G; ++g)
      GLOCAL_UNROLL for (int c = 0; c < C; ++c) Store(to + g * width + c * kLanes, v[g][c]);
  }
  // Adds a running total to this tile, by Kahan's method: `lost` is what rounding has left out.
  GLOCAL_INLINE void AddTotal(const float* total, float* lost, int64_t width) {
    GLOCAL_UNROLL for (int g = 0; g < G; ++g)
      GLOCAL_UNROLL for (int c = 0; c < C; ++c) {
        const int64_t at = g * width + c * kLanes;
        const Wide before = Load<Wide>(total + at), term = v[g][c] + Load<Wide>(lost + at);
        v[g][c] = before + term;
        Store(lost + at, term - (v[g][c] - before));
      }
  }
  GLOCAL_INLINE void Scale(const float* weights) {
    GLOCAL_UNROLL for (int g = 0; g < G; ++g)
      GLOCAL_UNROLL for (int c = 0; c < C; ++c) v[g][c] *= weights[g];
  }
  // Adds each head of a row, times that head's weight.
  GLOCAL_INLINE void Add(const float* from, int64_t width, const float* weights) {
    GLOCAL_UNROLL for (int g = 0; g < G; ++g)
      GLOCAL_UNROLL for (int c = 0; c < C; ++c)
        v[g][c] += weights[g] * Load<Wide>(from + g * width + c * kLanes);
  }
  // The same, but a head of weight 0 adds nothing, even if the row has NaN there.
  GLOCAL_INLINE void AddUnlessZero(const float* from, int64_t width, const float* weights) {
    ForEach(width, [&](Wide& sum, int g, int64_t at) GLOCAL_LAMBDA {
      const Wide weight = weights[g] - Wide{};
      sum += weight * (weight != 0 ? Load<Wide>(from + at) : Wide{});
    });
  }
  // Each head's dot product with a row.
  GLOCAL_INLINE F8 Dot(const float* from, int64_t width) const {
    Wide sums[G];
    GLOCAL_UNROLL for (int g = 0; g < G; ++g) {
      sums[g] = v[g][0] * Load<Wide>(from + g * width);
      GLOCAL_UNROLL for (int c = 1; c < C; ++c)
        sums[g] += v[g][c] * Load<Wide>(from + g * width + c * kLanes);
    }
    return LaneSums<G>(sums);
  }
};

// Calls f(tile, column) for the tiles that cover G heads of `width` floats.
template <int G, typename F>
GLOCAL_INLINE void ForTiles(int64_t width, F f) {
  constexpr int C = 8 / G;
  int64_t column = 0;
  for (; column + C * kLanes <= width; column += C * kLanes) f(Tile<G, C>(), column);
  if constexpr (C > 1)
    for (; column < width; column += kLanes) f(Tile<G, 1>(), column);
}

constexpr int kUsualWidth = 16;  // of an attention head

// G heads, whose width is W if that is not 0. A width that the compiler knows spares many registers.
template <int G, int W = 0>
struct Heads {
  static constexpr int kCount = G;
  static GLOCAL_INLINE int64_t Width(int64_t given) { return W ? W : given; }
};

// Calls f(Heads, first) for groups of 8, 4, 2 or 1 heads that cover them all.
template <typename F>
GLOCAL_INLINE void ForHeads(int64_t heads, int64_t width, F f) {
  int64_t first = 0;
  for (; first + 8 <= heads; first += 8)
    width == kUsualWidth ? f(Heads<8, kUsualWidth>(), first) : f(Heads<8>(), first);
  if (heads & 4) f(Heads<4>(), first);
  if (heads & 2) f(Heads<2>(), heads & ~3);
  if (heads & 1) f(Heads<1>(), heads - 1);
}

// Reads and writes the first G lanes only, so that one group of heads never touches the next.
template <int G>
GLOCAL_INLINE F8 LoadHeads(const float* from) {
  F8 v = {};
  GLOCAL_UNROLL for (int g = 0; g < G % 8; ++g) v[g] = from[g];
  return G == 8 ? Load<F8>(from) : v;
}

template <int G>
GLOCAL_INLINE void StoreHeads(float* to, F8 v) {
  std::memcpy(to, &v, G * sizeof(float));
}

// Each head's dot product of two rows, over the whole vectors of its width.
template <int G>
GLOCAL_INLINE F8 RowDots(const float* a, const float* b, int64_t width) {
  F8 dots = {};
  ForTiles<G>(width & -kLanes, [&](auto tile, int64_t column) GLOCAL_LAMBDA {
    tile.Read(a + column, width);
    dots += tile.Dot(b + column, width);
  });
  return dots;
}
