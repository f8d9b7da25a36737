// Stands in for NVIDIA's driver library, with two GPUs. A "cubin" is a line with a kernel's settings,
// and then the path of a module that g++ has built. Each GPU thread is a fibre. A launch fails if the
// threads of a warp or a block do not all meet at the same shuffle or barrier.
//
// Launches take turns on the two GPUs, and on every other pair the stream is being captured.
//
// This file is never instrumented. Under ThreadSanitizer it reports the fibres as threads which
// barriers and fences alone order, as on a GPU.

#include <dlfcn.h>
#include <ucontext.h>

#include <algorithm>
#include <cstdio>
#include <mutex>
#include <sstream>
#include <string>
#include <vector>

#include "emulate.h"

extern "C" {
__attribute__((weak)) void* __tsan_get_current_fiber();
__attribute__((weak)) void* __tsan_create_fiber(unsigned flags);
__attribute__((weak)) void __tsan_switch_to_fiber(void* fibre, unsigned flags);
__attribute__((weak)) void __tsan_acquire(void*);
__attribute__((weak)) void __tsan_release(void*);

int emulated_version = 13000, emulated_last_block_first = 0, emulated_launches = 0;
// If set, it is told after each block how many rounds each of its warps has run.
void (*emulated_report)(const char* kernel, const int* rounds, int warps) = nullptr;

uint3 threadIdx, blockIdx, gridDim;
const int* emulated_settings;
}

namespace {

constexpr int kMostThreads = 256, kStack = 1 << 17;
constexpr int kInvalidValue = 1, kInvalidImage = 200, kInvalidContext = 201, kLaunchFailed = 719;
constexpr int kNotWhileCapturing = 900;

struct Barrier {
  int waiting, round, line;
  char clocks[2];
};

struct Fibre {
  void* jump[5];
  void* sanitizer;
  Barrier* at;
  int round;
  bool done;
};

struct Module { void* library; void* context; std::vector<int> settings; };
struct Function { void (*run)(void**); Module* module; std::string name; };

int contexts[2];
thread_local std::vector<void*> pushed;
thread_local int turn;
std::mutex one_launch;

Fibre fibres[kMostThreads], scheduler, *running = &scheduler;
Barrier block, warps[kMostThreads / 32];
int threads, rounds[kMostThreads];
Function* function;
void** parameters;
bool started, diverged;
char block_start, block_end, fences;

bool IsCapturing() { return turn & 2; }

void Release(void* clock) { if (__tsan_release) __tsan_release(clock); }
void Acquire(void* clock) { if (__tsan_acquire) __tsan_acquire(clock); }

__attribute__((noinline)) void Jump(Fibre* to) { __builtin_longjmp(to->jump, 1); }

__attribute__((noinline)) void SwitchTo(Fibre* to) {
  if (__builtin_setjmp(running->jump)) return;
  running = to;
  if (__tsan_switch_to_fiber) __tsan_switch_to_fiber(to->sanitizer, /*no ordering*/ 1);
  Jump(to);
}

void RunFibre() {
  for (;;) {
    running->done = true;
    SwitchTo(&scheduler);
    Acquire(&block_start);
    function->run(parameters);
    Release(&block_end);
  }
}

__attribute__((noinline)) void Start(Fibre* fibre) {
  static ucontext_t context;
  getcontext(&context);
  context.uc_stack = {new char[kStack], 0, kStack};
  makecontext(&context, RunFibre, 0);
  if (__builtin_setjmp(scheduler.jump)) return;
  running = fibre;
  if (__tsan_create_fiber) __tsan_switch_to_fiber(fibre->sanitizer = __tsan_create_fiber(0), 0);
  setcontext(&context);
}

bool CanRun(const Fibre& fibre) { return !fibre.done && !(fibre.at && fibre.at->round == fibre.round); }

void Wait(Barrier& barrier, int count, int line) {
  diverged |= barrier.waiting && barrier.line != line;
  barrier.line = line;
  running->at = &barrier, running->round = barrier.round;
  if (++barrier.waiting == count) barrier.waiting = 0, ++barrier.round;
  const bool next_can_run = int(threadIdx.x) + 1 < threads && CanRun(running[1]);
  threadIdx.x += next_can_run;
  SwitchTo(next_can_run ? running + 1 : &scheduler);
}

void WaitInOrder(Barrier& barrier, int count, int line) {
  char* clock = &barrier.clocks[barrier.round % 2];
  Release(clock);
  Wait(barrier, count, line);
  Acquire(clock);
}

bool RunBlock() {
  Release(&block_start);
  for (int i = 0; i < threads; ++i) fibres[i].done = false, fibres[i].at = nullptr, rounds[i] = 0;
  for (bool moved = true; moved && !diverged;) {
    moved = false;
    for (int i = 0; i < threads; ++i) {
      if (!CanRun(fibres[i])) continue;
      threadIdx.x = i, moved = true;
      SwitchTo(fibres + i);
      i = threadIdx.x;  // each fibre hands on to the next, if that can run
    }
  }
  if (diverged || !std::all_of(fibres, fibres + threads, [](Fibre& f) { return f.done; })) return false;
  Acquire(&block_end);
  if (!emulated_report) return true;
  for (int warp = 0; warp < threads / 32; ++warp)
    rounds[warp] = *std::max_element(rounds + 32 * warp, rounds + 32 * warp + 32);
  emulated_report(function->name.c_str(), rounds, threads / 32);
  return true;
}

}  // namespace

