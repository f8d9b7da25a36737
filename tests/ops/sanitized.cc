// Runs every kernel on seeded random graphs and sequences, bad indices and lengths
// included, with buffers of exact size. Outputs start as NaN, so an element that a kernel fails to
// write is caught too.

#include <cmath>
#include <cstdio>
#include <memory>
#include <random>
#include <thread>

#include "backends/native/kernels/dispatch.h"

// The LSTM in AVX-512's tiles, in code that any processor runs.
namespace glocal::sixteen {
constexpr int kLanes = 16;
#include "backends/native/kernels/vectors.inc"

#include "backends/native/kernels/products.inc"

#include "lstm/kernels/lstm.inc"
}  // namespace glocal::sixteen

using namespace glocal;
using Floats = std::vector<float>;

std::mt19937 generator(0);
int64_t Below(int64_t n) { return generator() % n; }

Floats Input(int64_t n) {
  Floats x(n);
  for (float& value : x) value = Below(2000) / 1000.0f - 1;
  return x;
}

Floats Output(int64_t n) { return Floats(n, NAN); }
float* OrNull(Floats& x) { return x.empty() ? nullptr : x.data(); }

bool AllWritten(std::initializer_list<const Floats*> results) {
  for (const Floats* result : results)
    for (float x : *result)
      if (std::isnan(x)) return false;
  return true;
}

const ParallelFor parallel = [](int64_t count, const std::function<void(int64_t)>& task) {
  std::thread other([&] { for (int64_t i = 1; i < count; i += 2) task(i); });
  for (int64_t i = 0; i < count; i += 2) task(i);
  other.join();
};

std::vector<int32_t> RandomEnds(int64_t n_edge, int64_t n_node) {
  const int32_t bad[] = {-1, static_cast<int32_t>(n_node), INT32_MAX, INT32_MIN};
  std::vector<int32_t> ends(n_edge);
  for (int32_t& end : ends) end = !Below(10) ? bad[Below(4)] : Below(3) ? Below(n_node) : 0;
  return ends;
}

// The arrays of a grouping.
struct Grouped {
  explicit Grouped(const Edges& edges)
      : starts(edges.n_receiver + 1), entries(edges.n_message() + Grouping::kSpare) {
    Group(edges, starts.data(), entries.data());
    if (!IsInRange(edges, view())) std::abort();
  }
  Grouping view() const { return {starts.data(), entries.data()}; }

  std::vector<int32_t> starts;
  std::vector<Neighbour> entries;
};

bool RunCollect(const Kernels& kernels, Graph graph) {
  graph.heads = 1;
  const int64_t received = graph.edges.n_receiver * graph.width;
  const auto reduction = static_cast<Reduction>(Below(3));
  Floats rows = Input(graph.edges.n_edge * graph.width), out = Output(received);
  Floats ties = Output(reduction == kMax ? Below(2) * received : 0);
  std::vector<int32_t> degrees(graph.edges.n_receiver);
  kernels.collect(graph, reduction, 3, rows.data(), out.data(), degrees.data(), OrNull(ties), parallel);
  return AllWritten({&out, &ties});
}

bool RunReluSum(const Kernels& kernels, Graph graph) {
  graph.heads = 1;
  const Edges& edges = graph.edges;
  const int64_t received = edges.n_receiver * graph.width, per_edge = edges.n_edge * graph.width;
  Floats at_sender = Input(edges.n_sender * graph.width), d_out = Input(received);
  Floats at_receiver = Input(Below(2) * received), at_edge = Input(Below(2) * per_edge);
  Floats out = Output(received), d_senders = Output(at_sender.size());
  Floats d_receivers = Output(received), d_edges = Output(per_edge);
  std::vector<uint8_t> mask(edges.n_edge * ReluMaskBytes(graph.width));

  const ReluSum p{graph, at_sender.data(), OrNull(at_receiver), OrNull(at_edge)};
  kernels.relu_sum(p, out.data(), mask.data(), parallel);
  kernels.relu_nodes_gradient(graph, true, mask.data(), d_out.data(), d_senders.data(), parallel);
  kernels.relu_nodes_gradient(graph, false, mask.data(), d_out.data(), d_receivers.data(), parallel);
  kernels.relu_edges_gradient(graph, mask.data(), d_out.data(), d_edges.data(), parallel);
  return AllWritten({&out, &d_senders, &d_receivers, &d_edges});
}

