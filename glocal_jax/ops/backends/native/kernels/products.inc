// Products of a few rows with one matrix that is used again and again, so is laid out only once.

constexpr int64_t kColumns = 2 * kLanes;          // of a tile
constexpr int kTileRows = kLanes == 16 ? 12 : 6;  // so a tile takes 3/4 of the registers
constexpr int64_t kDepth = 304;                   // kDepth x kColumns floats fit the first cache

constexpr int64_t Ceil(int64_t n, int64_t unit) { return (n + unit - 1) / unit; }

// Uninitialised floats that start on a cache line.
class Buffer {
 public:
  explicit Buffer(int64_t size) : memory_(new float[size + 16]) {}
  float* data() const {
    return reinterpret_cast<float*>((reinterpret_cast<uintptr_t>(memory_.get()) + 63) / 64 * 64);
  }

 private:
  std::unique_ptr<float[]> memory_;
};

// A matrix as panels of kColumns columns, the last one padded with zeros.
class Panels {
 public:
  Panels(int64_t depth, int64_t width)
      : depth(depth), width(width), values_(depth * Ceil(width, kColumns) * kColumns) {}

  // Element (k, n) is matrix[k * k_step + n * n_step].
  void Fill(const float* matrix, int64_t k_step, int64_t n_step) {
    for (int64_t first = 0; first < width; first += kColumns)
      for (int64_t k = 0; k < depth; ++k) {
        const float* from = matrix + k * k_step + first * n_step;
        float* to = at(k, first);
        if (n_step == 1 && first + kColumns <= width)
          std::memcpy(to, from, kColumns * sizeof(float));
        else
          for (int64_t n = 0; n < kColumns; ++n) to[n] = first + n < width ? from[n * n_step] : 0;
      }
  }

  float* at(int64_t k, int64_t first) const { return values_.data() + first * depth + k * kColumns; }

  const int64_t depth, width;

 private:
  Buffer values_;
};

// Sets the first `count` rows of a tile of `out` to rows x panel, or adds that to them.
template <int R = kTileRows>
void MultiplyTile(int64_t count, const float* rows, const float* panel, int64_t depth, bool add,
                  float* out, int64_t stride) {
  if constexpr (R > 1)
    if (count < R) return MultiplyTile<R - 1>(count, rows, panel, depth, add, out, stride);
  Wide left[R], right[R];
  _Pragma("GCC unroll 12") for (int r = 0; r < R; ++r) {
    left[r] = add ? Load<Wide>(out + r * stride) : Wide{};
    right[r] = add ? Load<Wide>(out + r * stride + kLanes) : Wide{};
  }
  _Pragma("GCC unroll 2") for (int64_t k = 0; k < depth; ++k) {
    const Wide a = Load<Wide>(panel + k * kColumns), b = Load<Wide>(panel + k * kColumns + kLanes);
    _Pragma("GCC unroll 12") for (int r = 0; r < R; ++r) {
      left[r] += rows[r * kDepth + k] * a;
      right[r] += rows[r * kDepth + k] * b;
    }
  }
  _Pragma("GCC unroll 12") for (int r = 0; r < R; ++r) {
    Store(out + r * stride, left[r]);
    Store(out + r * stride + kLanes, right[r]);
  }
}

// Up to `capacity` rows, and their products with a matrix.
class Product {
 public:
  Product(const Panels& matrix, int64_t capacity)
      : matrix_(matrix),
        capacity_(capacity),
        stride_(Ceil(matrix.width, kColumns) * kColumns),
        rows_(Ceil(matrix.depth, kDepth) * capacity * kDepth),
        results_(capacity * stride_) {}

  void SetRow(int64_t r, const float* row) {
    for (int64_t k = 0; k < matrix_.depth; k += kDepth)
      std::memcpy(part(r, k), row + k, std::min(kDepth, matrix_.depth - k) * sizeof(float));
  }

  // Multiplies the first `count` rows.
  void Run(int64_t count) {
    for (int64_t k = 0; k < matrix_.depth; k += kDepth)
      for (int64_t n = 0; n < matrix_.width; n += kColumns)
        for (int64_t r = 0; r < count; r += kTileRows)
          MultiplyTile(count - r, part(r, k), matrix_.at(k, n), std::min(kDepth, matrix_.depth - k),
                       k > 0, result(r) + n, stride_);
  }

  float* result(int64_t r) const { return results_.data() + r * stride_; }
  void Clear(int64_t r) { std::fill_n(result(r), stride_, 0.0f); }

 private:
  // Rows are cut into parts of kDepth, so that a tile finds its rows at constant offsets.
  float* part(int64_t r, int64_t k) const { return rows_.data() + k * capacity_ + r * kDepth; }

  const Panels& matrix_;
  const int64_t capacity_, stride_;
  Buffer rows_, results_;
};
