// The LSTM kernels as XLA FFI handlers. Each takes its buffers in the order of ../native.py.
#pragma once

#include "../../backends/native/kernels/handlers.h"

namespace glocal {
namespace {

// Takes the operands that both passes begin with.
Lstm TakeLstm(Buffers& buffers, int64_t threads) {
  const int64_t hidden = buffers.Length(0);
  const float* forward = buffers.Operand(4 * hidden * hidden);
  const float* backward = buffers.Operand(4 * hidden * hidden);
  const int64_t batch = buffers.Length(0), time = buffers.Length(1);
  return {batch, time, hidden, buffers.Operand<bool>(batch * time), {forward, backward}, threads};
}

ffi::Error Recur(ffi::ThreadPool pool, int32_t instruction_set, ffi::RemainingArgs operands,
                 ffi::RemainingRets results) {
  return ForMembers(pool, operands, results, /*rank=*/2, [&](Buffers buffers) {
    const Lstm lstm = TakeLstm(buffers, pool.num_threads());
    const int64_t size = lstm.batch * lstm.time * lstm.hidden;
    const float* inputs[2] = {buffers.Operand(4 * size), buffers.Operand(4 * size)};
    float* states = buffers.Result(2 * size);
    float* saved = buffers.OptionalResult(2 * kSavedPerUnit * size);
    if (!buffers.fits()) return Misfit();
    Choose(instruction_set).recur(lstm, inputs, states, saved, OnPool(pool, 1));
    return ffi::Error::Success();
  });
}

ffi::Error RecurBackward(ffi::ThreadPool pool, int32_t instruction_set, ffi::RemainingArgs operands,
                         ffi::RemainingRets results) {
  return ForMembers(pool, operands, results, /*rank=*/2, [&](Buffers buffers) {
    const Lstm lstm = TakeLstm(buffers, pool.num_threads());
    const int64_t size = lstm.batch * lstm.time * lstm.hidden;
    const float* saved = buffers.Operand(2 * kSavedPerUnit * size);
    const float* d_states = buffers.Operand(2 * size);
    float* d_inputs[2] = {buffers.Result(4 * size), buffers.Result(4 * size)};
    if (!buffers.fits()) return Misfit();
    Choose(instruction_set).recur_backward(lstm, saved, d_states, d_inputs, OnPool(pool, 1));
    return ffi::Error::Success();
  });
}

XLA_FFI_DEFINE_HANDLER(kRecur, Recur, Common().RemainingArgs().RemainingRets());
XLA_FFI_DEFINE_HANDLER(kRecurBackward, RecurBackward, Common().RemainingArgs().RemainingRets());

}  // namespace
}  // namespace glocal
