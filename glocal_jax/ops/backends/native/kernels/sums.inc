// Sums over a node's edges.
//
// Edges are summed a block at a time, and the blocks by Kahan's method, so that the error does not
// grow with the degree. Most nodes have one block, and pay nothing.

constexpr int64_t kBlock = 64;

struct Block {
  int64_t start, count;
  bool first, last;

  // Turns this block's sum into the sum so far. `total` has that of the earlier blocks.
  template <typename T>
  GLOCAL_INLINE void AddEarlier(T& tile, const float* total, float* lost, int64_t width) const {
    if (__builtin_expect(!first, 0))
      tile.AddTotal(total, lost, width);
    else if (__builtin_expect(!last, 0))
      T{}.Write(lost, width);
  }
};

// A node with no edges has one empty block.
template <typename F>
GLOCAL_INLINE void ForBlocks(const Neighbours& edges, F f) {
  int64_t start = 0;
  do {
    const int64_t count = std::min(kBlock, edges.degree - start);
    f(Block{start, count, start == 0, start + count == edges.degree});
    start += count;
  } while (start < edges.degree);
}

// Kahan's sum of the blocks' sums, for one vector.
template <typename V>
struct LongSum {
  V total = {}, lost = {};

  GLOCAL_INLINE void Add(V block) {
    const V before = total, term = block + lost;
    total = before + term;
    lost = term - (total - before);
  }
};

// Uninitialised floats for each chunk's task, allocated beforehand so that no task can fail.
class Scratch {
 public:
  Scratch(const Chunks& chunks, int64_t size) : size_(size), buffer_(chunks.count * size) {}
  float* operator[](int64_t chunk) const { return buffer_.data() + chunk * size_; }

 private:
  int64_t size_;
  Buffer buffer_;
};
