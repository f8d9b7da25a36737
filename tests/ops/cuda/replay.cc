// Runs recorded launches under a sanitizer, with buffers of exact size. Each is run with its blocks
// in both orders and must give the same bytes, so no two blocks race either.
//
// A record is a "cubin" of two lines, a line "kernel x y threads buffers", and for each buffer a line
// with its size, followed by its bytes.

#include <cstdio>
#include <cstring>
#include <iostream>
#include <string>
#include <vector>

extern "C" {
extern int emulated_last_block_first;
int cuDevicePrimaryCtxRetain(void**, int);
int cuCtxPushCurrent_v2(void*);
int cuModuleLoadData(void**, const char*);
int cuModuleGetFunction(void**, void*, const char*);
int cuLaunchKernel(void*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                   void*, void**, void**);
}

struct Array { char* first; long long stride; };

int main() {
  void *context, *module, *function;
  cuDevicePrimaryCtxRetain(&context, 0), cuCtxPushCurrent_v2(context);
  std::string settings, path, kernel;
  int launches = 0;
  for (unsigned x, y, threads, count; std::getline(std::cin, settings); ++launches) {
    std::getline(std::cin, path) >> kernel >> x >> y >> threads >> count;
    if (cuModuleLoadData(&module, (settings + "\n" + path).c_str()) ||
        cuModuleGetFunction(&function, module, kernel.c_str()))
      return 1;
    std::vector<std::vector<char>> runs[2];
    for (unsigned i = 0; i < count; ++i) {
      long size;
      (std::cin >> size).ignore();
      std::vector<char> bytes(size);
      std::cin.read(bytes.data(), bytes.size());
      for (auto& run : runs) run.push_back(bytes);
    }
    for (auto& run : runs) {
      std::vector<Array> buffers(count);
      std::vector<void*> parameters{run[0].data()};
      for (unsigned i = 1; i < count; ++i) {
        buffers[i] = {run[i].data(), 0};
        parameters.push_back(&buffers[i]);
      }
      emulated_last_block_first = &run - runs;
      if (cuLaunchKernel(function, x, y, 1, threads, 1, 1, 0, nullptr, parameters.data(), nullptr))
        return 1;
    }
    if (runs[0] != runs[1])
      return std::fprintf(stderr, "%s depends on the order of blocks\n", kernel.c_str()), 1;
  }
  std::printf("%d launches\n", launches);
}
