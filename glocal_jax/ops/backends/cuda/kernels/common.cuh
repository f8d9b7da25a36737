// What all CUDA kernels share. No header is included, so NVRTC needs nothing but these files.
//
// Names in capitals that no file defines are settings: launching.py defines them when it compiles a
// kernel, so shapes and flags are constants. Only CHUNKS, SHARE and BFLOAT16 may shape a type.
// The emulator makes the others variables, so that one build serves many tests.

#define DEVICE __device__ __forceinline__
#define UNROLL _Pragma("unroll")

// A file is compiled for one kernel at a time, whose KERNEL becomes ENTRY. A block has WARPS warps.
// Each file says how many REGISTERS a thread may use on an H100. Other GPUs' code needs a few more.
#define KERNEL DEVICE void
#define ENTRY extern "C" __global__ void __launch_bounds__(32 * WARPS, RESIDENT_WARPS / WARPS)
#define RESIDENT_WARPS (512 / (REGISTERS + (__CUDA_ARCH__ == 900 || REGISTERS > 96 ? 0 : 16)) * 4)

// Marks each time that a warp waits for a new set of loads. Only the emulator counts them.
#ifndef COUNT_ROUND
#define COUNT_ROUND()
#endif

// Every warp-wide operation is reached by all 32 lanes, so loops around one are warp-uniform.
constexpr unsigned kWholeWarp = 0xffffffffu;

// Each kernel's first parameter. It must match `Sizes` in launching.py. A kernel that walks each
// sender's edges is given the reversed graph, so its "receivers" are the senders.
struct Sizes {
  int n_sender, n_receiver, n_edge;
  int n_loop;          // so many nodes get a loop, whose messages follow the edges'
  int turns;           // a warp takes so many shares of the work, one after another
  int piece_warps;     // so many warps take the pieces of long rows
  int slot_turns;      // and their teams look in so many places for one
  int pass, bits;      // of the sort that groups edges
  unsigned threshold;  // of dropout, out of 2^24
  float scale;         // of what dropout keeps
  float slope;         // of LeakyReLU
};

// The other parameters are arrays. Under vmap, blockIdx.z counts the members of the mapped axis.
template <typename T>
struct Array {
  char* first;
  long long stride;  // in bytes; 0 if all members share the array

  DEVICE T* Data() const { return reinterpret_cast<T*>(first + blockIdx.z * stride); }
};

template <typename T>
struct In : Array<const T> {
  DEVICE T operator[](long long i) const { return __ldg(this->Data() + i); }
};

template <typename T>
struct Out : Array<T> {
  DEVICE T& operator[](long long i) const { return this->Data()[i]; }
};

// An edge with an end out of range is absent. All indexing rests on this test.
DEVICE bool Present(const Sizes& z, int sender, int receiver) {
  return unsigned(sender) < unsigned(z.n_sender) && unsigned(receiver) < unsigned(z.n_receiver);
}

DEVICE int LaneIndex() { return WARPS == 1 ? threadIdx.x : threadIdx.x % 32; }
DEVICE int WarpIndex() { return WARPS == 1 ? blockIdx.x : blockIdx.x * WARPS + threadIdx.x / 32; }
