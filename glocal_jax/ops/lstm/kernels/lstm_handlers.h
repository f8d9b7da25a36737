// The LSTM kernels as XLA FFI handlers.
#pragma once

#include "../../backends/native/kernels/handlers.h"

namespace glocal {
namespace {

using Mask = ffi::BufferR2<ffi::PRED>;

// Checks the operands that both LSTM passes take, then calls run(lstm, batch x time x hidden).
template <typename F>
ffi::Error WithLstm(ffi::ThreadPool& pool, Rows2 forward, Rows2 backward, Mask real,
                    Rows3 tokens, F run) {
  const int64_t hidden = forward.dimensions()[0];
  const Lstm lstm{tokens.dimensions()[0], tokens.dimensions()[1], hidden, real.typed_data(),
                  {forward.typed_data(), backward.typed_data()}, pool.num_threads()};
  const ffi::Error error = Checked(true,
                                   {{forward.element_count(), 4 * hidden * hidden},
                                    {backward.element_count(), 4 * hidden * hidden},
                                    {real.element_count(), lstm.batch * lstm.time}},
                                   [] {});
  return error.failure() ? error : run(lstm, lstm.batch * lstm.time * hidden);
}

ffi::Error Recur(ffi::ThreadPool pool, int32_t instruction_set, Rows2 forward, Rows2 backward,
                 Mask real, Rows3 first, Rows3 second, Out states, Out saved) {
  return WithLstm(pool, forward, backward, real, first, [&](const Lstm& lstm, int64_t size) {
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
                         Rows2 backward, Mask real, Floats saved, Rows3 d_states, Out first,
                         Out second) {
  return WithLstm(pool, forward, backward, real, d_states, [&](const Lstm& lstm, int64_t size) {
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

auto LstmOperands() { return Common().Arg<Rows2>().Arg<Rows2>().Arg<Mask>(); }

XLA_FFI_DEFINE_HANDLER(kRecur, Recur,
                       LstmOperands().Arg<Rows3>().Arg<Rows3>().Ret<Floats>().Ret<Floats>());
XLA_FFI_DEFINE_HANDLER(kRecurBackward, RecurBackward,
                       LstmOperands().Arg<Floats>().Arg<Rows3>().Ret<Floats>().Ret<Floats>());

}  // namespace
}  // namespace glocal
