// One instruction set's kernels. See dispatch.h.

#include "vectors.inc"

#include "products.inc"

#include "attention.inc"
#include "lstm.inc"
#include "propagation.inc"

constexpr Kernels kKernels = {Attend, AttendBackward, Propagate, EdgeProducts, Recur, RecurBackward};
