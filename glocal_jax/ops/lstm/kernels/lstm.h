// The LSTM kernels' arguments.
#pragma once

#include <cstdint>

namespace glocal {

constexpr int64_t kSavedPerUnit = 5;  // the four activated gates, and the cell before the step

// Both directions of a BiLSTM. Pairs hold the forward direction first.
struct Lstm {
  int64_t batch, time, hidden;
  const bool* real;         // [batch, time]; each run of true within a row is one sequence
  const float* kernels[2];  // [hidden, 4 * hidden]
  int64_t threads;          // how many tasks to make; the results do not depend on it
};

}  // namespace glocal
