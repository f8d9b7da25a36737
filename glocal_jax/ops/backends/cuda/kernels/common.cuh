// What all CUDA modules share. No header is included, so NVRTC needs nothing but these files.

#define DEVICE __device__ __forceinline__
// RESIDENT blocks of a kernel must fit a multiprocessor. Each file sets the most with no spills.
#define KERNEL extern "C" __global__ void __launch_bounds__(kThreads, RESIDENT)
#define IN(T) const T* __restrict__
#define OUT(T) T* __restrict__
#define UNROLL _Pragma("unroll")

constexpr int kThreads = 256, kWarps = kThreads / 32;

// Every warp-wide operation is reached by all 32 lanes, so loops around one are warp-uniform.
constexpr unsigned kWholeWarp = 0xffffffffu;

// Each kernel's first parameter. It must match `Sizes` in sizes.py. A kernel that walks each
// sender's edges is given the reversed graph, so its "receivers" are the senders.
struct Sizes {
  int n_sender, n_receiver, n_edge;
  int n_loop;           // so many nodes get a loop, whose messages follow the edges'
  int heads, quads;     // a head is `quads` groups of four numbers
  int features;         // of an edge
  int weights;          // of an edge: none, or one for each of that many parts of a row
  int has_node_logits;  // attention is given both ends' terms
  int has_beta;
  int keep, keep_low;   // what the forward pass saves
  unsigned threshold;   // of dropout, out of 2^24
  float scale;          // of what dropout keeps
  float slope;
};

// An edge with an end out of range is absent, as is a given loop where loops are added. All
// indexing rests on this test.
DEVICE bool Present(const Sizes& z, int sender, int receiver) {
  return unsigned(sender) < unsigned(z.n_sender) && unsigned(receiver) < unsigned(z.n_receiver) &&
         !(z.n_loop && sender == receiver);
}