bool RunAggregation(const Kernels& kernels, const Graph& graph) {
  const Edges& edges = graph.edges;
  const int64_t sent = edges.n_sender * graph.row(), received = edges.n_receiver * graph.row();
  const bool weighted = graph.heads > 1 || Below(2);
  Floats values = Input(sent), shares = Input(received);
  Floats weights = Input(weighted * edges.n_edge * graph.heads), d_weights = Output(weights.size());
  Floats sums = Output(received), largest = Output(received), ties = Output(Below(2) * received);
  Floats d_values = Output(sent), dots = Output(edges.n_edge * graph.heads);

  const Weighted w{graph, values.data(), OrNull(weights)};
  kernels.weighted_sum(w, Below(2), sums.data(), parallel);
  kernels.weighted_max(w, largest.data(), OrNull(ties), parallel);
  kernels.max_values_gradient(w, largest.data(), shares.data(), d_values.data(), parallel);
  if (w.weights)
    kernels.max_weights_gradient(w, largest.data(), shares.data(), d_weights.data(), parallel);
  kernels.edge_dot(graph, values.data(), shares.data(), dots.data(), parallel);
  return AllWritten({&sums, &largest, &ties, &d_values, &d_weights, &dots});
}

bool RunAttention(const Kernels& kernels, const Graph& graph) {
  const int64_t n_sender = graph.edges.n_sender, n_receiver = graph.edges.n_receiver;
  const int64_t heads = graph.heads, row = graph.row(), per_message = graph.edges.n_message() * heads;
  const bool node_terms = Below(3), vectors = node_terms && n_sender == n_receiver && Below(4);
  const bool node_logits = node_terms && !vectors;
  const uint32_t seed[] = {1, 2};
  Floats values = Input(n_sender * row), d_out = Input(n_receiver * row);
  Floats sender = Input(vectors * row), receiver = Input(vectors * row);
  Floats sender_logits = Input(node_logits * n_sender * heads);
  Floats receiver_logits = Input(node_logits * n_receiver * heads);
  Floats edge_logits = Input(Below(2) * per_message), beta = Input(Below(2) * n_sender);
  for (float& logit : edge_logits)
    if (!Below(20)) logit = -INFINITY;
  const Attention a{graph, values.data(), OrNull(sender), OrNull(receiver), OrNull(sender_logits),
                    OrNull(receiver_logits), OrNull(edge_logits), OrNull(beta), seed, 0.2f,
                    Below(2) * 0.5f};

  Floats out = Output(d_out.size()), saved = Output(n_receiver * kSavedCount * RoundUp(heads));
  Floats computed_logits = Output(vectors * n_sender * heads);
  kernels.attend(a, {out.data(), saved.data(), OrNull(computed_logits)}, parallel);

  Floats d_values = Output(Below(4) ? values.size() : 0), d_beta = Output(Below(2) * beta.size());
  Floats d_sender = Output(sender.size()), d_receiver = Output(receiver.size());
  Floats d_sender_logits = Output(node_terms * n_sender * heads);
  Floats d_receiver_logits = Output(node_terms * n_receiver * heads);
  Floats d_edge_logits = Output(per_message), out_dots = Output(n_receiver * heads);
  const AttentionGradients d{OrNull(d_values), OrNull(d_sender), OrNull(d_receiver),
                             OrNull(d_sender_logits), OrNull(d_receiver_logits),
                             OrNull(d_edge_logits), OrNull(d_beta), out_dots.data()};
  kernels.attend_backward(a, out.data(), saved.data(), OrNull(computed_logits), d_out.data(), d,
                          parallel);
  return AllWritten({&out, &saved, &computed_logits, &d_values, &d_sender, &d_receiver, &d_beta,
                     &d_sender_logits, &d_receiver_logits}) &&
         (!a.edge_logits || AllWritten({&d_edge_logits}));
}

