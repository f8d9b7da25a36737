// The Python extension module, which hands the FFI handlers to JAX.

#define Py_LIMITED_API 0x030B0000
#include <Python.h>

#include "backends/cuda/launcher.h"
#include "backends/native/kernels/graph_handlers.h"
#include "lstm/kernels/lstm_handlers.h"

namespace glocal {
namespace {

PyObject* Capsule(XLA_FFI_Handler* handler) {
  return PyCapsule_New(reinterpret_cast<void*>(handler), nullptr, nullptr);
}

PyObject* Handlers(PyObject*, PyObject*) {
  const std::pair<const char*, XLA_FFI_Handler*> handlers[] = {
      {"glocal_group", GraphHandler<GroupByReceiver>()},
      {"glocal_weighted_sum", GraphHandler<WeightedSum<false>>()},
      {"glocal_weighted_mean", GraphHandler<WeightedSum<true>>()},
      {"glocal_weighted_max", GraphHandler<WeightedMax>()},
      {"glocal_max_values_gradient", GraphHandler<MaxValuesGradient>()},
      {"glocal_max_weights_gradient", GraphHandler<MaxWeightsGradient>()},
      {"glocal_edge_dot", GraphHandler<EdgeDot>()},
      {"glocal_collect_sum", GraphHandler<Collect<kSum>>()},
      {"glocal_collect_mean", GraphHandler<Collect<kMean>>()},
      {"glocal_collect_max", GraphHandler<Collect<kMax>>()},
      {"glocal_relu_sum", GraphHandler<SumRelus>()},
      {"glocal_relu_senders_gradient", GraphHandler<ReluNodesGradient<true>>()},
      {"glocal_relu_receivers_gradient", GraphHandler<ReluNodesGradient<false>>()},
      {"glocal_relu_edges_gradient", GraphHandler<ReluEdgesGradient>()},
      {"glocal_attend", GraphHandler<Attend>()},
      {"glocal_attend_backward", GraphHandler<AttendBackward>()},
      {"glocal_gatv2_logits", GraphHandler<Gatv2Logits>()},
      {"glocal_masked_sums", GraphHandler<MaskedSums>()},
      {"glocal_masked_features", GraphHandler<MaskedFeatures>()},
      {"glocal_masked_products", GraphHandler<MaskedProducts>()},
      {"glocal_recur", kRecur},
      {"glocal_recur_backward", kRecurBackward},
      {"glocal_launch", cuda::kLaunchWithNoStream}};
  PyObject* by_name = PyDict_New();
  for (const auto& [name, handler] : handlers) {
    PyObject* capsule = by_name ? Capsule(handler) : nullptr;
    if (!capsule || PyDict_SetItemString(by_name, name, capsule)) Py_CLEAR(by_name);
    Py_XDECREF(capsule);
  }
  return by_name;
}

PyObject* Launcher(PyObject*, PyObject*) { return Capsule(cuda::kLaunch); }

PyObject* AddKernel(PyObject*, PyObject* arguments) {
  const char* name;
  unsigned long long driver, context, function;
  if (!PyArg_ParseTuple(arguments, "sKKK", &name, &driver, &context, &function)) return nullptr;
  cuda::AddKernel(name, *reinterpret_cast<const cuda::Driver*>(driver),
                  reinterpret_cast<void*>(context), reinterpret_cast<void*>(function));
  return Py_BuildValue("");
}

PyObject* BestSet(PyObject*, PyObject*) { return PyLong_FromLong(BestInstructionSet()); }

PyMethodDef methods[] = {
    {"handlers", Handlers, METH_NOARGS, "The CPU's FFI handlers, by target name."},
    {"launcher", Launcher, METH_NOARGS, "The FFI handler that launches CUDA kernels."},
    {"add_kernel", AddKernel, METH_VARARGS, "Make a loaded CUDA kernel known to the launcher."},
    {"best_instruction_set", BestSet, METH_NOARGS, "0 portable, 1 AVX2, 2 AVX-512."},
    {nullptr, nullptr, 0, nullptr}};

PyModuleDef module = {PyModuleDef_HEAD_INIT, "_kernel", "Graph and LSTM kernels.", 0, methods};

}  // namespace
}  // namespace glocal

PyMODINIT_FUNC PyInit__kernel() { return PyModule_Create(&glocal::module); }
