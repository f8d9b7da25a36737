// A BiLSTM's recurrence and its gradient. Sequences are taken longest first, so those that are
// still running at a step are a prefix, and no arithmetic is spent on padding.

GLOCAL_INLINE F8 Sigmoid(F8 x) {
  const F8 small = Exp(x > 0 ? -x : x);
  return (x > 0 ? Splat(1) : small) / (1.0f + small);
}

GLOCAL_INLINE F8 Tanh(F8 x) {
  const F8 x2 = x * x;  // near 0 the series keeps the relative precision that the quotient loses
  const F8 series = x + x * x2 * (-1.0f / 3 + x2 * (2.0f / 15 - x2 * (17.0f / 315)));
  return x2 < 0.04f ? series : 2.0f * Sigmoid(x + x) - 1.0f;
}

// Up to 8 neighbouring units of a row.
struct Units {
  int64_t first, count;

  GLOCAL_INLINE F8 Read(const float* row) const {
    if (count == 8) return Load<F8>(row + first);
    float part[8] = {};
    GLOCAL_UNROLL for (int i = 0; i < 7; ++i) part[i] = i < count ? row[first + i] : 0;
    return Load<F8>(part);
  }
  GLOCAL_INLINE void Write(float* row, F8 v) const {
    if (count == 8) return Store(row + first, v);
    GLOCAL_UNROLL for (int i = 0; i < 7; ++i)
      if (i < count) row[first + i] = v[i];
  }
};

struct Sequence {
  int64_t start, length;  // `start` is an index into [batch, time]
};

std::vector<Sequence> LongestFirst(const Lstm& lstm) {
  std::vector<Sequence> sequences;
  for (int64_t token = 0; token < lstm.batch * lstm.time; ++token) {
    if (!lstm.real[token]) continue;
    if (token % lstm.time == 0 || !lstm.real[token - 1]) sequences.push_back({token, 0});
    ++sequences.back().length;
  }
  std::stable_sort(sequences.begin(), sequences.end(),
                   [](Sequence a, Sequence b) { return a.length > b.length; });
  return sequences;
}

// Where a token's hidden state is among all, and where its saved gates are.
int64_t StateAt(const Lstm& lstm, int direction, int64_t token) {
  return (2 * token + direction) * lstm.hidden;
}
int64_t SavedAt(const Lstm& lstm, int direction, int64_t token) {
  return StateAt(lstm, direction, token) * kSavedPerUnit;
}

// One task: one direction of some of the sequences.
struct Share {
  Share(const Lstm& lstm, int direction, std::vector<Sequence> sequences, const Panels& matrix)
      : direction(direction),
        sequences(std::move(sequences)),
        product(matrix, size()),
        cells(size() * lstm.hidden) {}

  int64_t size() const { return sequences.size(); }
  int64_t steps() const { return sequences[0].length; }
  int64_t running(int64_t step) const {
    int64_t count = 0;
    while (count < size() && sequences[count].length > step) ++count;
    return count;
  }
  // The index, in [batch, time], of what a sequence reads at a step.
  int64_t token(int64_t r, int64_t step) const {
    return sequences[r].start + (direction ? sequences[r].length - 1 - step : step);
  }

  const int direction;
  const std::vector<Sequence> sequences;
  Product product;
  std::vector<float> cells;  // or their gradients
};

// Calls clear(direction, token) for all padding, and run(share) for shares that cover both
// directions of all sequences.
template <typename Clear, typename Run>
void ForShares(const Lstm& lstm, bool transposed, const ParallelFor& parallel, Clear clear, Run run) {
  const int64_t h = lstm.hidden, depth = transposed ? 4 * h : h, width = transposed ? h : 4 * h;
  Panels matrices[2] = {{depth, width}, {depth, width}};
  parallel(2, [&](int64_t d) {
    matrices[d].Fill(lstm.kernels[d], transposed ? 1 : 4 * h, transposed ? 4 * h : 1);
    for (int64_t token = 0; token < lstm.batch * lstm.time; ++token)
      if (!lstm.real[token]) clear(d, token);
  });

  const std::vector<Sequence> all = LongestFirst(lstm);
  const int64_t count = all.size();
  // Few rows do not repay reading the matrix, and many leave the cache.
  const int64_t groups = std::max(Ceil(count, 96), std::min(Ceil(lstm.threads, 2), count / 12));
  std::vector<Share> shares;
  shares.reserve(2 * groups);
  for (int64_t group = 0; group < groups; ++group) {
    std::vector<Sequence> sequences;
    for (int64_t i = group; i < count; i += groups) sequences.push_back(all[i]);
    for (int d = 0; d < 2; ++d) shares.emplace_back(lstm, d, sequences, matrices[d]);
  }
  parallel(shares.size(), [&](int64_t i) { run(shares[i]); });
}

