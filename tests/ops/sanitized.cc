// Runs every kernel on seeded random graphs and sequences, bad indices and lengths
// included, with buffers of exact size. Outputs start as NaN, so an element that a kernel fails to
// write is caught too.

#include <cmath>
#include <cstdio>
#include <random>
#include <thread>

#include "dispatch.h"

// The LSTM in AVX-512's tiles, in code that any processor runs.
namespace glocal::sixteen {
constexpr int kLanes = 16;
#include "vectors.inc"

#include "products.inc"

#include "lstm.inc"
}  // namespace glocal::sixteen

using namespace glocal;
using Floats = std::vector<float>;

int main() {
  std::mt19937 random(0);
  auto below = [&](int64_t n) { return static_cast<int64_t>(random() % n); };
  auto input = [&](int64_t n) {
    Floats x(n);
    for (float& value : x) value = below(2000) / 1000.0f - 1;
    return x;
  };
  auto output = [](int64_t n) { return Floats(n, NAN); };
  const ParallelFor parallel = [](int64_t count, const std::function<void(int64_t)>& task) {
    std::thread other([&] { for (int64_t i = 1; i < count; i += 2) task(i); });
    for (int64_t i = 0; i < count; i += 2) task(i);
    other.join();
  };

  int graphs = 0;
  for (; graphs < 300; ++graphs) {
    const int64_t n = graphs % 10 ? below(40) : below(400), n_edge = below(4) ? below(600) : 0;
    const int64_t heads = 1 + below(17), width = kGroup * (1 + below(graphs % 7 ? 4 : 18));
    const int64_t row = heads * width, padded = RoundUp(heads);
    const int32_t bad[] = {-1, static_cast<int32_t>(n), INT32_MAX, INT32_MIN};
    std::vector<int32_t> senders(n_edge), receivers(n_edge);
    for (auto* ends : {&senders, &receivers})
      for (int32_t& end : *ends) end = !n || !below(10) ? bad[below(4)] : below(3) ? below(n) : 0;

    const Edges edges{senders.data(), receivers.data(), n_edge, n, below(2) == 0};
    const Kernels& kernels = Choose(graphs % 3, width);
    Floats values = input(n * row), d_out = input(n * row), sender = input(row),
           receiver = input(row), beta = input(n), weights = input(n_edge),
           terms = input(edges.slots() * heads);
    Floats out = output(n * row), saved = output(n * kSavedCount * padded),
           d_values = output(n * row), d_sender = output(row), d_receiver = output(row),
           d_beta = output(n), node_scratch = output(n * portable::kScratchCount * padded),
           d_terms = output(edges.slots() * heads), sums = output(n * row), products = output(n_edge);

    const Attention a{edges, heads, width, values.data(), sender.data(), receiver.data(),
                      beta.data(), below(2) ? terms.data() : nullptr, 0.2f, below(2) * 0.5f, {1, 2}};
    kernels.attend(a, out.data(), saved.data(), parallel);
    kernels.attend_backward(a, out.data(), saved.data(), d_out.data(),
                            {d_values.data(), d_sender.data(), d_receiver.data(), d_beta.data(),
                             d_terms.data(), node_scratch.data()},
                            parallel);
    kernels.propagate({edges, row, values.data(), weights.data()}, sums.data(), parallel);
    kernels.edge_products(edges, row, values.data(), d_out.data(), products.data(), parallel);

    const Pairs p{edges, heads, width, below(4), 0.2f};
    Floats features = input(edges.slots() * p.features), kernel = input(p.features * row);
    Floats logits = output(terms.size()), gated = output(n * row), d_kernel = output(kernel.size()),
           d_features = output(features.size());
    std::vector<uint32_t> gates(edges.slots() * p.gate_words());
    kernels.pair_logits(p, values.data(), d_out.data(), sender.data(), features.data(),
                        kernel.data(), logits.data(), gates.data(), parallel);
    kernels.gated_sums(p, gates.data(), terms.data(), nullptr, gated.data(), parallel);
    kernels.gated_features(p, gates.data(), terms.data(), features.data(), d_kernel.data(), parallel);
    kernels.gated_products(p, gates.data(), terms.data(), kernel.data(), d_features.data(), parallel);
    for (auto* result : {&out, &saved, &d_values, &d_sender, &d_receiver, &d_beta, &sums, &products,
                         &logits, &gated, &d_kernel, &d_features})
      for (float x : *result)
        if (std::isnan(x)) return std::fprintf(stderr, "NaN in graph %d\n", graphs), 1;
  }

  int lstms = 0;
  for (; lstms < 60; ++lstms) {
    const bool wide = lstms % 20 == 0;  // more units than one part of a row holds
    const int64_t batch = wide ? 13 : below(120), time = wide ? 3 : below(5);
    const int64_t hidden = wide ? 305 : 1 + below(20), size = batch * time * hidden;
    std::vector<int32_t> lengths(batch);
    for (int32_t& length : lengths) length = below(9) ? below(time + 3) - 1 : INT32_MAX;
    Floats forward = input(4 * hidden * hidden), backward = input(4 * hidden * hidden),
           first = input(4 * size), second = input(4 * size), d_states = input(2 * size);
    Floats states = output(2 * size), saved = output(2 * kSavedPerUnit * size),
           d_first = output(4 * size), d_second = output(4 * size);

    const Lstm lstm{batch, time, hidden, lengths.data(), {forward.data(), backward.data()}, below(9)};
    const float* inputs[2] = {first.data(), second.data()};
    float* d_inputs[2] = {d_first.data(), d_second.data()};
    const Kernels& kernels = Choose(lstms % 3);
    kernels.recur(lstm, inputs, states.data(), saved.data(), parallel);
    kernels.recur_backward(lstm, saved.data(), d_states.data(), d_inputs, parallel);
    for (auto* result : {&states, &saved, &d_first, &d_second})
      for (float x : *result)
        if (std::isnan(x)) return std::fprintf(stderr, "NaN in LSTM %d\n", lstms), 1;

    Floats other_states = output(2 * size), other_first = output(4 * size);
    d_inputs[0] = other_first.data();
    sixteen::Recur(lstm, inputs, other_states.data(), nullptr, parallel);
    sixteen::RecurBackward(lstm, saved.data(), d_states.data(), d_inputs, parallel);
    for (auto [a, b] : {std::pair{&states, &other_states}, std::pair{&d_first, &other_first}})
      for (size_t i = 0; i < a->size(); ++i)
        if (!(std::abs((*a)[i] - (*b)[i]) < 1e-2))
          return std::fprintf(stderr, "wider tiles differ in LSTM %d\n", lstms), 1;
  }
  std::printf("%d graphs, %d LSTMs\n", graphs, lstms);
}
