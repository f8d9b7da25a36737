// Compiles the kernels once for each instruction set, and picks among them at run time.
#pragma once

#include <cstring>
#include <limits>
#include <numeric>
#include <type_traits>

#include "graph.h"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace glocal {

namespace portable {
constexpr int kLanes = 8;
#define GLOCAL_X86_BITS 0  // of the vectors whose own instructions may be used
#include "kernels.inc"
#undef GLOCAL_X86_BITS
}  // namespace portable

#if defined(__x86_64__)
#define GLOCAL_PRAGMA(text) _Pragma(#text)
#if defined(__clang__)
#define GLOCAL_TARGET(isa) \
  GLOCAL_PRAGMA(clang attribute push(__attribute__((target(isa))), apply_to = function))
#define GLOCAL_END_TARGET GLOCAL_PRAGMA(clang attribute pop)
#else
#define GLOCAL_TARGET(isa) GLOCAL_PRAGMA(GCC push_options) GLOCAL_PRAGMA(GCC target(isa))
#define GLOCAL_END_TARGET GLOCAL_PRAGMA(GCC pop_options)
#endif

GLOCAL_TARGET("avx2,fma")
namespace avx2 {
constexpr int kLanes = 8;
#define GLOCAL_X86_BITS 256
#include "kernels.inc"
#undef GLOCAL_X86_BITS
}  // namespace avx2
GLOCAL_END_TARGET

GLOCAL_TARGET("avx2,fma,avx512f,avx512vl,avx512dq")
namespace avx512 {
constexpr int kLanes = 16;
#define GLOCAL_X86_BITS 512
#include "kernels.inc"
#undef GLOCAL_X86_BITS
}  // namespace avx512
GLOCAL_END_TARGET
#endif

enum InstructionSet { kPortable, kAvx2, kAvx512 };

inline InstructionSet BestInstructionSet() {
#if defined(__x86_64__)
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return kPortable;
  return __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq") ? kAvx512 : kAvx2;
#else
  return kPortable;
#endif
}

// The best kernels, up to `limit`, that this processor can run on rows of `width` floats.
inline const Kernels& Choose(int limit, int64_t width = 0) {
#if defined(__x86_64__)
  const int set = std::min<int>(limit, BestInstructionSet());
  if (set >= kAvx512 && width % avx512::kLanes == 0) return avx512::kKernels;
  if (set >= kAvx2) return avx2::kKernels;
#endif
  return portable::kKernels;
}

// The same for kernels that take any width, and need only that a head fills one vector.
inline const Kernels& ChooseForAnyWidth(int limit, int64_t width) {
  return Choose(width < 16 ? std::min<int>(limit, kAvx2) : limit);
}

}  // namespace glocal