void Step(int64_t h, const float* input, const float* recurrent, float* cell, float* state,
          float* saved) {
  for (int64_t first = 0; first < h; first += 8) {
    const Units u{first, std::min<int64_t>(8, h - first)};
    const F8 i = Sigmoid(u.Read(input) + u.Read(recurrent));
    const F8 f = Sigmoid(u.Read(input + h) + u.Read(recurrent + h));
    const F8 g = Tanh(u.Read(input + 2 * h) + u.Read(recurrent + 2 * h));
    const F8 o = Sigmoid(u.Read(input + 3 * h) + u.Read(recurrent + 3 * h));
    const F8 before = u.Read(cell), after = f * before + i * g;
    u.Write(cell, after);
    u.Write(state, o * Tanh(after));
    if (!saved) continue;
    const F8 parts[kSavedPerUnit] = {i, f, g, o, before};
    GLOCAL_UNROLL for (int n = 0; n < kSavedPerUnit; ++n) u.Write(saved + n * h, parts[n]);
  }
}

void StepBackward(int64_t h, const float* saved, const float* d_state, const float* d_recurrent,
                  float* d_cell, float* d_gates) {
  for (int64_t first = 0; first < h; first += 8) {
    const Units u{first, std::min<int64_t>(8, h - first)};
    const F8 i = u.Read(saved), f = u.Read(saved + h), g = u.Read(saved + 2 * h);
    const F8 o = u.Read(saved + 3 * h), before = u.Read(saved + 4 * h);
    const F8 squashed = Tanh(f * before + i * g), d_h = u.Read(d_state) + u.Read(d_recurrent);
    const F8 d_c = u.Read(d_cell) + d_h * o * (1.0f - squashed * squashed);
    u.Write(d_gates, d_c * g * i * (1.0f - i));
    u.Write(d_gates + h, d_c * before * f * (1.0f - f));
    u.Write(d_gates + 2 * h, d_c * i * (1.0f - g * g));
    u.Write(d_gates + 3 * h, d_h * squashed * o * (1.0f - o));
    u.Write(d_cell, d_c * f);
  }
}

// `inputs` are [batch, time, 4 * hidden] and `states` [batch, time, 2 * hidden]. `saved` is
// [batch, time, 2, kSavedPerUnit * hidden], or null.
void Recur(const Lstm& lstm, const float* const inputs[2], float* states, float* saved,
           const ParallelFor& parallel) {
  const int64_t h = lstm.hidden;
  auto clear = [&](int direction, int64_t token) {
    std::fill_n(states + StateAt(lstm, direction, token), h, 0.0f);
    if (saved) std::fill_n(saved + SavedAt(lstm, direction, token), kSavedPerUnit * h, 0.0f);
  };
  ForShares(lstm, false, parallel, clear, [&](Share& s) {
    for (int64_t step = 0; step < s.steps(); ++step) {
      const int64_t running = s.running(step);
      if (step) s.product.Run(running);
      for (int64_t r = 0; r < running; ++r) {
        const int64_t token = s.token(r, step);
        float* state = states + StateAt(lstm, s.direction, token);
        if (!step) s.product.Clear(r);
        Step(h, inputs[s.direction] + token * 4 * h, s.product.result(r), s.cells.data() + r * h,
             state, saved ? saved + SavedAt(lstm, s.direction, token) : nullptr);
        s.product.SetRow(r, state);
      }
    }
  });
}

void RecurBackward(const Lstm& lstm, const float* saved, const float* d_states,
                   float* const d_inputs[2], const ParallelFor& parallel) {
  const int64_t h = lstm.hidden;
  auto clear = [&](int direction, int64_t token) {
    std::fill_n(d_inputs[direction] + token * 4 * h, 4 * h, 0.0f);
  };
  ForShares(lstm, true, parallel, clear, [&](Share& s) {
    for (int64_t step = s.steps() - 1; step >= 0; --step) {
      const int64_t running = s.running(step), later = s.running(step + 1);
      s.product.Run(later);
      for (int64_t r = 0; r < running; ++r) {
        const int64_t token = s.token(r, step);
        float* d_gates = d_inputs[s.direction] + token * 4 * h;
        if (r >= later) s.product.Clear(r);
        StepBackward(h, saved + SavedAt(lstm, s.direction, token),
                     d_states + StateAt(lstm, s.direction, token), s.product.result(r),
                     s.cells.data() + r * h, d_gates);
        s.product.SetRow(r, d_gates);
      }
    }
  });
}