bool RunGatv2(const Kernels& kernels, const Graph& graph) {
  const Gatv2 p{graph, Below(4), 0.2f};
  const int64_t row = p.row(), n_message = p.edges.n_message();
  Floats at_sender = Input(p.edges.n_sender * row), at_receiver = Input(p.edges.n_receiver * row);
  Floats attention = Input(row), features = Input(n_message * p.features);
  Floats kernel = Input(p.features * row), d_logits = Input(n_message * p.heads);
  Floats logits = Output(d_logits.size()), sums = Output(at_receiver.size());
  Floats d_kernel = Output(kernel.size()), d_features = Output(features.size());
  std::vector<uint8_t> mask(n_message * p.mask_bytes());

  kernels.gatv2_logits(p, at_sender.data(), at_receiver.data(), attention.data(), features.data(),
                       kernel.data(), logits.data(), mask.data(), parallel);
  kernels.masked_sums(p, mask.data(), d_logits.data(), sums.data(), parallel);
  kernels.masked_features(p, mask.data(), d_logits.data(), features.data(), d_kernel.data(),
                          parallel);
  kernels.masked_products(p, mask.data(), d_logits.data(), kernel.data(), d_features.data(),
                          parallel);
  return AllWritten({&logits, &sums, &d_kernel, &d_features});
}

int main() {
  int graphs = 0;
  for (; graphs < 300; ++graphs) {
    const int64_t n_sender = 1 + Below(graphs % 10 ? 40 : 400);
    const int64_t n_receiver = Below(2) ? n_sender : 1 + Below(graphs % 11 ? 40 : 400);
    const int64_t n_edge = Below(4) ? Below(graphs % 13 ? 600 : 6000) : 0;
    const auto senders = RandomEnds(n_edge, n_sender), receivers = RandomEnds(n_edge, n_receiver);
    Edges edges{senders.data(), receivers.data(), n_edge, n_sender, n_receiver, false};
    const int set = graphs % 3;

    const int64_t width = Below(4) ? 1 + Below(Below(2) ? 20 : 300) : 16;
    const Grouped in(edges), out(edges.Reversed());
    const Graph any{edges, Below(2) ? 1 : 1 + Below(17), width, in.view(), out.view()};
    edges.self_loops = Below(2);
    const Grouped looped_in(edges), looped_out(edges.Reversed());
    const Graph whole{edges, 1 + Below(17), kGroup * (1 + Below(graphs % 7 ? 4 : 18)),
                      looped_in.view(), looped_out.view()};
    const Kernels &any_width = ChooseForAnyWidth(set, any.width), &groups = Choose(set, whole.width);
    if (!RunAggregation(any_width, any) || !RunCollect(any_width, any) ||
        !RunReluSum(any_width, any) ||
        !RunAttention(groups, whole) || !RunGatv2(groups, whole))
      return std::fprintf(stderr, "NaN in graph %d\n", graphs), 1;
  }

  int lstms = 0;
  for (; lstms < 60; ++lstms) {
    const bool wide = lstms % 20 == 0;  // more units than one part of a row holds
    const int64_t batch = wide ? 13 : Below(120), time = wide ? 3 : Below(5);
    const int64_t hidden = wide ? 305 : 1 + Below(20), size = batch * time * hidden;
    const auto real = std::make_unique<bool[]>(batch * time);
    for (int64_t token = 0; token < batch * time; ++token) real[token] = Below(4);
    Floats forward = Input(4 * hidden * hidden), backward = Input(4 * hidden * hidden),
           first = Input(4 * size), second = Input(4 * size), d_states = Input(2 * size);
    Floats states = Output(2 * size), saved = Output(2 * kSavedPerUnit * size),
           d_first = Output(4 * size), d_second = Output(4 * size);

    const Lstm lstm{batch, time, hidden, real.get(), {forward.data(), backward.data()}, Below(9)};
    const float* inputs[2] = {first.data(), second.data()};
    float* d_inputs[2] = {d_first.data(), d_second.data()};
    const Kernels& kernels = Choose(lstms % 3);
    kernels.recur(lstm, inputs, states.data(), saved.data(), parallel);
    kernels.recur_backward(lstm, saved.data(), d_states.data(), d_inputs, parallel);
    if (!AllWritten({&states, &saved, &d_first, &d_second}))
      return std::fprintf(stderr, "NaN in LSTM %d\n", lstms), 1;

    Floats other_states = Output(2 * size), other_first = Output(4 * size);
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
