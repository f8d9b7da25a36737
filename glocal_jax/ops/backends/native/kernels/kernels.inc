// One instruction set's kernels. See dispatch.h. Each group of files uses those above it.

#include "vectors.inc"

#include "masks.inc"
#include "products.inc"
#include "tiles.inc"

#include "sums.inc"

#include "aggregation.inc"
#include "attention.inc"
#include "collect.inc"
#include "edge_dot.inc"
#include "gatv2.inc"
#include "../../../lstm/kernels/lstm.inc"

#include "relu_sum.inc"

// In the order of `Kernels`.
constexpr Kernels kKernels = {
    WeightedSum, WeightedMax, MaxValuesGradient, MaxWeightsGradient, EdgeDot,
    Collect, SumRelus, ReluNodesGradient, ReluEdgesGradient,
    Attend, AttendBackward,
    Gatv2Logits, MaskedSums, MaskedFeatures, MaskedProducts,
    Recur, RecurBackward};
