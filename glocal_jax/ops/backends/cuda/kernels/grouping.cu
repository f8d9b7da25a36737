// Groups the present edges by receiver and by sender at once: blockIdx.y is the direction. Within a
// node's row the edges keep their given order. With LOOPS, the given loops are left out.
//
// It is a radix sort by node, so its work does not depend on the degrees. Each pass sorts by one
// digit of z.bits bits. A block takes one tile of the edges, and each of its warps z.turns rounds
// of 32. A table of counts is [direction, tile, digit]: how often each digit occurs in each tile. A
// pass reads its own table, and counts the next pass's as it goes.

#define REGISTERS 64

constexpr int kWarps = 8, kThreads = 32 * kWarps;
constexpr int kMostDigits = 1024;  // these must match grouping.py
constexpr int kSpare = 32;         // zeros after the entries, as in graphs/edges.py

// An edge's node in this direction, and its index. An absent edge sorts after the last node.
using Item = int2;

DEVICE int NodeCount(const Sizes& z) { return blockIdx.y ? z.n_sender : z.n_receiver; }

DEVICE Item ItemOf(const Sizes& z, In<int> senders, In<int> receivers, int e) {
  const int sender = senders[e], receiver = receivers[e];
  const bool present = Present(z, sender, receiver) && !(LOOPS && sender == receiver);
  return {!present ? NodeCount(z) : blockIdx.y ? sender : receiver, e};
}

DEVICE int Digit(const Sizes& z, Item item, int pass) {
  return item.x >> (pass * z.bits) & ((1 << z.bits) - 1);
}

template <typename T>
DEVICE T* CountsOf(const Sizes& z, Array<T> table, int tile) {
  return table.Data() + ((1LL * blockIdx.y * gridDim.x + tile) << z.bits);
}

// Gives the sum of x over earlier threads, and over the whole block as `total`.
DEVICE int SumBefore(int x, int& total) {
  __shared__ int of_warp[kWarps];
  const int lane = LaneIndex(), warp = threadIdx.x / 32;
  int upto = x;
  UNROLL for (int step = 1; step < 32; step *= 2) {
    const int earlier = __shfl_up_sync(kWholeWarp, upto, step);
    if (lane >= step) upto += earlier;
  }
  if (lane == 31) of_warp[warp] = upto;
  __syncthreads();
  total = 0;
  UNROLL for (int w = 0; w < kWarps; ++w) {
    total += of_warp[w];
    if (w < warp) upto += of_warp[w];
  }
  __syncthreads();
  return upto - x;
}

// Fills the first pass's table.
KERNEL count_digits(Sizes z, In<int> senders, In<int> receivers, Out<int> table) {
  __shared__ int counts[kMostDigits];
  for (int digit = threadIdx.x; digit < 1 << z.bits; digit += kThreads) counts[digit] = 0;
  __syncthreads();
  const unsigned begin = blockIdx.x * kThreads * z.turns + threadIdx.x;
  _Pragma("unroll 4") for (int turn = 0; turn < z.turns; ++turn) {
    const unsigned e = begin + turn * kThreads;
    if (e < unsigned(z.n_edge)) atomicAdd(&counts[Digit(z, ItemOf(z, senders, receivers, e), 0)], 1);
  }
  __syncthreads();
  for (int digit = threadIdx.x; digit < 1 << z.bits; digit += kThreads)
    CountsOf(z, table, blockIdx.x)[digit] = counts[digit];
}

// Turns the counts of each warp's digits into the places where its first items of each digit go.
DEVICE void FindPlaces(const Sizes& z, const int* table, int (&of_warp)[kWarps][kMostDigits]) {
  int with_smaller_digits = 0;
  for (int first = 0; first < 1 << z.bits; first += kThreads) {
    const int digit = first + threadIdx.x;
    const unsigned tiles = digit < 1 << z.bits ? gridDim.x : 0;
    int in_all_tiles = 0, in_earlier_tiles = 0, total;
    _Pragma("unroll 16") for (unsigned tile = 0; tile < tiles; ++tile) {
      const int count = table[(tile << z.bits) + digit];
      in_all_tiles += count;
      if (tile < blockIdx.x) in_earlier_tiles += count;
    }
    int place = with_smaller_digits + SumBefore(in_all_tiles, total) + in_earlier_tiles;
    with_smaller_digits += total;
    for (int w = 0; tiles && w < kWarps; ++w) {
      const int count = of_warp[w][digit];
      of_warp[w][digit] = place;
      place += count;
    }
  }
}

