// Stands in for NVIDIA's driver library, with two GPUs. A "cubin" is the path of a module that g++
// has built, and each GPU thread is a fibre. A launch fails if the threads of a warp or a block do
// not all meet at the same shuffle or barrier.
//
// This file is never instrumented. Under ThreadSanitizer it reports the fibres as threads which
// barriers alone order, as on a GPU.

#include <dlfcn.h>
#include <ucontext.h>

#include <cstdio>
#include <mutex>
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
}

namespace {

constexpr int kThreads = 256, kStack = 1 << 17;
constexpr int kInvalidValue = 1, kInvalidImage = 200, kInvalidContext = 201, kLaunchFailed = 719;

struct Barrier {
  int waiting, round, line, votes[2];
  char clocks[2];
};

struct Fibre {
  void* jump[5];
  void* sanitizer;
  Barrier* at;
  int round;
  bool done;
};

struct Module { void* library; void* context; };
struct Function { void (*run)(void**); void* context; };

int contexts[2];
thread_local std::vector<void*> pushed;
std::mutex one_launch;

Fibre fibres[kThreads], scheduler, *running = &scheduler;
Barrier block, warps[kThreads / 32];
Place place;
Function* function;
void** parameters;
bool started, diverged;
char block_start, block_end;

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

void Wait(Barrier& barrier, int threads, int line) {
  diverged |= barrier.waiting && barrier.line != line;
  barrier.line = line;
  running->at = &barrier, running->round = barrier.round;
  if (++barrier.waiting == threads) barrier.waiting = 0, barrier.votes[++barrier.round % 2] = 0;
  SwitchTo(&scheduler);
}

bool RunBlock() {
  Release(&block_start);
  for (Fibre& fibre : fibres) fibre.done = false, fibre.at = nullptr;
  for (int left = kThreads; left;) {
    bool moved = false;
    for (Fibre& fibre : fibres) {
      if (fibre.done || (fibre.at && fibre.at->round == fibre.round)) continue;
      place.thread.x = &fibre - fibres;
      SwitchTo(&fibre);
      moved = true, left -= fibre.done;
    }
    if (!moved || diverged) return false;
  }
  Acquire(&block_end);
  return true;
}

}  // namespace

extern "C" {

Place Here() { return place; }

unsigned FromLane(unsigned value, int lane, int line) {
  static unsigned values[2][kThreads];
  const int warp = place.thread.x / 32, turn = warps[warp].round % 2;
  values[turn][place.thread.x] = value;
  Wait(warps[warp], 32, line);
  return values[turn][32 * warp + lane];
}

int BlockBarrier(int vote, int line) {
  const int turn = block.round % 2;
  block.votes[turn] |= vote;
  Release(&block.clocks[turn]);
  Wait(block, kThreads, line);
  Acquire(&block.clocks[turn]);
  return block.votes[turn];
}

int cuInit(unsigned) { return 0; }
int cuDriverGetVersion(int* version) { return *version = emulated_version, 0; }
int cuGetErrorName(int, const char** name) { return *name = "CUDA_ERROR_EMULATED", 0; }
int cuDeviceGetCount(int* count) { return *count = 2, 0; }
int cuDeviceGet(int* device, int ordinal) { return *device = ordinal, ordinal > 1; }
int cuDevicePrimaryCtxRetain(void** context, int device) { return *context = contexts + device, 0; }
int cuStreamGetCtx(void*, void** context) {
  static thread_local int calls;  // so launches take turns on the two GPUs
  return *context = contexts + calls++ % 2, 0;
}
int cuCtxPushCurrent_v2(void* context) { return pushed.push_back(context), 0; }
int cuCtxPopCurrent_v2(void** context) { return *context = pushed.back(), pushed.pop_back(), 0; }

int cuDeviceGetAttribute(int* value, int attribute, int device) {  // an sm_90 and an sm_86
  return *value = attribute == 75 ? 9 - device : 6 * device, attribute != 75 && attribute != 76;
}

int cuModuleLoadData(Module** module, const char* path) {
  if (pushed.empty()) return kInvalidContext;
  *module = new Module{dlopen(path, RTLD_NOW), pushed.back()};
  return (*module)->library ? 0 : kInvalidImage;
}

int cuModuleGetFunction(Function** found, Module* module, const char* name) {
  void* run = dlsym(module->library, ("emulate_" + std::string(name)).c_str());
  *found = new Function{reinterpret_cast<void (*)(void**)>(run), module->context};
  return run ? 0 : kInvalidValue;
}

int cuLaunchKernel(Function* kernel, unsigned x, unsigned y, unsigned z, unsigned block_x,
                   unsigned block_y, unsigned block_z, unsigned, void*, void** given, void**) {
  if (pushed.empty() || pushed.back() != kernel->context) return kInvalidContext;
  if (!x || !y || y > 65535 || z * block_y * block_z != 1 || block_x != kThreads)
    return kInvalidValue;
  const std::lock_guard lock(one_launch);
  ++emulated_launches;
  if (__tsan_get_current_fiber) scheduler.sanitizer = __tsan_get_current_fiber();
  if (!started) {
    block = {}, diverged = false, started = true;
    for (Barrier& warp : warps) warp = {};
    for (Fibre& fibre : fibres) Start(&fibre);
  }
  function = kernel, parameters = given, place.grid = {x, y};
  for (unsigned b = 0; b < x * y; ++b) {
    const unsigned number = emulated_last_block_first ? x * y - 1 - b : b;
    place.block = {number % x, number / x};
    if (RunBlock()) continue;
    std::fprintf(stderr, "threads did not meet\n");
    return started = false, kLaunchFailed;
  }
  return 0;
}
}