extern "C" {

const unsigned* FromAllLanes(unsigned value, int line) {
  static unsigned values[2][kMostThreads];
  const int warp = threadIdx.x / 32;
  unsigned* now = values[warps[warp].round % 2];
  now[threadIdx.x] = value;
  Wait(warps[warp], 32, line);
  return now + 32 * warp;
}

void WarpBarrier(int line) { WaitInOrder(warps[threadIdx.x / 32], 32, line); }
void BlockBarrier(int line) { WaitInOrder(block, threads, line); }
void Fence() { Release(&fences), Acquire(&fences); }
void CountRound() { ++rounds[threadIdx.x]; }

int cuInit(unsigned) { return 0; }
int cuDriverGetVersion(int* version) { return *version = emulated_version, 0; }
int cuGetErrorName(int, const char** name) { return *name = "CUDA_ERROR_EMULATED", 0; }
int cuDeviceGetCount(int* count) { return *count = 2, 0; }
int cuDeviceGet(int* device, int ordinal) { return *device = ordinal, ordinal > 1; }
int cuDevicePrimaryCtxRetain(void** context, int device) { return *context = contexts + device, 0; }
int cuStreamIsCapturing(void*, int* status) { return *status = IsCapturing(), 0; }
int cuStreamGetCtx(void*, void** context) {
  return *context = contexts + turn % 2, IsCapturing() ? kNotWhileCapturing : 0;
}
int cuCtxGetCurrent(void** context) {  // only a capture promises that there is one
  return *context = IsCapturing() ? contexts + turn % 2 : nullptr, 0;
}
int cuCtxPushCurrent_v2(void* context) { return pushed.push_back(context), 0; }
int cuCtxPopCurrent_v2(void** context) { return *context = pushed.back(), pushed.pop_back(), 0; }

int cuDeviceGetAttribute(int* value, int attribute, int device) {  // an sm_90 and an sm_86
  *value = attribute == 75 ? 9 - device : attribute == 76 ? 6 * device : 32 - 16 * device;
  return attribute == 75 || attribute == 76 || attribute == 106 ? 0 : kInvalidValue;
}

int cuModuleLoadData(Module** module, const char* cubin) {
  if (pushed.empty()) return kInvalidContext;
  const std::string text = cubin;
  const size_t line_end = text.find('\n');
  *module = new Module{dlopen(text.substr(line_end + 1).c_str(), RTLD_NOW), pushed.back()};
  std::istringstream settings(text.substr(0, line_end));
  for (int value; settings >> value;) (*module)->settings.push_back(value);
  return (*module)->library ? 0 : kInvalidImage;
}

int cuModuleGetFunction(Function** found, Module* module, const char* name) {
  void* run = dlsym(module->library, ("emulate_" + std::string(name)).c_str());
  *found = new Function{reinterpret_cast<void (*)(void**)>(run), module, name};
  return run ? 0 : kInvalidValue;
}

int cuMemsetD32Async(unsigned* words, unsigned value, size_t count, void*) {
  if (pushed.empty()) return kInvalidContext;
  return std::fill_n(words, count, value), 0;
}

int cuLaunchKernel(Function* kernel, unsigned x, unsigned y, unsigned z, unsigned block_x,
                   unsigned block_y, unsigned block_z, unsigned, void*, void** given, void**) {
  if (pushed.empty() || pushed.back() != kernel->module->context) return kInvalidContext;
  if (!x || !y || !z || y > 65535 || z > 65535) return kInvalidValue;
  if (!block_x || block_x % 32 || block_x > kMostThreads || block_y * block_z != 1)
    return kInvalidValue;
  const std::lock_guard lock(one_launch);
  ++emulated_launches, ++turn;
  if (__tsan_get_current_fiber) scheduler.sanitizer = __tsan_get_current_fiber();
  if (!started) {
    block = {}, diverged = false, started = true;
    for (Barrier& warp : warps) warp = {};
    for (Fibre& fibre : fibres) Start(&fibre);
  }
  function = kernel, parameters = given, emulated_settings = kernel->module->settings.data();
  gridDim = {x, y, z}, threads = block_x;
  for (unsigned b = 0; b < x * y * z; ++b) {
    const unsigned number = emulated_last_block_first ? x * y * z - 1 - b : b;
    blockIdx = {number % x, number / x % y, number / x / y};
    if (RunBlock()) continue;
    std::fprintf(stderr, "threads did not meet\n");
    return started = false, kLaunchFailed;
  }
  return 0;
}
}
