// What the CUDA sources need in order to compile with g++. driver.cc runs them.
#pragma once

#define __device__
#define __global__
#define __forceinline__ inline
#define __launch_bounds__(threads, blocks)
#define __shared__ static

struct alignas(16) float4 { float x, y, z, w; };
struct alignas(8) int2 { int x, y; };
struct alignas(8) uint2 { unsigned x, y; };

struct Place { uint2 thread, block, grid; };

// `line` tells apart the places in the source at which threads meet.
extern "C" Place Here();
extern "C" unsigned FromLane(unsigned value, int lane, int line);
extern "C" int BlockBarrier(int vote, int line);

#define threadIdx Here().thread
#define blockIdx Here().block
#define gridDim Here().grid

template <typename To, typename From>
To Bits(From from) {
  To to;
  __builtin_memcpy(&to, &from, sizeof to);
  return to;
}

template <typename T>
T Shuffle(unsigned mask, T value, int lane, int line) {
  if (mask != 0xffffffffu) __builtin_trap();
  return Bits<T>(FromLane(Bits<unsigned>(value), lane < 0 ? threadIdx.x % 32 : lane, line));
}

#define __shfl_xor_sync(mask, value, by) Shuffle(mask, value, threadIdx.x % 32 ^ by, __LINE__)
#define __shfl_up_sync(mask, value, by) Shuffle(mask, value, int(threadIdx.x % 32) - by, __LINE__)
#define __syncthreads() BlockBarrier(0, __LINE__)
#define __syncthreads_or(vote) BlockBarrier(vote, __LINE__)
#define __uint_as_float Bits<float>
#define __float_as_uint Bits<unsigned>
#define __fmul_rn(a, b) ((a) * (b))
#define __expf __builtin_expf
#define fmaf __builtin_fmaf
#define fmaxf __builtin_fmaxf
#define atomicAdd(to, x) __atomic_fetch_add(to, x, __ATOMIC_RELAXED)

inline int min(int a, int b) { return a < b ? a : b; }
inline int max(int a, int b) { return a > b ? a : b; }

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
