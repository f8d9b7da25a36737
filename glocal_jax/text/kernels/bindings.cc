// The text side's hot loops, as Python functions. Arrays go in as buffers and come out as bytes.

#define Py_LIMITED_API 0x030B0000
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <new>

#include "candidates.h"
#include "porter.h"
#include "scanner.h"

namespace glocal::text {
namespace {

template <typename T>
PyObject* Bytes(const std::vector<T>& values) {
  return PyByteArray_FromStringAndSize(reinterpret_cast<const char*>(values.data()),
                                       values.size() * sizeof(T));
}

template <typename T>
struct Buffer {
  Py_buffer view{};
  ~Buffer() { PyBuffer_Release(&view); }
  size_t size() const { return view.len / sizeof(T); }
  const T* data() const { return static_cast<const T*>(view.buf); }
  const T& operator[](size_t at) const { return data()[at]; }
};

PyObject* Scan(PyObject* arguments) {
  static uint8_t known[0x110000];  // each character's class, once Python has been asked for it
  PyObject *string, *classify;
  if (!PyArg_ParseTuple(arguments, "UO", &string, &classify)) return nullptr;
  const Py_ssize_t size = PyUnicode_GetLength(string);
  std::vector<uint32_t> text(size + 4);
  std::vector<uint8_t> classes(size + 4);
  if (!PyUnicode_AsUCS4(string, text.data() + 1, size + 1, 0)) return nullptr;
  for (Py_ssize_t at = 1; at <= size; ++at) {
    if (!known[text[at]]) {
      PyObject* bits = PyObject_CallFunction(classify, "C", static_cast<int>(text[at]));
      if (!bits) return nullptr;
      known[text[at]] = PyLong_AsLong(bits) | kClassified;
      Py_DECREF(bits);
    }
    classes[at] = known[text[at]];
  }

  Scanner scanner(text.data() + 1, classes.data() + 1, size);
  scanner.Run();
  PyObject* spellings = PyList_New(scanner.examples.size());
  for (size_t i = 0; spellings && i < scanner.examples.size(); ++i) {
    const int32_t token = scanner.examples[i];
    PyObject* spelling = PyUnicode_Substring(string, scanner.starts[token], scanner.ends[token]);
    if (!spelling || PyList_SetItem(spellings, i, spelling)) Py_CLEAR(spellings);
  }
  return Py_BuildValue("NNNNN", spellings, Bytes(scanner.word), Bytes(scanner.starts),
                       Bytes(scanner.ends), Bytes(scanner.line_ends));
}

PyObject* Porter(PyObject* arguments) {
  const char* word;
  Py_ssize_t size;
  if (!PyArg_ParseTuple(arguments, "s#", &word, &size)) return nullptr;
  const std::string stem = porter::Stem(std::string(word, size));
  return PyUnicode_FromStringAndSize(stem.data(), stem.size());
}

PyObject* FindCandidates(PyObject* arguments) {
  Buffer<uint64_t> keys;
  Buffer<int8_t> tags;
  Buffer<bool> joins, opens_paragraph, in_body;
  int max_words, plain_words, early;
  if (!PyArg_ParseTuple(arguments, "y*y*y*y*y*iii", &keys.view, &tags.view, &joins.view,
                        &opens_paragraph.view, &in_body.view, &max_words, &plain_words, &early))
    return nullptr;
  for (size_t size : {tags.size(), joins.size(), opens_paragraph.size(), in_body.size()})
    if (size != keys.size()) return PyErr_Format(PyExc_ValueError, "the arrays' lengths differ");
  const TaggedText text{int64_t(keys.size()), keys.data(), tags.data(), joins.data(),
                        opens_paragraph.data(), in_body.data()};
  const Candidates found(text, max_words, plain_words, early);
  return Py_BuildValue("NNNNN", Bytes(found.keys), Bytes(found.length), Bytes(found.bounds),
                       Bytes(found.start), Bytes(found.whole));
}

// As `plain_find` in text/keys.py. Keys are hashes, so a key's value says roughly where it is.
PyObject* Find(PyObject* arguments) {
  Buffer<uint64_t> keys, wanted;
  if (!PyArg_ParseTuple(arguments, "y*y*", &keys.view, &wanted.view)) return nullptr;
  const int64_t size = keys.size();
  std::vector<int64_t> places(wanted.size(), -1);
  for (size_t i = 0; size && i < wanted.size(); ++i) {
    const auto clamped = [&](double at) { return int64_t(std::clamp(at, 0.0, size - 1.0)); };
    const double key = wanted[i], density = size * 0x1p-64;
    int64_t low = clamped(key * density);
    low = clamped(low + (key - double(keys[low])) * density);
    int64_t high = low;
    for (double step = 4; low > 0 && keys[low] > wanted[i]; step *= 2) low = clamped(low - step);
    for (double step = 4; high < size - 1 && keys[high] < wanted[i]; step *= 2)
      high = clamped(high + step);
    const int64_t at = std::lower_bound(&keys[low], &keys[high], wanted[i]) - keys.data();
    if (keys[at] == wanted[i]) places[i] = at;
  }
  return Bytes(places);
}

// Repeats scores = restart + (the shares along the edges) scores, as `graphs.pagerank` does.
PyObject* Walk(PyObject* arguments) {
  Buffer<int32_t> senders, receivers;
  Buffer<double> shares, restart;
  int steps;
  if (!PyArg_ParseTuple(arguments, "y*y*y*y*i", &senders.view, &receivers.view, &shares.view,
                        &restart.view, &steps))
    return nullptr;
  const size_t n_node = restart.size(), n_edge = shares.size();
  bool sound = senders.size() == n_edge && receivers.size() == n_edge;
  for (size_t e = 0; sound && e < n_edge; ++e)
    sound = size_t(senders[e]) < n_node && size_t(receivers[e]) < n_node;
  if (!sound) return PyErr_Format(PyExc_ValueError, "the edges do not fit the nodes");

  std::vector<double> scores(n_node), sums(n_node);
  const size_t stretch = (n_edge + 3) / 4;
  for (int step = 0; step <= steps; ++step) {
    // Edges come sorted by receiver. Taking four stretches in turn, no sum waits on the last one.
    for (size_t first = 0; first < stretch; ++first)
      for (size_t e = first; e < n_edge; e += stretch)
        sums[receivers[e]] += shares[e] * scores[senders[e]];
    for (size_t i = 0; i < n_node; ++i) scores[i] = sums[i] + restart[i], sums[i] = 0;
  }
  return Bytes(scores);
}

template <PyObject* (*Function)(PyObject*)>
PyObject* Guarded(PyObject*, PyObject* arguments) {
  try {
    return Function(arguments);
  } catch (const std::bad_alloc&) {
    return PyErr_NoMemory();
  }
}

}  // namespace

PyMethodDef methods[] = {
    {"scan", Guarded<Scan>, METH_VARARGS, "Split a text, and number its distinct tokens."},
    {"porter", Guarded<Porter>, METH_VARARGS, "Stem one lower-case ASCII word."},
    {"candidates", Guarded<FindCandidates>, METH_VARARGS, "Find a text's candidate phrases."},
    {"find", Guarded<Find>, METH_VARARGS, "Find hashes among sorted ones."},
    {"walk", Guarded<Walk>, METH_VARARGS, "Take the steps of a random walk with restarts."},
    {nullptr, nullptr, 0, nullptr}};

PyModuleDef module = {PyModuleDef_HEAD_INIT, "_loops", "Loops over text.", 0, methods};

}  // namespace glocal::text

PyMODINIT_FUNC PyInit__loops() { return PyModule_Create(&glocal::text::module); }
