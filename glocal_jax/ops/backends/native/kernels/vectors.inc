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

// Asks for the start of a row, so that it has arrived when it is needed.
template <int G>
GLOCAL_INLINE void Prefetch(const float* row) {
  GLOCAL_UNROLL for (int line = 0; line < G; ++line) __builtin_prefetch(row + 16 * line);
}

GLOCAL_INLINE float Total(F8 v) {
  return ((v[0] + v[1]) + (v[2] + v[3])) + ((v[4] + v[5]) + (v[6] + v[7]));
}
