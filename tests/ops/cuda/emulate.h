// What the CUDA sources need in order to compile with g++. driver.cc runs them.
#pragma once

#define __device__
#define __global__
#define __forceinline__ inline
#define __launch_bounds__(threads, blocks)
#define __shared__ static
#define asm(...)

struct alignas(16) float4 { float x, y, z, w; };
struct alignas(8) int2 { int x, y; };
struct alignas(8) uint2 { unsigned x, y; };
struct uint3 { unsigned x, y, z; };

extern "C" {
extern uint3 threadIdx, blockIdx, gridDim;
extern const int* emulated_settings;  // those of the running kernel that are no constants here

// `line` tells apart the places in the source at which threads meet.
const unsigned* FromAllLanes(unsigned value, int line);
void WarpBarrier(int line);
void BlockBarrier(int line);
void Fence();
void CountRound();
}

template <typename To, typename From>
To Bits(From from) {
  To to;
  __builtin_memcpy(&to, &from, sizeof to);
  return to;
}

// The lanes' values pass through the driver's own memory, which no sanitizer should watch.
#define UNWATCHED __attribute__((no_sanitize("thread")))

template <typename T>
UNWATCHED T Shuffle(unsigned mask, T value, int lane, int line) {
  if (mask != 0xffffffffu || lane > 31) __builtin_trap();
  return Bits<T>(FromAllLanes(Bits<unsigned>(value), line)[lane < 0 ? threadIdx.x % 32 : lane]);
}

UNWATCHED inline unsigned Ballot(unsigned mask, bool vote, int line) {
  if (mask != 0xffffffffu) __builtin_trap();
  const unsigned* votes = FromAllLanes(vote, line);
  unsigned bits = 0;
  for (int lane = 0; lane < 32; ++lane) bits |= votes[lane] << lane;
  return bits;
}

#define __shfl_sync(mask, value, lane, width) \
  Shuffle(mask, value, (threadIdx.x % 32 & -(width)) + ((lane) & ((width) - 1)), __LINE__)
#define __shfl_xor_sync(mask, value, by) Shuffle(mask, value, threadIdx.x % 32 ^ by, __LINE__)
#define __shfl_up_sync(mask, value, by) Shuffle(mask, value, int(threadIdx.x % 32) - by, __LINE__)
#define __ballot_sync(mask, vote) Ballot(mask, vote, __LINE__)
#define __any_sync(mask, vote) (Ballot(mask, vote, __LINE__) != 0)
#define __syncwarp() WarpBarrier(__LINE__)
#define __syncthreads() BlockBarrier(__LINE__)
#define __threadfence Fence
#define __ldg(from) (*(from))
#define __ldcg(from) (*(from))
#define __popc __builtin_popcount
#define __uint_as_float Bits<float>
#define __float_as_uint Bits<unsigned>
#define __fmul_rn(a, b) ((a) * (b))
#define __expf __builtin_expf
#define fmaf __builtin_fmaf
#define fmaxf __builtin_fmaxf
#define atomicAdd(to, x) __atomic_fetch_add(to, x, __ATOMIC_RELAXED)
#define COUNT_ROUND CountRound

template <typename T>
T min(T a, T b) { return a < b ? a : b; }
template <typename T>
T max(T a, T b) { return a > b ? a : b; }

// Calls a kernel with parameters as cuLaunchKernel takes them.
template <int... I>
struct Indices {};
template <typename... P, int... I>
void Call(void (*kernel)(P...), void** parameters, Indices<I...>) {
  kernel(*static_cast<P*>(parameters[I])...);
}
template <typename... P>
void Call(void (*kernel)(P...), void** parameters) {
  Call(kernel, parameters, Indices<__integer_pack(int(sizeof...(P)))...>());
}
