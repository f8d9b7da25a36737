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

// Each kernel's first parameter. It must match `Sizes` in ffi/launching.py.
struct Sizes {
  int n_node, n_edge;
  int skip_loops;      // an edge from a node to itself does not exist
  int own_loops;       // each node has one loop, whose slot follows the edges'
  int heads, quads;    // a head is `quads` groups of four numbers
  int features;        // of an edge
  int per_edge;        // the rows to sum are the edges' own
  int keep, keep_low;  // what the forward pass saves
  unsigned threshold;  // of dropout, out of 2^24
  float scale;         // of what dropout keeps
  float slope;
};

// An edge with an end out of range does not exist. All indexing rests on this test.
DEVICE bool Exists(const Sizes& z, int sender, int receiver) {
  return unsigned(sender) < unsigned(z.n_node) && unsigned(receiver) < unsigned(z.n_node) &&
         !(z.skip_loops && sender == receiver);
}