// The real lanes that have this lane's digit, as bits.
DEVICE unsigned LanesWithDigit(const Sizes& z, int digit, bool real) {
  unsigned lanes = __ballot_sync(kWholeWarp, real);
  for (int bit = 0; bit < z.bits; ++bit) {
    const bool is_set = digit >> bit & 1;
    const unsigned set = __ballot_sync(kWholeWarp, is_set);
    lanes &= is_set ? set : ~set;
  }
  return lanes;
}

// One pass, from `before` to `after`, both [direction, edge]. The FIRST reads the edges themselves,
// and the LAST counts no further table. `next_table` starts as zeros.
KERNEL sort_by_digit(Sizes z, In<int> senders, In<int> receivers, In<Item> before, In<int> table,
                     Out<int> next_table, Out<Item> after) {
  __shared__ int of_warp[kWarps][kMostDigits];
  int* const places = of_warp[threadIdx.x / 32];
  const int lane = LaneIndex();
  const long long direction = 1LL * blockIdx.y * z.n_edge;
  const unsigned first = 32u * WarpIndex() * z.turns;
  const unsigned end = min(first + 32u * z.turns, unsigned(z.n_edge));
  auto read = [&](unsigned at) {
    if (at >= end) return Item{0, 0};
    return FIRST ? ItemOf(z, senders, receivers, at) : before[direction + at];
  };

  for (int digit = lane; digit < 1 << z.bits; digit += 32) places[digit] = 0;
  __syncwarp();
  _Pragma("unroll 4") for (unsigned at = first + lane; at < end; at += 32)
    atomicAdd(&places[Digit(z, read(at), z.pass)], 1);
  __syncthreads();
  FindPlaces(z, CountsOf(z, table, 0), of_warp);
  __syncthreads();

  Item next = read(first + lane);
  for (unsigned at = first; at < end; at += 32) {
    COUNT_ROUND();
    const Item item = next;
    next = read(at + 32 + lane);
    const bool real = at + lane < end;
    const int digit = Digit(z, item, z.pass);
    const unsigned alike = LanesWithDigit(z, digit, real);
    const int place = places[digit] + __popc(alike & ((1u << lane) - 1));
    __syncwarp();
    if (alike >> lane == 1) places[digit] = place + 1;  // by the last of those lanes
    __syncwarp();
    if (real) after[direction + place] = item;
    if (real && !LAST) {
      int* counts = CountsOf(z, next_table, place / (kThreads * z.turns));
      atomicAdd(&counts[Digit(z, item, z.pass + 1)], 1);
    }
  }
}

// Writes both groupings from the sorted items. A thread takes one entry, and one node's start.
KERNEL write_groupings(Sizes z, In<int> senders, In<int> receivers, In<Item> sorted,
                       Out<int> receiver_starts, Out<int2> receiver_entries,
                       Out<int> sender_starts, Out<int2> sender_entries) {
  const int i = blockIdx.x * kThreads + threadIdx.x;
  const long long direction = 1LL * blockIdx.y * z.n_edge;
  if (i < z.n_edge + kSpare) {
    const Item item = i < z.n_edge ? sorted[direction + i] : Item{NodeCount(z), 0};
    int2 entry = {0, 0};
    if (item.x < NodeCount(z)) entry = {blockIdx.y ? receivers[item.y] : senders[item.y], item.y};
    (blockIdx.y ? sender_entries.Data() : receiver_entries.Data())[i] = entry;
  }
  if (i > NodeCount(z)) return;
  int low = 0, high = z.n_edge;
  while (low < high) {
    const int middle = low + (high - low) / 2;
    if (sorted[direction + middle].x < i) low = middle + 1;
    else high = middle;
  }
  (blockIdx.y ? sender_starts.Data() : receiver_starts.Data())[i] = low;
}
