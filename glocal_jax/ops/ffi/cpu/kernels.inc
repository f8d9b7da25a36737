// One instruction set's kernels. See dispatch.h.

#include "vectors.inc"

#include "products.inc"
#include "sums.inc"

#include "attention.inc"
#include "lstm.inc"
#include "gatv2.inc"
#include "aggregation.inc"

constexpr Kernels kKernels = {Attend,    AttendBackward, Propagate,     EdgeProducts, PairLogits,
                              GatedSums, GatedFeatures,  GatedProducts, Recur,        RecurBackward};
