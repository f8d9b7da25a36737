// One instruction set's kernels. See dispatch.h.

#include "vectors.inc"

#include "attention.inc"
#include "propagation.inc"

constexpr Kernels kKernels = {Attend, AttendBackward, Propagate, EdgeProducts};
