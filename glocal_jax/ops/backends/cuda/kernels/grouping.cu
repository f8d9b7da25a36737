// Groups the present edges by receiver, and otherwise in input order. The kernels run in the
// order of this file. Atomics give each edge some place in its row; `order` then sorts the rows,
// so the result is the same every time.

#define RESIDENT 4

constexpr int kTile = 4 * kThreads;  // nodes that one block scans

// Gives the sum of x over earlier threads, and over the whole block as `total`.
DEVICE int SumBefore(int x, int& total) {
  __shared__ int of_warp[kWarps];
  const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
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

// `degrees` is the same memory as the zeros before it.
KERNEL count(Sizes z, IN(int) senders, IN(int) receivers, const int*, int* degrees,
             OUT(int) places) {
  const int e = blockIdx.x * kThreads + threadIdx.x;
  if (e >= z.n_edge) return;
  places[e] = Present(z, senders[e], receivers[e]) ? atomicAdd(degrees + receivers[e], 1) : -1;
}

DEVICE int ReadDegrees(const Sizes& z, IN(int) degrees, int first, int (&four)[4]) {
  UNROLL for (int k = 0; k < 4; ++k) four[k] = first + k < z.n_receiver ? degrees[first + k] : 0;
  return four[0] + four[1] + four[2] + four[3];
}

KERNEL sum_tiles(Sizes z, IN(int) degrees, OUT(int) totals) {
  int four[4], total;
  SumBefore(ReadDegrees(z, degrees, blockIdx.x * kTile + 4 * threadIdx.x, four), total);
  if (threadIdx.x == 0) totals[blockIdx.x] = total;
}

KERNEL scan(Sizes z, IN(int) degrees, IN(int) totals, OUT(int) starts) {
  const int first = blockIdx.x * kTile + 4 * threadIdx.x;
  int earlier = 0, four[4], start, total;
  for (unsigned tile = threadIdx.x; tile < blockIdx.x; tile += kThreads) earlier += totals[tile];
  const int own = ReadDegrees(z, degrees, first, four);
  SumBefore(earlier, start);
  start += SumBefore(own, total);
  UNROLL for (int k = 0; k < 4; ++k) {
    if (first + k <= z.n_receiver) starts[first + k] = start;
    start += four[k];
  }
}

KERNEL place(Sizes z, IN(int) receivers, IN(int) places, IN(int) starts, OUT(int) unordered) {
  const int e = blockIdx.x * kThreads + threadIdx.x;
  if (e < z.n_edge && places[e] >= 0) unordered[starts[receivers[e]] + places[e]] = e;
}

// An edge finds its rank by reading its row, which is quadratic in the degree. A row so long that
// reading all edges once costs less is filled that way, by the block in which it starts.
KERNEL order(Sizes z, IN(int) senders, IN(int) receivers, IN(int) starts, IN(int) unordered,
             OUT(int2) entries) {
  __shared__ int giant;  // such a row is longer than a block, so at most one starts here
  const int at = blockIdx.x * kThreads + threadIdx.x;
  bool starts_giant = false;
  if (at < starts[z.n_receiver]) {
    const int e = unordered[at], node = receivers[e];
    const int begin = starts[node], end = starts[node + 1];
    if (1LL * (end - begin) * (end - begin) <= 2048LL * z.n_edge) {
      int rank = 0;
      _Pragma("unroll 8") for (int k = begin; k < end; ++k) rank += unordered[k] < e;
      entries[begin + rank] = {senders[e], e};
    } else if (at == begin) {
      giant = node, starts_giant = true;
    }
  } else if (at < z.n_edge) {
    entries[at] = {0, 0};
  }
  if (!__syncthreads_or(starts_giant)) return;

  int next = starts[giant];
  for (int first = 0; first < z.n_edge; first += kThreads) {
    const int e = first + threadIdx.x;
    const bool found = e < z.n_edge && receivers[e] == giant && Present(z, senders[e], giant);
    int total;
    const int rank = SumBefore(found, total);
    if (found) entries[next + rank] = {senders[e], e};
    next += total;
  }
}
