// The kernels as XLA FFI handlers, in a Python extension module.

#define Py_LIMITED_API 0x030B0000
#include <Python.h>

#include <atomic>
#include <initializer_list>
#include <new>
#include <thread>

#include "cpu/dispatch.h"
#include "xla/ffi/api/ffi.h"

namespace ffi = xla::ffi;

namespace glocal {
namespace {

using Floats = ffi::Buffer<ffi::F32>;
using Indices = ffi::BufferR1<ffi::S32>;
using Seed = ffi::BufferR1<ffi::U32>;
using Out = ffi::ResultBuffer<ffi::F32>;
using Rows2 = ffi::BufferR2<ffi::F32>;
using Rows3 = ffi::BufferR3<ffi::F32>;
using Sizes = std::initializer_list<std::pair<size_t, int64_t>>;  // actual, and expected

// The caller takes tasks too and waits only for tasks that have begun. So it cannot deadlock when
// it is itself one of the pool's threads and the others are busy.
ParallelFor OnPool(ffi::ThreadPool& pool, int64_t tasks_per_thread = 4) {
  return [&pool, tasks_per_thread](int64_t count, const std::function<void(int64_t)>& task) {
    struct Progress {
      std::atomic<int64_t> next{0}, done{0};
    };
    auto progress = std::make_shared<Progress>();
    auto work = [progress, count, &task] {
      for (int64_t i; (i = progress->next.fetch_add(1)) < count; progress->done.fetch_add(1)) task(i);
    };
    const int64_t threads = std::min<int64_t>(pool.num_threads(), count / tasks_per_thread);
    for (int64_t t = 1; t < threads; ++t) pool.Schedule(decltype(work)(work));
    work();
    while (progress->done.load() < count) std::this_thread::yield();
  };
}

// Runs a kernel if each buffer has the number of elements that the kernel will touch.
template <typename F>
ffi::Error Checked(bool fits, Sizes sizes, F run) {
  for (auto [actual, expected] : sizes) fits &= static_cast<int64_t>(actual) == expected;
  if (!fits) return ffi::Error::InvalidArgument("glocal kernel: the buffers' shapes do not agree");
  try {
    run();
  } catch (const std::bad_alloc&) {
    return ffi::Error(ffi::ErrorCode::kResourceExhausted, "glocal kernel: out of memory");
  }
  return ffi::Error::Success();
}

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
ffi::Error WithAttention(Rows3 values, Floats sender_attention, Floats receiver_attention,
                         Floats beta, Indices senders, Indices receivers, Seed seed,
                         bool self_loops, float slope, float rate, F run) {
  const auto shape = values.dimensions();
  const Edges edges = MakeEdges(senders, receivers, shape[0], self_loops);
  Attention a;
  const ffi::Error error = Checked(
      edges, shape[2],
      {{sender_attention.element_count(), shape[1] * shape[2]},
       {receiver_attention.element_count(), shape[1] * shape[2]},
       {beta.element_count(), shape[0]},
       {seed.element_count(), 2}},
      [&] {
        a = {edges, shape[1], shape[2], values.typed_data(), sender_attention.typed_data(),
             receiver_attention.typed_data(), beta.typed_data(), slope, rate,
             {seed.typed_data()[0], seed.typed_data()[1]}};
      });
  return error.failure() ? error : run(a, shape[0] * shape[1] * shape[2], RoundUp(shape[1]));
}

ffi::Error Attend(ffi::ThreadPool pool, int32_t instruction_set, Rows3 values,
                  Floats sender_attention, Floats receiver_attention, Floats beta, Indices senders,
                  Indices receivers, Seed seed, bool self_loops, float slope, float rate, Out out,
                  Out saved) {
  return WithAttention(
      values, sender_attention, receiver_attention, beta, senders, receivers, seed, self_loops,
      slope, rate, [&](const Attention& a, int64_t size, int64_t padded) {
        return Checked(a.edges, a.width,
                       {{out->element_count(), size},
                        {saved->element_count(), a.edges.n_node * kSavedCount * padded}},
                       [&] {
                         Choose(instruction_set, a.width)
                             .attend(a, out->typed_data(), saved->typed_data(), OnPool(pool));
                       });
      });
}

ffi::Error AttendBackward(ffi::ThreadPool pool, int32_t instruction_set, Rows3 values,
                          Floats sender_attention, Floats receiver_attention, Floats beta,
                          Indices senders, Indices receivers, Seed seed, bool self_loops,
                          float slope, float rate, Floats out, Floats saved, Floats d_out,
                          Out d_values, Out d_sender, Out d_receiver, Out d_beta, Out node_scratch,
                          Out edge_scratch) {
  return WithAttention(
      values, sender_attention, receiver_attention, beta, senders, receivers, seed, self_loops,
      slope, rate, [&](const Attention& a, int64_t size, int64_t padded) {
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
             {edge_scratch->element_count(), a.edges.n_edge * padded}},
            [&] {
              Choose(instruction_set, a.width)
                  .attend_backward(a, out.typed_data(), saved.typed_data(), d_out.typed_data(),
                                   {d_values->typed_data(), d_sender->typed_data(),
                                    d_receiver->typed_data(), d_beta->typed_data(),
                                    node_scratch->typed_data(), edge_scratch->typed_data()},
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

// Checks the operands that both LSTM passes take, then calls run(lstm, batch x time x hidden).
template <typename F>
ffi::Error WithLstm(ffi::ThreadPool& pool, Rows2 forward, Rows2 backward, Indices lengths,
                    Rows3 tokens, F run) {
  const int64_t hidden = forward.dimensions()[0];
  const Lstm lstm{tokens.dimensions()[0], tokens.dimensions()[1], hidden, lengths.typed_data(),
                  {forward.typed_data(), backward.typed_data()}, pool.num_threads()};
  const ffi::Error error = Checked(true,
                                   {{forward.element_count(), 4 * hidden * hidden},
                                    {backward.element_count(), 4 * hidden * hidden},
                                    {lengths.element_count(), lstm.batch}},
                                   [] {});
  return error.failure() ? error : run(lstm, lstm.batch * lstm.time * hidden);
}

ffi::Error Recur(ffi::ThreadPool pool, int32_t instruction_set, Rows2 forward, Rows2 backward,
                 Indices lengths, Rows3 first, Rows3 second, Out states, Out saved) {
  return WithLstm(pool, forward, backward, lengths, first, [&](const Lstm& lstm, int64_t size) {
    const bool keep = saved->element_count() > 0;
    const float* inputs[2] = {first.typed_data(), second.typed_data()};
    return Checked(true,
                   {{first.element_count(), 4 * size},
                    {second.element_count(), 4 * size},
                    {states->element_count(), 2 * size},
                    {saved->element_count(), keep * 2 * kSavedPerUnit * size}},
                   [&] {
                     Choose(instruction_set)
                         .recur(lstm, inputs, states->typed_data(),
                                keep ? saved->typed_data() : nullptr, OnPool(pool, 1));
                   });
  });
}

ffi::Error RecurBackward(ffi::ThreadPool pool, int32_t instruction_set, Rows2 forward,
                         Rows2 backward, Indices lengths, Floats saved, Rows3 d_states, Out first,
                         Out second) {
  return WithLstm(pool, forward, backward, lengths, d_states, [&](const Lstm& lstm, int64_t size) {
    float* d_inputs[2] = {first->typed_data(), second->typed_data()};
    return Checked(true,
                   {{saved.element_count(), 2 * kSavedPerUnit * size},
                    {d_states.element_count(), 2 * size},
                    {first->element_count(), 4 * size},
                    {second->element_count(), 4 * size}},
                   [&] {
                     Choose(instruction_set)
                         .recur_backward(lstm, saved.typed_data(), d_states.typed_data(), d_inputs,
                                         OnPool(pool, 1));
                   });
  });
}

auto Common() { return ffi::Ffi::Bind().Ctx<ffi::ThreadPool>().Attr<int32_t>("instruction_set"); }

auto AttentionOperands() {
  return Common()
      .Arg<Rows3>().Arg<Floats>().Arg<Floats>().Arg<Floats>()
      .Arg<Indices>().Arg<Indices>().Arg<Seed>()
      .Attr<bool>("self_loops").Attr<float>("slope").Attr<float>("rate");
}

auto PropagationSignature() {
  return Common()
      .Arg<Rows2>().Arg<Floats>().Arg<Indices>().Arg<Indices>()
      .Attr<bool>("skip_loops").Ret<Floats>();
}

auto LstmOperands() { return Common().Arg<Rows2>().Arg<Rows2>().Arg<Indices>(); }

XLA_FFI_DEFINE_HANDLER(kAttend, Attend, AttentionOperands().Ret<Floats>().Ret<Floats>());
XLA_FFI_DEFINE_HANDLER(kAttendBackward, AttendBackward,
                       AttentionOperands()
                           .Arg<Floats>().Arg<Floats>().Arg<Floats>()
                           .Ret<Floats>().Ret<Floats>().Ret<Floats>()
                           .Ret<Floats>().Ret<Floats>().Ret<Floats>());
XLA_FFI_DEFINE_HANDLER(kPropagate, Propagate, PropagationSignature());
XLA_FFI_DEFINE_HANDLER(kEdgeProducts, EdgeProducts, PropagationSignature());
XLA_FFI_DEFINE_HANDLER(kRecur, Recur,
                       LstmOperands().Arg<Rows3>().Arg<Rows3>().Ret<Floats>().Ret<Floats>());
XLA_FFI_DEFINE_HANDLER(kRecurBackward, RecurBackward,
                       LstmOperands().Arg<Floats>().Arg<Rows3>().Ret<Floats>().Ret<Floats>());

PyObject* Capsule(XLA_FFI_Handler* handler) {
  return PyCapsule_New(reinterpret_cast<void*>(handler), nullptr, nullptr);
}

PyObject* Handlers(PyObject*, PyObject*) {
  return Py_BuildValue("{sNsNsNsNsNsN}",
                       "glocal_attend", Capsule(kAttend),
                       "glocal_attend_backward", Capsule(kAttendBackward),
                       "glocal_propagate", Capsule(kPropagate),
                       "glocal_edge_products", Capsule(kEdgeProducts),
                       "glocal_recur", Capsule(kRecur),
                       "glocal_recur_backward", Capsule(kRecurBackward));
}

PyObject* BestSet(PyObject*, PyObject*) { return PyLong_FromLong(BestInstructionSet()); }

PyMethodDef methods[] = {
    {"handlers", Handlers, METH_NOARGS, "The FFI handlers, by target name."},
    {"best_instruction_set", BestSet, METH_NOARGS, "0 portable, 1 AVX2, 2 AVX-512."},
    {nullptr, nullptr, 0, nullptr}};

PyModuleDef module = {PyModuleDef_HEAD_INIT, "_kernel", "Fused graph and LSTM kernels.", 0, methods};

}  // namespace
}  // namespace glocal

PyMODINIT_FUNC PyInit__kernel() { return PyModule_Create(&glocal::module); }
