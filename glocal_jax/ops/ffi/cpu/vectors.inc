// Vector arithmetic, in the compiler's generic vector types. Included once for each instruction
// set, inside that set's namespace, with kLanes set to 8 or 16.

#define GLOCAL_INLINE inline __attribute__((always_inline))
#define GLOCAL_LAMBDA __attribute__((always_inline))
#define GLOCAL_UNROLL _Pragma("GCC unroll 8")

typedef float Wide __attribute__((vector_size(4 * kLanes)));  // part of one head's features
typedef float F8 __attribute__((vector_size(32)));            // one number for each of 8 heads
typedef int32_t I8 __attribute__((vector_size(32)));
typedef uint32_t U8 __attribute__((vector_size(32)));

template <typename V>
GLOCAL_INLINE V Load(const float* from) {
  V v;
  std::memcpy(&v, from, sizeof v);
  return v;
}

template <typename V>
GLOCAL_INLINE void Store(float* to, V v) {
  std::memcpy(to, &v, sizeof v);
}

GLOCAL_INLINE F8 Splat(float x) { return x - F8{}; }
GLOCAL_INLINE F8 Max(F8 a, F8 b) { return a > b ? a : b; }
GLOCAL_INLINE F8 Slope(F8 x, float slope) { return x > 0 ? Splat(1) : Splat(slope); }
// LeakyReLU. The selection keeps the product from fusing with a later subtraction, which would
// round differently from the saved maximum.
GLOCAL_INLINE F8 Activate(F8 x, float slope) { return x > 0 ? x : x * slope; }

// exp(x) for x <= 0, to about 2e-7 relative. NaN stays NaN.
GLOCAL_INLINE F8 Exp(F8 x) {
  const F8 magic = Splat(12582912.0f);  // adding 1.5 * 2^23 rounds to an integer
  const F8 shifted = x * 1.44269504f + magic;
  const F8 n = shifted - magic;
  const F8 r = x - n * 0.693359375f + n * 2.12194440e-4f;
  const F8 r2 = r * r;
  const F8 tail = (0.5f + r * (1.0f / 6)) +
                  r2 * ((1.0f / 24 + r * (1.0f / 120)) + r2 * (1.0f / 720 + r * (1.0f / 5040)));
  const F8 power = (F8)(((U8)shifted + 127u) << 23);
  return x < -60.0f ? F8{} : ((1.0f + r) + r2 * tail) * power;  // 0 keeps denormals out of sums
}

// Shuffles that stay within 128 bits, which every instruction set does in one step.
#if defined(__clang__) || __GNUC__ >= 12
#define GLOCAL_SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define GLOCAL_SHUFFLE(a, b, ...) __builtin_shuffle(a, b, decltype(a < b){__VA_ARGS__})
#endif

// In each group of four lanes: the sums of a's two pairs, then of b's.
template <typename V>
GLOCAL_INLINE V PairSums(V a, V b) {
  if constexpr (sizeof(V) == sizeof(F8))
    return GLOCAL_SHUFFLE(a, b, 0, 2, 8, 10, 4, 6, 12, 14) +
           GLOCAL_SHUFFLE(a, b, 1, 3, 9, 11, 5, 7, 13, 15);
  else
    return GLOCAL_SHUFFLE(a, b, 0, 2, 16, 18, 4, 6, 20, 22, 8, 10, 24, 26, 12, 14, 28, 30) +
           GLOCAL_SHUFFLE(a, b, 1, 3, 17, 19, 5, 7, 21, 23, 9, 11, 25, 27, 13, 15, 29, 31);
}

template <typename V>
GLOCAL_INLINE F8 Fold(V v) {
  constexpr int kHalves = sizeof(V) / sizeof(F8);
  union {
    V whole;
    F8 halves[kHalves];
  } u = {v};
  return kHalves == 1 ? u.halves[0] : u.halves[0] + u.halves[kHalves - 1];
}

// Lane g of the result is the sum of v[g]'s lanes; lanes from G up are zero.
template <int G, typename V>
GLOCAL_INLINE F8 LaneSums(const V (&v)[G]) {
  V w[8] = {};
  GLOCAL_UNROLL for (int g = 0; g < G; ++g) w[g] = v[g];
  const F8 low = Fold(PairSums(PairSums(w[0], w[1]), PairSums(w[2], w[3])));
  const F8 high = G > 4 ? Fold(PairSums(PairSums(w[4], w[5]), PairSums(w[6], w[7]))) : F8{};
  return GLOCAL_SHUFFLE(low, high, 0, 1, 2, 3, 8, 9, 10, 11) +
         GLOCAL_SHUFFLE(low, high, 4, 5, 6, 7, 12, 13, 14, 15);
}

// Asks for the start of a row, so that it arrives while its weight is computed.
template <int G>
GLOCAL_INLINE void Prefetch(const float* row) {
  GLOCAL_UNROLL for (int line = 0; line < G; ++line) __builtin_prefetch(row + 16 * line);
}

GLOCAL_INLINE float Total(F8 v) {
  return ((v[0] + v[1]) + (v[2] + v[3])) + ((v[4] + v[5]) + (v[6] + v[7]));
}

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

// Calls f(G, first) for groups of G = 8, 4, 2 or 1 heads that cover them all.
template <typename F>
GLOCAL_INLINE void ForHeads(int64_t heads, F f) {
  int64_t h = 0;
  for (; h + 8 <= heads; h += 8) f(std::integral_constant<int, 8>(), h);
  if (heads & 4) f(std::integral_constant<int, 4>(), h), h += 4;
  if (heads & 2) f(std::integral_constant<int, 2>(), h), h += 2;
  if (heads & 1) f(std::integral_constant<int, 1>(), h);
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
