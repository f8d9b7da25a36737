// The graph kernels as XLA FFI handlers.
#pragma once

#include "handlers.h"

namespace glocal {
namespace {

template <typename F>
ffi::Error Checked(const Edges& edges, int64_t width, Sizes sizes, F run) {
  return Checked(width % kGroup == 0 && edges.n_node < INT32_MAX && edges.n_edge < INT32_MAX, sizes,
                 run);
}

Edges MakeEdges(const Indices& senders, const Indices& receivers, int64_t n_node, bool skip_loops) {
  const int64_t n_edge = std::min(senders.element_count(), receivers.element_count());
  return {senders.typed_data(), receivers.typed_data(), n_edge, n_node, skip_loops};
}

// Checks the operands that both attention passes take, then calls run(attention).
template <typename F>
ffi::Error WithAttention(Rows2 values, Rows2 sender_attention, Floats receiver_attention,
                         Floats beta, Floats terms, Indices senders, Indices receivers, Seed seed,
                         bool self_loops, float slope, float rate, F run) {
  const int64_t shape[] = {values.dimensions()[0], sender_attention.dimensions()[0],
                           sender_attention.dimensions()[1]};
  const Edges edges = MakeEdges(senders, receivers, shape[0], self_loops);
  const bool has_terms = terms.element_count() > 0;
  Attention a;
  const ffi::Error error = Checked(
      edges, shape[2],
      {{values.element_count(), shape[0] * shape[1] * shape[2]},
       {receiver_attention.element_count(), shape[1] * shape[2]},
       {beta.element_count(), shape[0]},
       {terms.element_count(), has_terms * edges.slots() * shape[1]},
       {seed.element_count(), 2}},
      [&] {
        a = {edges, shape[1], shape[2], values.typed_data(), sender_attention.typed_data(),
             receiver_attention.typed_data(), beta.typed_data(),
             has_terms ? terms.typed_data() : nullptr, slope, rate,
             {seed.typed_data()[0], seed.typed_data()[1]}};
      });
  return error.failure() ? error : run(a, shape[0] * shape[1] * shape[2], RoundUp(shape[1]));
}

ffi::Error Attend(ffi::ThreadPool pool, int32_t instruction_set, Rows2 values,
                  Rows2 sender_attention, Floats receiver_attention, Floats beta, Floats terms,
                  Indices senders, Indices receivers, Seed seed, bool self_loops, float slope,
                  float rate, Out out, Out saved) {
  return WithAttention(
      values, sender_attention, receiver_attention, beta, terms, senders, receivers, seed,
      self_loops, slope, rate, [&](const Attention& a, int64_t size, int64_t padded) {
        return Checked(a.edges, a.width,
                       {{out->element_count(), size},
                        {saved->element_count(), a.edges.n_node * kSavedCount * padded}},
                       [&] {
                         Choose(instruction_set, a.width)
                             .attend(a, out->typed_data(), saved->typed_data(), OnPool(pool));
                       });
      });
}

ffi::Error AttendBackward(ffi::ThreadPool pool, int32_t instruction_set, Rows2 values,
                          Rows2 sender_attention, Floats receiver_attention, Floats beta,
                          Floats terms, Indices senders, Indices receivers, Seed seed,
                          bool self_loops, float slope, float rate, Floats out, Floats saved,
                          Floats d_out, Out d_values, Out d_sender, Out d_receiver, Out d_beta,
                          Out d_terms, Out node_scratch) {
  return WithAttention(
      values, sender_attention, receiver_attention, beta, terms, senders, receivers, seed,
      self_loops, slope, rate, [&](const Attention& a, int64_t size, int64_t padded) {
        const int64_t n_node = a.edges.n_node;
        return Checked(
            a.edges, a.width,
            {{out.element_count(), size},
             {saved.element_count(), n_node * kSavedCount * padded},
             {d_out.element_count(), size},
             {d_values->element_count(), size},
             {d_sender->element_count(), a.heads * a.width},
             {d_receiver->element_count(), a.heads * a.width},
             {d_beta->element_count(), n_node},
             {node_scratch->element_count(), n_node * portable::kScratchCount * padded},
             {d_terms->element_count(), a.edges.slots() * a.heads}},
            [&] {
              Choose(instruction_set, a.width)
                  .attend_backward(a, out.typed_data(), saved.typed_data(), d_out.typed_data(),
                                   {d_values->typed_data(), d_sender->typed_data(),
                                    d_receiver->typed_data(), d_beta->typed_data(),
                                    d_terms->typed_data(), node_scratch->typed_data()},
                                   OnPool(pool));
            });
      });
}

ffi::Error Propagate(ffi::ThreadPool pool, int32_t instruction_set, Rows2 values, Floats weights,
                     Indices senders, Indices receivers, bool skip_loops, Out out) {
  const int64_t n_node = values.dimensions()[0], width = values.dimensions()[1];
  const Edges edges = MakeEdges(senders, receivers, n_node, skip_loops);
  return Checked(edges, width,
                 {{weights.element_count(), edges.n_edge}, {out->element_count(), n_node * width}},
                 [&] {
                   Choose(instruction_set, width)
                       .propagate({edges, width, values.typed_data(), weights.typed_data()},
                                  out->typed_data(), OnPool(pool));
                 });
}

ffi::Error EdgeProducts(ffi::ThreadPool pool, int32_t instruction_set, Rows2 at_sender,
                        Floats at_receiver, Indices senders, Indices receivers, bool skip_loops,
                        Out out) {
  const int64_t n_node = at_sender.dimensions()[0], width = at_sender.dimensions()[1];
  const Edges edges = MakeEdges(senders, receivers, n_node, skip_loops);
  return Checked(
      edges, width,
      {{at_receiver.element_count(), n_node * width}, {out->element_count(), edges.n_edge}}, [&] {
        Choose(instruction_set, width)
            .edge_products(edges, width, at_sender.typed_data(), at_receiver.typed_data(),
                           out->typed_data(), OnPool(pool));
      });
}

// `shape` is the number of nodes, the heads, their width and the edges' features.
template <typename F>
ffi::Error WithPairs(ffi::Span<const int64_t> shape, Indices senders, Indices receivers,
                     bool self_loops, float slope, F run) {
  if (shape.size() != 4) return Checked(false, {}, [] {});
  return run(Pairs{MakeEdges(senders, receivers, shape[0], self_loops), shape[1], shape[2], shape[3],
                   slope});
}

ffi::Error PairLogits(ffi::ThreadPool pool, int32_t instruction_set, ffi::Span<const int64_t> shape,
                      bool self_loops, float slope, Indices senders, Indices receivers,
                      Floats at_sender, Floats at_receiver, Floats attention, Floats features,
                      Floats kernel, Out logits, ffi::Result<Gates> gates) {
  return WithPairs(shape, senders, receivers, self_loops, slope, [&](const Pairs& p) {
    const int64_t slots = p.edges.slots();
    return Checked(p.edges, p.width,
                   {{at_sender.element_count(), p.edges.n_node * p.row()},
                    {at_receiver.element_count(), p.edges.n_node * p.row()},
                    {attention.element_count(), p.row()},
                    {features.element_count(), slots * p.features},
                    {kernel.element_count(), p.features * p.row()},
                    {logits->element_count(), slots * p.heads},
                    {gates->element_count(), slots * p.gate_words()}},
                   [&] {
                     Choose(instruction_set, p.row())
                         .pair_logits(p, at_sender.typed_data(), at_receiver.typed_data(),
                                      attention.typed_data(), features.typed_data(),
                                      kernel.typed_data(), logits->typed_data(),
                                      gates->typed_data(), OnPool(pool));
                   });
  });
}

template <Kernels::Gated Kernels::*kKernel>
ffi::Error Gated(ffi::ThreadPool pool, int32_t instruction_set, ffi::Span<const int64_t> shape,
                 bool self_loops, float slope, Indices senders, Indices receivers, Gates gates,
                 Floats d_logits, Floats operand, Out out) {
  return WithPairs(shape, senders, receivers, self_loops, slope, [&](const Pairs& p) {
    const int64_t slots = p.edges.slots();
    int64_t given = slots * p.features, made = p.features * p.row();
    if (kKernel == &Kernels::gated_products) std::swap(given, made);
    if (kKernel == &Kernels::gated_sums) given = 0, made = p.edges.n_node * p.row();
    return Checked(p.edges, p.width,
                   {{gates.element_count(), slots * p.gate_words()},
                    {d_logits.element_count(), slots * p.heads},
                    {operand.element_count(), given},
                    {out->element_count(), made}},
                   [&] {
                     (Choose(instruction_set, p.row()).*kKernel)(
                         p, gates.typed_data(), d_logits.typed_data(), operand.typed_data(),
                         out->typed_data(), OnPool(pool));
                   });
  });
}

auto AttentionOperands() {
  return Common()
      .Arg<Rows2>().Arg<Rows2>().Arg<Floats>().Arg<Floats>().Arg<Floats>()
      .Arg<Indices>().Arg<Indices>().Arg<Seed>()
      .Attr<bool>("self_loops").Attr<float>("slope").Attr<float>("rate");
}

auto PropagationSignature() {
  return Common()
      .Arg<Rows2>().Arg<Floats>().Arg<Indices>().Arg<Indices>()
      .Attr<bool>("skip_loops").Ret<Floats>();
}

auto PairOperands() {
  return Common()
      .Attr<ffi::Span<const int64_t>>("shape").Attr<bool>("self_loops").Attr<float>("slope")
      .Arg<Indices>().Arg<Indices>();
}

auto GatedSignature() { return PairOperands().Arg<Gates>().Arg<Floats>().Arg<Floats>().Ret<Floats>(); }

XLA_FFI_DEFINE_HANDLER(kAttend, Attend, AttentionOperands().Ret<Floats>().Ret<Floats>());
XLA_FFI_DEFINE_HANDLER(kAttendBackward, AttendBackward,
                       AttentionOperands()
                           .Arg<Floats>().Arg<Floats>().Arg<Floats>()
                           .Ret<Floats>().Ret<Floats>().Ret<Floats>()
                           .Ret<Floats>().Ret<Floats>().Ret<Floats>());
XLA_FFI_DEFINE_HANDLER(kPropagate, Propagate, PropagationSignature());
XLA_FFI_DEFINE_HANDLER(kEdgeProducts, EdgeProducts, PropagationSignature());
XLA_FFI_DEFINE_HANDLER(kPairLogits, PairLogits,
                       PairOperands()
                           .Arg<Floats>().Arg<Floats>().Arg<Floats>().Arg<Floats>().Arg<Floats>()
                           .Ret<Floats>().Ret<Gates>());
XLA_FFI_DEFINE_HANDLER(kGatedSums, Gated<&Kernels::gated_sums>, GatedSignature());
XLA_FFI_DEFINE_HANDLER(kGatedFeatures, Gated<&Kernels::gated_features>, GatedSignature());
XLA_FFI_DEFINE_HANDLER(kGatedProducts, Gated<&Kernels::gated_products>, GatedSignature());

}  // namespace
}  // namespace glocal
